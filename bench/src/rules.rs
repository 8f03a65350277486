//! The cluster's rules.

use serde_json::{Value, json};

/// NodeFeatureRules of ten rules each, one of every common form. No two rules are the same.
pub fn rule_objects(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|team| object(&format!("team-{team:03}"), rules_of(team)))
}

/// A NodeFeatureRule that gives every node the label `name`.
pub fn fleet_wide_rule(name: &str) -> Value {
    object(name, vec![labelling(name, "true", [term("kernel.config", "HZ_1000", "Exists", [])])])
}

fn object(name: &str, rules: Vec<Value>) -> Value {
    json!({
        "apiVersion": nfd_api::API_VERSION,
        "kind": "NodeFeatureRule",
        "metadata": {"name": name},
        "spec": {"rules": rules},
    })
}

fn rules_of(team: usize) -> Vec<Value> {
    let name = |what: &str| format!("team{team}-{what}");
    let vendor = |id| term("pci.device", "vendor", "In", [id, &format!("{team:04x}")]);
    let templated = |what, template: String, term| json!({"name": name(what), "labelsTemplate": template, "matchFeatures": [term]});
    let each_gpu =
        format!("{{{{range .pci.device}}}}{}-{{{{.device}}}}=true\n{{{{end}}}}", name("gpu"));
    let count = format!("{}={{{{len .cpu.cpuid}}}}", name("vectors"));
    let vectors = json!({"op": "InRegexp", "value": [format!("^(AVX|AMX{team})")]});
    let mut recent = term("kernel.version", "full", "Ge", [&format!("6.8.{team}")]);
    recent["matchExpressions"]["full"]["type"] = json!("version");
    let vfio = term("kernel.config", "VFIO_PCI", "In", ["y", "m"]);
    let overlay = term("kernel.loadedmodule", "overlay", "Exists", []);
    let branches = ["1002", "10de"].map(|id| json!({"matchFeatures": [vendor(id)]}));
    vec![
        labelling(&name("nic"), "true", [vendor("15b3")]),
        labelling(&name("fpga"), "true", [vendor("10ee")]),
        json!({"name": name("accelerated"), "labels": {name("accelerated"): "true"}, "matchAny": branches}),
        labelling(&name("passthrough"), "true", [vfio, overlay]),
        labelling(&name("kernel"), "@kernel.version.full", [recent]),
        labelling(
            &name("model"),
            "@cpu.model.id",
            [term("cpu.model", "id", "GtLt", ["100", "200"])],
        ),
        labelling(&name("tunnel"), "true", [term("network.virtual", "mtu", "Lt", ["1500"])]),
        templated("gpus", each_gpu, term("pci.device", "class", "InRegexp", ["^030[02]$"])),
        templated("vectors", count, json!({"feature": "cpu.cpuid", "matchName": vectors})),
        labelling(&name("ready"), "true", [term("rule.matched", &name("nic"), "IsTrue", [])]),
    ]
}

fn labelling<const N: usize>(name: &str, value: &str, terms: [Value; N]) -> Value {
    json!({"name": name, "labels": {name: value}, "matchFeatures": &terms[..]})
}

fn term<const N: usize>(feature: &str, key: &str, op: &str, values: [&str; N]) -> Value {
    json!({"feature": feature, "matchExpressions": {key: {"op": op, "value": &values[..]}}})
}
