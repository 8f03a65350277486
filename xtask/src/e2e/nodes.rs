//! What the suite can do to nodes that it has made itself, and how long it waits for nodes.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// How long a kubelet may take to start pods. Under emulation on a busy machine, that is minutes.
const KUBELET_PATIENCE: Duration = Duration::from_secs(600);

/// The same, for kubectl and helm.
pub fn timeout_flag() -> String {
    format!("--timeout={}s", KUBELET_PATIENCE.as_secs())
}

/// Waits for what depends on a kubelet, and not only on our programs.
pub fn patiently(what: &str, mut check: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !check() {
        ensure!(
            start.elapsed() < KUBELET_PATIENCE,
            "waited {KUBELET_PATIENCE:?} in vain until {what}"
        );
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(100), Duration::from_secs(2)),
        );
    }
    Ok(())
}

pub trait Nodes {
    /// Runs one line of shell as root on a node, and returns what it prints.
    fn shell(&self, node: &str, script: &str) -> Result<String>;

    /// Stops a node with no time for anything on it to say goodbye.
    fn cut_power(&self, node: &str) -> Result<()>;

    fn power_on(&self, node: &str) -> Result<()>;

    /// The end of what the nodes have logged, as far as kubectl cannot show it.
    fn logs(&self) -> String {
        String::new()
    }
}
