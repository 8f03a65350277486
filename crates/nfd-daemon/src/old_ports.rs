//! The ports that upstream's charts before v0.18 expect.

/// Where v0.16.0 to v0.16.4 are probed, without a flag that says so.
const FIXED_HEALTH_PORT: u16 = 8082;

/// The flags of those ports, for `#[command(flatten)]`. Every port serves all pages, and gRPC health.
#[derive(Debug, Clone, clap::Args)]
#[command(about = None, long_about = None)]
pub struct OldPortFlags {
    /// Another port of health and metrics; 0 for none. For a daemon that uses gRPC alone it is the
    /// main one, and 8081 unless given.
    #[arg(long, value_name = "PORT")]
    pub(crate) metrics: Option<u16>,
    /// Another port of health and metrics, for the gRPC probes of older charts; 0 for none.
    #[arg(long, value_name = "PORT")]
    grpc_health: Option<u16>,
}

impl OldPortFlags {
    /// The ports that the flags name. `-metrics` without `-grpc-health` adds the fixed health port.
    pub fn ports(&self) -> Vec<u16> {
        self.ports_if(true)
    }

    pub(crate) fn ports_if(&self, may_be_v016: bool) -> Vec<u16> {
        let implied = (may_be_v016 && self.metrics.is_some()).then_some(FIXED_HEALTH_PORT);
        let named = [self.metrics, self.grpc_health.or(implied)];
        named.into_iter().flatten().filter(|port| *port != 0).collect()
    }
}
