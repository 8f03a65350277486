//! The three ways in which the kubelet tells of itself.

mod config;
mod mounts;
mod resources;
mod state;

pub use config::ConfigUri;
pub(crate) use config::TopologyManager;
pub(crate) use mounts::stale_mount;
pub(crate) use resources::Books;
pub(crate) use state::StateWatch;

/// How long the kubelet may take to answer.
const DEADLINE: std::time::Duration = std::time::Duration::from_secs(10);

/// An error with its causes. The libraries' own first lines say little, such as "transport error".
fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |cause| cause.source()).map(|it| it.to_string())
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

async fn in_time<T>(ask: impl Future<Output = Result<T, Cause>>) -> Result<T, String> {
    match tokio::time::timeout(DEADLINE, ask).await {
        Ok(answer) => answer.map_err(|error| with_causes(&*error)),
        Err(_) => Err(format!("no answer within {DEADLINE:?}")),
    }
}

type Cause = Box<dyn std::error::Error + Send + Sync>;
