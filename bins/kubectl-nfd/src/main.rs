//! `kubectl nfd`: checks, tries and explains rules with the master's own evaluation.

mod dryrun;
mod error;
mod findings;
mod input;
mod validate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use nfd_terminal::{Format, Outcome, Shell};

use crate::error::Error;

/// Checks, tries and explains Node Feature Discovery's rules.
#[derive(Parser)]
#[command(name = "kubectl-nfd", version)]
#[command(after_help = "Exit codes: 0 when all is fine, 1 on a finding, 2 when it could not run.")]
struct Flags {
    #[command(subcommand)]
    command: Command,
    /// The output format
    #[arg(short, long, global = true, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

#[derive(Subcommand)]
enum Command {
    /// Find the faults in rule files, without a cluster
    Validate(validate::Args),
    /// Show what rules would give a node whose features are in a file
    Dryrun(dryrun::Args),
    /// Print a shell's completion script
    Completion {
        /// The shell
        shell: Shell,
    },
}

fn run(Flags { command, output }: Flags) -> Result<Outcome, Error> {
    match command {
        Command::Validate(args) => validate::run(&args, output),
        Command::Dryrun(args) => dryrun::run(&args, output),
        Command::Completion { shell } => {
            nfd_terminal::completions::<Flags>(shell)?;
            Ok(Outcome::Fine)
        }
    }
}

fn main() -> ExitCode {
    nfd_terminal::exit(run(Flags::parse()))
}
