//! Scenarios that run on a real API server. They are one executable so that they share it.
#![allow(clippy::unwrap_used)]

mod caught_up;
mod chart;
mod columns;
mod compact;
mod compat;
mod completion;
mod embedding;
mod gc;
mod grpc;
mod harness;
mod inspect;
mod kubeconfig;
mod manual;
mod master;
mod proxy;
mod schemas;
mod server;
mod topology;
mod worker;
