//! The command line.

use std::path::PathBuf;

use nfd_agent::{Config, OwnerRef, UnknownOwnerRef};
use nfd_daemon::{CommonFlags, Failure, GrpcFlags, List};

/// Discovers the features of this node and publishes them for nfd-master.
#[derive(clap::Parser)]
#[command(name = "nfd-worker")]
pub struct Flags {
    /// The config file (default /etc/kubernetes/node-feature-discovery/nfd-worker.conf).
    #[arg(long, value_name = "FILE")]
    pub config: Option<String>,
    /// Config as YAML or JSON, laid over the file.
    #[arg(long, value_name = "YAML", default_value = "")]
    pub options: String,
    /// Read the host under this folder, or from this snapshot.
    #[arg(long, value_name = "PATH")]
    pub host_root: Option<PathBuf>,
    /// Publish once and exit.
    #[arg(long)]
    pub oneshot: bool,
    #[command(flatten)]
    pub overrides: Overrides,
    /// With gRPC alone, the master to call.
    #[arg(long, value_name = "HOST:PORT", default_value = "localhost:8080")]
    server: String,
    /// The name to expect in the master's certificate, if not the host of -server.
    #[arg(long, value_name = "NAME", default_value = "")]
    server_name_override: String,
    #[command(flatten)]
    pub grpc: GrpcFlags,
    #[command(flatten)]
    pub common: CommonFlags,
}

impl Flags {
    /// The client for the master, if features go over gRPC.
    pub fn grpc_client(&self) -> Result<Option<nfd_grpc::Client>, Failure> {
        let files = self.grpc.tls_files()?;
        if !self.grpc.is_grpc_only(&self.common) {
            return Ok(None);
        }
        let name = Some(self.server_name_override.as_str()).filter(|name| !name.is_empty());
        Ok(Some(match files {
            Some(files) => nfd_grpc::Client::with_tls(&self.server, files.into(), name)?,
            None => nfd_grpc::Client::plaintext(&self.server)?,
        }))
    }
}

// The flags that beat the config key of the same name.
#[derive(Clone, clap::Args)]
pub struct Overrides {
    /// The sources that discover: all, names, and -name to take one out.
    #[arg(long, value_name = "LIST")]
    feature_sources: Option<List>,
    /// The sources that give labels, in the same form.
    #[arg(long, value_name = "LIST")]
    label_sources: Option<List>,
    /// Discover, but send nothing.
    #[arg(long)]
    no_publish: Option<bool>,
    /// Features to leave out of the NodeFeature, such as kernel.config or pci.*.
    #[arg(long, value_name = "LIST")]
    no_publish_features: Option<List>,
    /// The owners of the NodeFeature: any of node, pod and ds.
    #[arg(long, value_name = "LIST", value_parser = owners)]
    owner_refs: Option<Box<[OwnerRef]>>,
    /// The old way to write -owner-refs=.
    #[arg(long)]
    no_owner_refs: Option<bool>,
}

fn owners(list: &str) -> Result<Box<[OwnerRef]>, UnknownOwnerRef> {
    list.split(',').map(str::trim).filter(|word| !word.is_empty()).map(str::parse).collect()
}

impl Overrides {
    pub fn applied_to(&self, mut config: Config) -> Config {
        let core = &mut config.core;
        for (flag, key) in [
            (&self.feature_sources, &mut core.feature_sources),
            (&self.label_sources, &mut core.label_sources),
            (&self.no_publish_features, &mut core.no_publish_features),
        ] {
            if let Some(List(list)) = flag {
                key.clone_from(list);
            }
        }
        if let Some(owners) = &self.owner_refs {
            core.owner_refs = owners.to_vec();
        }
        core.no_publish = self.no_publish.unwrap_or(core.no_publish);
        core.no_owner_refs = self.no_owner_refs.unwrap_or(core.no_owner_refs);
        config
    }
}
