//! A cluster as plain data, and its objects as an API server would send them.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use nfd_api::{
    Decoder, NodeFeatureDecoder, NodeFeatureObject, RuleDecoder, RuleStatus, RulesObject,
};
use nfd_patcher::{NodeDecoder, NodeState};
use nfd_policy::names::{ALLOW_EVICTION, ALLOW_REMOVAL, NODE_NAME};
use nfd_policy::{Config, Kind, RuleSet, decide};
use serde_json::{Value, json};

/// `guards.window` and `guards.lossDelay`.
pub const WINDOW: Duration = Duration::from_secs(600);
pub const GRACE: Duration = Duration::from_secs(300);

pub const HEALTHY: Hardware = Hardware { gpu: true, nic: true, sick: false, own: true, kernel: 0 };
pub const GPU: Rules = Rules::Gpu { value: 0, extra: true, right_vendor: true, fault: None };

pub type Items = BTreeMap<(Kind, String), String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hardware {
    pub gpu: bool,
    pub nic: bool,
    pub sick: bool,
    /// The worker asks for a label of its own.
    pub own: bool,
    pub kernel: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// It fails wherever it matches.
    Template,
    /// It fails everywhere.
    UnknownField,
    Unreadable,
}

/// One version of one of the rule objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rules {
    Gpu {
        value: u8,
        extra: bool,
        right_vendor: bool,
        fault: Option<Fault>,
    },
    NoGpu {
        evicts: bool,
    },
    Health {
        right_nic: bool,
    },
    /// A list of rules in JSON.
    Written(&'static str),
}

