//! What rules see of a Node, where there is no cluster to read it from.

use nfd_policy::{NodeFacts, RuleSet};

/// The flags that stand in for the Node.
#[derive(clap::Args)]
pub struct FactArgs {
    /// A label of the Node, for rules that read node.label in files of features
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, requires = "feature_paths")]
    node_label: Vec<(String, String)>,
    /// A field of the Node's status.nodeInfo, likewise for node.info
    #[arg(long, value_name = "FIELD=VALUE", value_parser = info, requires = "feature_paths")]
    node_info: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("it has no =")?;
    Ok((key.into(), value.into()))
}

fn info(text: &str) -> Result<(String, String), String> {
    let (field, value) = pair(text)?;
    match NodeFacts::INFO_FIELDS.contains(&field.as_str()) {
        true => Ok((field, value)),
        false => Err(format!("node.info has {}", NodeFacts::INFO_FIELDS.join(", "))),
    }
}

impl FactArgs {
    /// Without any flag, the Node is not known.
    pub fn facts(&self) -> NodeFacts {
        if self.node_label.is_empty() && self.node_info.is_empty() {
            return NodeFacts::default();
        }
        let [labels, info] = [&self.node_label, &self.node_info]
            .map(|pairs| pairs.iter().map(|(key, value)| (key, value)).collect());
        NodeFacts::new(labels, info)
    }
}

/// Says why rules that read the Node will not match.
pub fn warn_if_unknown<'a>(facts: &NodeFacts, sets: impl IntoIterator<Item = &'a RuleSet>) {
    let mut rules = sets.into_iter().flat_map(RuleSet::rules);
    if *facts == NodeFacts::default() && rules.any(|rule| rule.reads_node()) {
        nfd_terminal::warn(
            "the Node is not known here, so no term on it holds; give --node-label or --node-info",
        );
    }
}
