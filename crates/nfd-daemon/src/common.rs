//! The flags that every daemon takes.

use std::net::IpAddr;
use std::path::Path;
use std::str::FromStr;

use crate::flags::{boolean, items};
use crate::logs::Format;

/// The flags that every daemon takes, for `#[command(flatten)]`.
#[derive(Debug, Clone, clap::Args)]
#[command(about = None, long_about = None)]
pub struct CommonFlags {
    /// The kubeconfig file, for use outside a cluster.
    #[arg(long, value_name = "FILE", default_value = "")]
    kubeconfig: String,
    /// The port of /healthz, /readyz and /metrics (default 8080).
    #[arg(long)]
    pub(crate) port: Option<u16>,
    /// Listen on this address only, instead of on all IPv4 and IPv6 ones.
    #[arg(long, value_name = "IP")]
    pub(crate) bind_address: Option<IpAddr>,
    /// NodeFeatureAPI (true), DisableAutoPrefix (false) or NodeFeatureGroupAPI (false). May repeat.
    #[arg(long, value_name = "NAME=BOOL,...")]
    feature_gates: Vec<GateSettings>,
    /// How much to log: 0 what happens, 1 why, 4 every step, 6 also what the libraries do.
    #[arg(long = "v", value_name = "LEVEL")]
    pub(crate) v: Option<i32>,
    /// The form of log lines: text or json.
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: Format,
}

impl CommonFlags {
    /// The kubeconfig file, if one was named.
    pub fn kubeconfig(&self) -> Option<&Path> {
        (!self.kubeconfig.is_empty()).then(|| Path::new(&self.kubeconfig))
    }

    /// The value of `-port`.
    pub fn port(&self) -> u16 {
        self.port.unwrap_or(8080)
    }

    /// The feature gates, with the last setting of each.
    pub fn gates(&self) -> Gates {
        self.gates_over(Gates::default())
    }

    /// Whether `NodeFeatureAPI` is set either way, so that its default makes no difference.
    pub(crate) fn names_node_feature_gate(&self) -> bool {
        let over =
            |node_feature_api| self.gates_over(Gates { node_feature_api, ..Gates::default() });
        over(true) == over(false)
    }

    fn gates_over(&self, mut gates: Gates) -> Gates {
        for (gate, on) in self.feature_gates.iter().flat_map(|settings| &settings.0) {
            *gate(&mut gates) = *on;
        }
        gates
    }
}

/// What `-feature-gates` switches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gates {
    /// `NodeFeatureAPI`: features travel in NodeFeature objects rather than over gRPC.
    pub node_feature_api: bool,
    /// `DisableAutoPrefix`: names without a prefix stay as they are.
    pub disable_auto_prefix: bool,
    /// `NodeFeatureGroupAPI`: the master fills in NodeFeatureGroups.
    pub node_feature_group_api: bool,
}

impl Default for Gates {
    fn default() -> Self {
        Self { node_feature_api: true, disable_auto_prefix: false, node_feature_group_api: false }
    }
}

type Gate = fn(&mut Gates) -> &mut bool;

const GATES: [(&str, Gate); 3] = [
    ("NodeFeatureAPI", |gates| &mut gates.node_feature_api),
    ("DisableAutoPrefix", |gates| &mut gates.disable_auto_prefix),
    ("NodeFeatureGroupAPI", |gates| &mut gates.node_feature_group_api),
];

#[derive(Debug, Clone)]
struct GateSettings(Vec<(Gate, bool)>);

impl FromStr for GateSettings {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let setting = |item: &str| {
            let (name, on) = item.split_once('=').ok_or("expected NAME=true or NAME=false")?;
            let (_, gate) =
                GATES.iter().find(|(known, _)| *known == name.trim()).ok_or_else(|| {
                    format!(
                        "expected one of {}, found {name}",
                        GATES.map(|(name, _)| name).join(", ")
                    )
                })?;
            Ok((*gate, boolean(on.trim())?))
        };
        items(text).map(setting).collect::<Result<_, String>>().map(Self)
    }
}
