//! `nfd compat attach`.

use std::path::PathBuf;

use nfd_compat::Spec;
use nfd_terminal::{Outcome, count, escape};

use super::{Error, source::Registry};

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
        let digest = self.registry.open(&self.image).await?.attach(&spec).await?;
        nfd_terminal::print(&format!("Attached {digest} to {}\n", escape(&self.image)))?;
        Ok(Outcome::Fine)
    }
}