impl Rules {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gpu { .. } => "a",
            Self::NoGpu { .. } => "b",
            Self::Health { .. } => "c",
            Self::Written(_) => "d",
        }
    }

    pub fn fault(self) -> Option<Fault> {
        match self {
            Self::Gpu { fault, .. } => fault,
            _ => None,
        }
    }

    fn json(self) -> Value {
        let has = |name: &str| json!([{"feature": "hw.part", "matchExpressions": {name: {"op": "Exists"}}}]);
        let evict = |key: &str| json!([{"key": key, "effect": "NoExecute"}]);
        match self {
            Self::Gpu { value, extra, right_vendor, fault } => {
                let part = if fault == Some(Fault::Template) { "parts" } else { "part" };
                let mut rule = json!({
                    "name": "gpu",
                    "matchFeatures": has(if right_vendor { "gpu" } else { "gup" }),
                    "labels": {"a.io/gpu": value.to_string()},
                    "labelsTemplate": format!("a.io/gpus={{{{ len .hw.{part} }}}}"),
                    "extendedResources": {"a.io/cards": "1"},
                });
                match fault {
                    Some(Fault::UnknownField) => rule["onlyOn"] = "x".into(),
                    Some(Fault::Unreadable) => rule["vars"] = json!([1]),
                    _ => {}
                }
                if extra {
                    rule["labels"]["a.io/extra"] = "1".into();
                }
                json!([rule])
            }
            Self::Written(text) => serde_json::from_str(text).unwrap(),
            Self::NoGpu { evicts } => json!([{"name": "makes rule.matched exist"}, {
                "name": "no gpu",
                "matchFeatures": [{"feature": "rule.matched", "matchExpressions": {"a.io/gpu": {"op": "DoesNotExist"}}}],
                "labels": {"a.io/cpu-only": "1"},
                "taints": if evicts { evict("a.io/no-gpu") } else { json!([]) },
            }]),
            Self::Health { right_nic } => json!([
                {"name": "nic", "matchFeatures": has(if right_nic { "nic" } else { "nci" }), "labels": {"a.io/nic": "1"}},
                {"name": "sick", "matchFeatures": has("sick"), "taints": evict("a.io/sick")},
            ]),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub rules: Rules,
    pub generation: i64,
    /// Its annotations allow every eviction and removal.
    pub releases: bool,
    pub status: RuleStatus,
}

impl Object {
    pub fn new(rules: Rules) -> Self {
        Self { rules, generation: 1, releases: false, status: RuleStatus::default() }
    }

    pub fn decoded(&self) -> RulesObject<RuleStatus> {
        let mut metadata = json!({"name": self.rules.name(), "generation": self.generation});
        if self.releases {
            let removals =
                "a.io/gpu,a.io/gpus,a.io/cards,a.io/extra,a.io/nic,a.io/own,a.io/cpu-only";
            metadata["annotations"] =
                json!({ALLOW_EVICTION: "a.io/no-gpu,a.io/sick", ALLOW_REMOVAL: removals});
        }
        let spec = json!({"rules": self.rules.json()});
        decode(RuleDecoder, &json!({"metadata": metadata, "spec": spec, "status": self.status}))
    }

    pub fn compiled(&self) -> Option<RuleSet> {
        self.decoded().rules.ok()
    }
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub created: SystemTime,
    pub version: u64,
    pub items: Items,
    /// Those that others have set.
    pub labels: BTreeMap<&'static str, &'static str>,
    /// What its worker's NodeFeature says, if there is one.
    pub report: Option<Hardware>,
}

fn decode<D: Decoder>(mut decoder: D, object: &Value) -> D::Output {
    decoder.decode_json(object.to_string().as_bytes()).unwrap()
}

impl Machine {
    pub fn decoded(&self, name: &str) -> NodeState {
        let of = |kind| self.items.iter().filter(move |(key, _)| key.0 == kind);
        let map =
            |kind| Value::from_iter(of(kind).map(|(key, value)| (key.1.clone(), value.clone())));
        let lists = [
            ("feature-labels", Kind::Label),
            ("extended-resources", Kind::ExtendedResource),
            ("taints", Kind::Taint),
        ];
        let tracking = lists.into_iter().filter_map(|(annotation, kind)| {
            let names = Vec::from_iter(of(kind).map(|(key, _)| key.1.as_str()));
            (!names.is_empty())
                .then(|| (format!("nfd.node.kubernetes.io/{annotation}"), names.join(",")))
        });
        let taints = of(Kind::Taint).map(|(key, _)| {
            let (key, effect) = key.1.split_once(':').unwrap();
            json!({"key": key, "effect": effect})
        });
        let mut labels = map(Kind::Label);
        self.labels.iter().for_each(|(key, value)| labels[*key] = (*value).into());
        labels["initial"] = name[..1].into();
        let node = json!({
            "metadata": {
                "name": name,
                "resourceVersion": self.version.to_string(),
                "creationTimestamp": format!("{:.0}", jiff::Timestamp::try_from(self.created).unwrap()),
                "labels": labels,
                "annotations": Value::from_iter(tracking),
            },
            "spec": {"taints": Vec::from_iter(taints)},
            "status": {"capacity": map(Kind::ExtendedResource)},
        });
        decode(NodeDecoder::new(&Config::default(), Default::default()), &node)
    }
}

impl Hardware {
    pub fn decoded(self, node: &str) -> NodeFeatureObject {
        let parts = [("gpu", self.gpu), ("nic", self.nic), ("sick", self.sick)];
        let parts = parts.into_iter().filter(|part| part.1).map(|part| (part.0, "1"));
        let attributes = json!({
            "hw.part": {"elements": Value::from_iter(parts)},
            "kernel.version": {"elements": {"full": self.kernel.to_string()}},
        });
        let labels = if self.own { json!({"a.io/own": "1"}) } else { json!({}) };
        let object = json!({
            "metadata": {"namespace": "nfd", "name": node, "labels": {NODE_NAME: node}},
            "spec": {"labels": labels, "features": {"attributes": attributes}},
        });
        decode(NodeFeatureDecoder::default(), &object)
    }
}

/// With the mistake, the whitelist leaves the NIC's label out.
pub fn config(has_mistake: bool) -> Config {
    let mut config = Config::default();
    (config.namespace, config.enable_taints) = ("nfd".into(), true);
    config.label_white_list = has_mistake.then(|| "^[^n]".parse().unwrap());
    config
}

/// What `decide` alone makes of an input.
pub fn decision(config: &Config, rules: &[&RuleSet], report: Option<Hardware>) -> Items {
    let report = report.map(|hardware| hardware.decoded("n").report.unwrap());
    let decision = decide(config, "n", &report, rules.iter().copied());
    decision.outputs().map(|output| ((output.kind, output.name), output.value)).collect()
}
