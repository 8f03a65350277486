//! The way in for features that come over gRPC and not in a NodeFeature.

use std::time::Duration;

use nfd_features::{AttributeSet, Features};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, timeout_at};

use crate::name::Name;

/// Long enough for the Lease of a dead leader to run out.
const HOLD: Duration = Duration::from_secs(20);

pub(crate) type Answer = oneshot::Sender<Result<(), ReportError>>;

pub(crate) struct Submission {
    pub(crate) node: Name,
    pub(crate) labels: AttributeSet,
    pub(crate) features: Features,
    pub(crate) answer: Answer,
}

/// Why a node does not show what its worker reported.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// There is no such Node. Nothing was stored.
    #[error("there is no Node of that name")]
    UnknownNode,
    /// This replica is a standby, is stopping, or has no current view of the cluster.
    #[error("this master is not the one that writes at the moment")]
    NotWriting,
    /// An annotation on the Node stops all writes to it.
    #[error("the Node is paused by the annotation {}", nfd_policy::names::PAUSED)]
    Paused,
    /// The API server did not take the write. The master goes on trying.
    #[error(transparent)]
    Write(nfd_api::Error),
}

/// Hands a worker's features to a running [`Controller`](crate::Controller).
#[derive(Clone)]
pub struct Reporter {
    pub(crate) submissions: mpsc::Sender<Submission>,
    /// Whether the master does not write now, but expects to soon.
    pub(crate) is_warming_up: watch::Receiver<bool>,
}

impl Reporter {
    /// Takes these in place of the node's own NodeFeature, and returns once the Node is written.
    ///
    /// They are held in memory, and forgotten when this replica stops leading. Dropping the future
    /// only gives up on the answer. A master that is about to write holds the report for up to 20
    /// seconds, because upstream's workers exit on a refusal.
    pub async fn report(
        &self,
        node: &str,
        labels: AttributeSet,
        features: Features,
    ) -> Result<(), ReportError> {
        let (mut is_warming_up, give_up_at) = (self.is_warming_up.clone(), Instant::now() + HOLD);
        loop {
            let warm =
                timeout_at(give_up_at, is_warming_up.wait_for(|is_warming_up| !is_warming_up));
            if !warm.await.is_ok_and(|running| running.is_ok()) {
                return Err(ReportError::NotWriting);
            }
            match self.submit(node, labels.clone(), features.clone()).await {
                Err(ReportError::NotWriting) if *is_warming_up.borrow() => {}
                answer => return answer,
            }
        }
    }

    async fn submit(
        &self,
        node: &str,
        labels: AttributeSet,
        features: Features,
    ) -> Result<(), ReportError> {
        let (answer, answered) = oneshot::channel();
        let submission = Submission { node: node.into(), labels, features, answer };
        self.submissions.send(submission).await.map_err(|_| ReportError::NotWriting)?;
        answered.await.unwrap_or(Err(ReportError::NotWriting))
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_report_is_held_while_the_master_warms_up_but_not_for_ever() {
        let (submissions, mut submitted) = mpsc::channel(1);
        let (warming_up, is_warming_up) = watch::channel(true);
        let reporter = Reporter { submissions, is_warming_up };
        let report = async || {
            let start = Instant::now();
            let answer = reporter.report("n", AttributeSet::default(), Features::default()).await;
            (answer.is_ok(), start.elapsed().as_secs())
        };
        assert_eq!(report().await, (false, 20));

        // It starts to write, loses a watch with the report in hand, and gets it back.
        let master = async {
            for (answer, then_warms_up) in [(Err(ReportError::NotWriting), true), (Ok(()), false)] {
                sleep(Duration::from_secs(8)).await;
                warming_up.send_replace(false);
                let submission: Submission = submitted.recv().await.unwrap();
                warming_up.send_replace(then_warms_up);
                submission.answer.send(answer).unwrap();
            }
        };
        assert_eq!(tokio::join!(report(), master).0, (true, 16));
    }
}
