//! The daemon that runs on every node and publishes what the node has.

mod flags;
mod heap;

use std::process::ExitCode;

use nfd_agent::{GrpcPublisher, Identity, NodeFeaturePublisher, Publisher, Worker};
use nfd_daemon::{Daemon, Failure};
use nfd_sources::{CONFIG_FILE, Host};

use crate::flags::Flags;

fn main() -> ExitCode {
    heap::keep_small();
    let flags: Flags = nfd_daemon::parse_flags();
    nfd_daemon::run::<Flags>(&flags.common, async |daemon| work(&flags, daemon).await)
}

async fn work(flags: &Flags, mut daemon: Daemon) -> Result<(), Failure> {
    let host = flags.host_root.as_ref().map_or_else(Host::detect, Host::open)?;
    let grpc_client = flags.grpc_client()?;
    let namespace = nfd_daemon::namespace();
    // A config that publishes is refused without a namespace, at the start and at a reload alike.
    let obstacle = if grpc_client.is_none() { namespace.as_ref().err() } else { None };
    let (obstacle, overrides) = (obstacle.map(ToString::to_string), flags.overrides.clone());
    let finish = move |config| match (overrides.applied_to(config), &obstacle) {
        (config, Some(why)) if !config.core.no_publish => Err(format!("to publish, {why}").into()),
        (config, _) => Ok(config),
    };
    let config = match flags.config.as_ref().map(Into::into).or_else(|| host.real_path(CONFIG_FILE))
    {
        Some(path) => daemon.config(path, &flags.options, finish)?,
        None => {
            let in_snapshot = host.read(CONFIG_FILE, usize::MAX)?.unwrap_or_default();
            daemon.fixed_config(CONFIG_FILE, in_snapshot, &flags.options, finish)?
        }
    };

    let node = nfd_daemon::node_name()?;
    if let Some(client) = grpc_client {
        let publisher = GrpcPublisher::new(client, &node);
        return run(Worker::new(host, &node, config, publisher, daemon.registry()), flags, daemon)
            .await;
    }

    let publishes = !config.borrow().core.no_publish;
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut identity = Identity::default();
    identity.node.clone_from(&node);
    identity.namespace = namespace.unwrap_or_default();
    identity.pod_name = variable("POD_NAME");
    identity.pod_uid = variable("POD_UID");
    let mut publisher = NodeFeaturePublisher::new(identity, flags.common.kubeconfig());
    if publishes {
        publisher.connect().await?;
    }
    run(Worker::new(host, &node, config, publisher, daemon.registry()), flags, daemon).await
}

async fn run(worker: Worker<impl Publisher>, flags: &Flags, daemon: Daemon) -> Result<(), Failure> {
    let (shutdown, readiness) = (daemon.shutdown(), daemon.readiness());
    if flags.oneshot {
        let outcome = shutdown.run_until_cancelled(worker.run_once()).await;
        return Ok(outcome.ok_or("stopped before anything was published")??);
    }
    // Discovery waits longer for a read that hangs than a probe waits for its answer.
    daemon.serve_apart_on(flags.grpc.http_ports(&flags.common, false))?;
    shutdown.run_until_cancelled(worker.run(readiness)).await;
    Ok(())
}
