//! The flags that master and worker share for gRPC.

use std::path::PathBuf;

use crate::CommonFlags;

const DEFAULT_METRICS_PORT: u16 = 8081;

/// The flags that master and worker share for gRPC, for `#[command(flatten)]`.
#[derive(Debug, Clone, clap::Args)]
#[command(about = None, long_about = None)]
pub struct GrpcFlags {
    /// Carry features in NodeFeature objects; with false, over gRPC alone.
    #[arg(long, default_value_t = true)]
    enable_nodefeature_api: bool,
    /// With gRPC alone, the port of /healthz, /readyz and /metrics; 0 for none (default 8081).
    #[arg(long, value_name = "PORT")]
    metrics: Option<u16>,
    /// For gRPC over mutual TLS: the authority that signs the other side's certificate.
    #[arg(long, value_name = "FILE", default_value = "")]
    ca_file: String,
    /// For gRPC over mutual TLS: this side's certificate.
    #[arg(long, value_name = "FILE", default_value = "")]
    cert_file: String,
    /// For gRPC over mutual TLS: this side's private key.
    #[arg(long, value_name = "FILE", default_value = "")]
    key_file: String,
}

/// Only some of the files for TLS were named.
#[derive(Debug, thiserror::Error)]
#[error("expected all or none of -ca-file, -cert-file and -key-file")]
#[non_exhaustive]
pub struct IncompleteTls;

impl GrpcFlags {
    /// Whether the flag or the feature gate turns the NodeFeature API off.
    pub fn is_grpc_only(&self, common: &CommonFlags) -> bool {
        !self.enable_nodefeature_api || !common.gates().node_feature_api
    }

    /// The port of health and metrics, if any. With gRPC alone that is `-metrics`, or else `-port`
    /// if it was given and gRPC does not need it.
    pub fn http_port(&self, common: &CommonFlags, is_port_taken_by_grpc: bool) -> Option<u16> {
        match self.metrics {
            _ if !self.is_grpc_only(common) => Some(common.port()),
            Some(port) => Some(port).filter(|&port| port != 0),
            None => common.port.filter(|_| !is_port_taken_by_grpc).or(Some(DEFAULT_METRICS_PORT)),
        }
    }

    /// The CA, certificate and key files, in that order.
    pub fn tls_files(&self) -> Result<Option<[PathBuf; 3]>, IncompleteTls> {
        let files = [&self.ca_file, &self.cert_file, &self.key_file];
        match files.iter().filter(|file| !file.is_empty()).count() {
            0 => Ok(None),
            3 => Ok(Some(files.map(PathBuf::from))),
            _ => Err(IncompleteTls),
        }
    }
}
