//! What is said of made-up machines.

mod compare;
mod machine;
mod news;
mod outliers;
mod properties;
mod summary;

const NOTHING: [&str; 0] = [];
