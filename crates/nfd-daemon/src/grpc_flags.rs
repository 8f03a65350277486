//! The flags that master and worker share for gRPC.

use std::path::PathBuf;

use crate::{CommonFlags, OldPortFlags};

const DEFAULT_METRICS_PORT: u16 = 8081;

/// The flags that master and worker share for gRPC, for `#[command(flatten)]`.
#[derive(Debug, Clone, clap::Args)]
#[command(about = None, long_about = None)]
pub struct GrpcFlags {
    /// Carry features in NodeFeature objects; with false, over gRPC alone.
    #[arg(long, default_value_t = true)]
    enable_nodefeature_api: bool,
    #[command(flatten)]
    old_ports: OldPortFlags,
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
        if !self.is_grpc_only(common) {
            return Some(common.port());
        }
        match (self.old_ports.metrics, common.port) {
            (Some(0), _) => None,
            (Some(metrics), _) => Some(metrics),
            (None, Some(port)) if !is_port_taken_by_grpc => Some(port),
            (None, _) => Some(DEFAULT_METRICS_PORT),
        }
    }

    /// That port, and those which the arguments of an older chart show that it expects.
    pub fn http_ports(&self, common: &CommonFlags, is_port_taken_by_grpc: bool) -> Vec<u16> {
        // Of the charts that pass `-metrics`, only those of v0.16 set this gate.
        let mut ports = self.old_ports.ports_if(common.names_node_feature_gate());
        ports.extend(self.http_port(common, is_port_taken_by_grpc));
        ports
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[derive(clap::Parser)]
    struct Flags {
        #[command(flatten)]
        grpc: GrpcFlags,
        #[command(flatten)]
        common: CommonFlags,
    }

    #[test]
    fn the_arguments_of_each_chart_open_the_ports_that_it_uses() {
        for (arguments, expected) in [
            ("-port=8080 -feature-gates=NodeFeatureAPI=true", &[8080][..]),
            ("-metrics=8081 -grpc-health=9000", &[8080, 8081, 9000]),
            ("-metrics=8081 -feature-gates=NodeFeatureAPI=true", &[8080, 8081, 8082]),
            ("-metrics=8081 -feature-gates=NodeFeatureAPI=false", &[8081, 8082]),
            ("-metrics=0 -grpc-health=0 -feature-gates=NodeFeatureAPI=true", &[8080]),
            ("-metrics=8081 -feature-gates=DisableAutoPrefix=true", &[8080, 8081]),
            ("-metrics=8080 -enable-nodefeature-api=false", &[8080]),
        ] {
            let words = Vec::from_iter(arguments.split(' ').map(String::from));
            let flags: Flags = crate::parse_known_flags(&words).unwrap();
            let ports = BTreeSet::from_iter(flags.grpc.http_ports(&flags.common, false));
            assert_eq!(Vec::from_iter(ports), expected, "{arguments}");
        }
    }
}
