//! The flags for gRPC, and the link from the Labeler to the controller.

use nfd_controller::{ReportError, Reporter};
use nfd_daemon::{CommonFlags, Daemon, Failure, GrpcFlags};
use nfd_grpc::{LabelerReport, Refusal, Server};
use tokio::sync::watch;

#[derive(clap::Args)]
pub struct ServerFlags {
    /// Serve gRPC on this port, beside the NodeFeature API. With gRPC alone, -port is its port.
    #[arg(long, value_name = "PORT")]
    grpc_port: Option<u16>,
    /// Let a gRPC client report only for the node that its certificate names.
    #[arg(long)]
    verify_node_name: bool,
    #[command(flatten)]
    pub shared: GrpcFlags,
}

/// A Labeler that is yet to listen.
pub struct Labeler {
    server: Server,
    port: u16,
}

impl ServerFlags {
    /// The Labeler that the flags ask for, if any.
    pub fn labeler(&self, common: &CommonFlags) -> Result<Option<Labeler>, Failure> {
        let files = self.shared.tls_files()?;
        if self.verify_node_name && files.is_none() {
            return Err("-verify-node-name needs -ca-file, -cert-file and -key-file".into());
        }
        let Some(port) = self.labeler_port(common) else {
            return Ok(None);
        };
        let server = match files {
            Some(files) => Server::with_tls(files.into(), self.verify_node_name)?,
            None => Server::plaintext(),
        };
        Ok(Some(Labeler { server, port }))
    }

    pub fn http_ports(&self, common: &CommonFlags) -> Vec<u16> {
        let mut ports = self.shared.http_ports(common, self.grpc_port.is_none());
        // The Labeler answers gRPC probes itself.
        ports.retain(|port| *port == 0 || Some(*port) != self.labeler_port(common));
        ports
    }

    fn labeler_port(&self, common: &CommonFlags) -> Option<u16> {
        self.grpc_port.or(self.shared.is_grpc_only(common).then(|| common.port()))
    }
}

impl Labeler {
    /// Serves until the daemon stops.
    pub fn serve(self, daemon: &Daemon, reporter: Reporter) -> impl Future<Output = ()> + use<> {
        let listener = daemon.listen(self.port, "gRPC");
        let (ready, shutdown) = (once_ready(daemon.readiness().subscribe()), daemon.shutdown());
        async move {
            if let Some(listener) = shutdown.run_until_cancelled(listener).await {
                let handler = move |report| hand_over(reporter.clone(), report);
                self.server.serve(listener, handler, ready, shutdown).await;
            }
        }
    }
}

/// Older charts restart the pod by the Labeler's health, and a restart forgets all reports. So it
/// does not follow readiness through an outage.
fn once_ready(mut ready: watch::Receiver<bool>) -> watch::Receiver<bool> {
    let (latch, has_been_ready) = watch::channel(false);
    tokio::spawn(async move { latch.send(ready.wait_for(|ready| *ready).await.is_ok()) });
    has_been_ready
}

async fn hand_over(
    reporter: Reporter,
    LabelerReport { node, labels, features }: LabelerReport,
) -> Result<(), Refusal> {
    reporter.report(&node, labels.into_iter().collect(), features).await.map_err(
        |error| match error {
            ReportError::UnknownNode => Refusal::UnknownNode,
            ReportError::NotWriting => Refusal::Unavailable(error.to_string()),
            _ => Refusal::Failed(error.to_string()),
        },
    )
}
