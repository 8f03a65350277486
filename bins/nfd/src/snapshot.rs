//! `nfd snapshot`.

use nfd_sources::Snapshot;
use nfd_terminal::Outcome;

use crate::error::Error;
use crate::machine::{self, Machine};
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    output: Output,
    /// Keep the serial numbers of USB devices
    #[arg(long)]
    include_serials: bool,
    #[command(flatten)]
    machine: Machine,
}

impl Options {
    pub(crate) fn run(self) -> Result<Outcome, Error> {
        if self.output.is_terminal() {
            return Err(Error::BinaryToTerminal);
        }
        let snapshot = Snapshot::of(&self.machine.host()?).with_serials(self.include_serials);
        let mut config = self.machine.config(snapshot.host())?;
        // Whoever reads the snapshot may enable sources that are off here.
        config.core.feature_sources = vec!["all".to_owned()];
        config.core.label_sources = vec!["all".to_owned()];
        machine::discover(snapshot.host().clone(), &config);
        self.output.write(|out| snapshot.write(out))?;
        Ok(Outcome::Fine)
    }
}
