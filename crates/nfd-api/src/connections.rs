//! The pool of connections to the API server.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::Request;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::Body;

use crate::route::Route;

/// Each connection keeps its read buffer, so a small one keeps memory flat.
const READ_BUFFER_BYTES: usize = 64 * 1024;

type Pool = Client<HttpsConnector<Route>, Body>;

pub(crate) struct Connections {
    connector: HttpsConnector<Route>,
    pool: Mutex<Pool>,
}

impl Connections {
    pub(crate) fn new(connector: HttpsConnector<Route>) -> Arc<Self> {
        Arc::new(Self { pool: Mutex::new(empty_pool(connector.clone())), connector })
    }

    pub(crate) fn send(&self, request: Request<Body>) -> ResponseFuture {
        self.pool().request(request)
    }

    /// What has silenced one connection, such as a load balancer that lost its state, has likely
    /// silenced the idle ones too, and each would cost a request its whole deadline.
    pub(crate) fn drop_idle(&self) {
        *self.pool() = empty_pool(self.connector.clone());
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn empty_pool(connector: HttpsConnector<Route>) -> Pool {
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(READ_BUFFER_BYTES)
        .build(connector)
}
