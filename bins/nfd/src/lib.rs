//! `nfd`: what a worker would find on a machine, and whether an image can run there.

mod compat;
mod error;
mod export;
mod machine;
mod output;
mod snapshot;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use nfd_terminal::{Outcome, Shell};

use crate::error::Error;

/// Node Feature Discovery on the command line.
#[derive(Parser)]
#[command(name = "nfd", version)]
#[command(after_help = "Examples:
  nfd export labels
  nfd snapshot --path node-1.tar.gz
  nfd compat validate-node --image registry.example.com/app:1.2")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print the features or labels of a machine as JSON
    #[command(subcommand)]
    Export(export::Export),
    /// Write an archive of the files that discovery reads, for use with --host-root
    #[command(after_help = "Examples:
  nfd snapshot --path node-1.tar.gz")]
    Snapshot(snapshot::Options),
    /// Check machines against what a container image needs from its host
    #[command(subcommand)]
    Compat(compat::Compat),
    /// Print a script that completes commands and flags
    #[command(after_help = "Examples:
  nfd completion bash")]
    Completion {
        /// The shell
        shell: Shell,
    },
}

/// Runs the program. The image holds several programs in one file, which calls this.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(tracing::Level::WARN)
        .with_target(false)
        .without_time()
        .log_internal_errors(false)
        .init();
    nfd_terminal::exit(match cli.command {
        Command::Compat(compat) => return compat.run(),
        Command::Export(export) => export.run(),
        Command::Snapshot(options) => options.run(),
        Command::Completion { shell } => nfd_terminal::completions::<Cli>(shell)
            .map(|()| Outcome::Fine)
            .map_err(|cause| Error::Write { path: "the output".into(), cause }),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_has_examples_that_parse() {
        assert_eq!(nfd_terminal::faulty_examples::<super::Cli>(), [""; 0]);
    }
}
