//! `nfd compat attach`.

use std::path::PathBuf;

use nfd_compat::{Spec, SpecError};
use nfd_terminal::{Outcome, count, escape};
use nfd_yaml::{Node, Yaml};

use super::error::Error;
use super::source::Registry;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The image to attach the spec to
    #[arg(long, value_name = "REF")]
    image: String,
    /// The spec
    #[arg(long, value_name = "FILE")]
    spec: PathBuf,
    #[command(flatten)]
    registry: Registry,
}

impl Options {
    pub(super) async fn run(self) -> Result<Outcome, Error> {
        let spec = Spec::open(&self.spec)?;
        let faults = spec.faults();
        if !faults.is_empty() {
            let lines: String =
                faults.iter().map(|fault| format!("{}\n", escape(&fault.to_string()))).collect();
            nfd_terminal::eprint(&format!(
                "{lines}Nothing was attached: the spec has {}\n",
                count(faults.len(), "fault")
            ));
            return Ok(Outcome::Finding);
        }
        self.warn_of_doubts(&spec).map_err(SpecError::from)?;
        let digest = self.registry.open(&self.image).await?.attach(&spec).await?;
        nfd_terminal::print(&format!("Attached {digest} to {}\n", escape(&self.image)))?;
        Ok(Outcome::Fine)
    }

    /// What no built-in source could match is no fault, since a node may have features of its own.
    fn warn_of_doubts(&self, spec: &Spec) -> Result<(), nfd_yaml::Error> {
        let yaml = Yaml::parse(&self.spec.to_string_lossy(), spec.text())?;
        let sets = yaml.root().get("compatibilities").into_iter().flat_map(Node::items);
        let rules = sets.filter_map(|set| set.get("rules")).flat_map(Node::items);
        nfd_lint::lint_terms(&yaml, rules).iter().for_each(nfd_terminal::warn);
        Ok(())
    }
}
