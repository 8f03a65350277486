//! `nfd export`.

use nfd_terminal::Outcome;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use crate::error::Error;
use crate::machine::Machine;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub(crate) enum Export {
    /// Print the features that a worker would publish: flags, attributes and instances
    #[command(after_help = "Examples:
  nfd export features --path features.json
  nfd export features --host-root node-1.tar.gz")]
    Features(Options),
    /// Print the labels that a worker would publish
    #[command(after_help = "Examples:
  nfd export labels
  nfd export labels --config nfd-worker.conf")]
    Labels(Options),
}

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    machine: Machine,
}

impl Export {
    pub(crate) fn run(self) -> Result<Outcome, Error> {
        match self {
            Self::Features(Options { output, machine }) => {
                print(&output, &machine.discover()?.features)
            }
            Self::Labels(Options { output, machine }) => {
                print(&output, &machine.discover()?.labels)
            }
        }
    }
}

fn print(output: &Output, value: &impl Serialize) -> Result<Outcome, Error> {
    output.write(|out| {
        value.serialize(&mut Serializer::with_formatter(
            &mut *out,
            PrettyFormatter::with_indent(b"    "),
        ))?;
        writeln!(out)
    })?;
    Ok(Outcome::Fine)
}
