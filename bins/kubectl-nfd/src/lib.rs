//! `kubectl nfd`: checks, tries and explains rules with the master's own evaluation.

mod cluster;
mod diff;
mod dryrun;
mod error;
mod explain;
mod explain_pod;
mod facts;
mod features;
mod findings;
mod hits;
mod input;
mod phrases;
mod snapshot;
mod test;
mod uses;
mod validate;
mod verify;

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
    /// Test rules against suites of cases, without a cluster
    Verify(verify::Args),
    /// Show what rules would give a node in the cluster
    Test(test::Args),
    /// Show what applying or deleting rules would change across the cluster
    Diff(diff::Args),
    /// Show where a node's labels came from, why a rule did not match, or which nodes fit a pod
    Explain(explain::Args),
    /// List the workloads and rules that depend on a label, resource or taint
    Uses(uses::Args),
    /// List what rules can match on a node, or count nodes per value
    Features(features::Args),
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
        Command::Verify(args) => verify::run(&args, output),
        Command::Test(args) => test::run(args, output),
        Command::Diff(args) => diff::run(args, output),
        Command::Explain(args) => explain::run(args, output),
        Command::Uses(args) => uses::run(args, output),
        Command::Features(args) => features::run(args, output),
        Command::Completion { shell } => {
            nfd_terminal::completions::<Flags>(shell)?;
            Ok(Outcome::Fine)
        }
    }
}

/// Runs the program. The image holds several programs in one file, which calls this.
pub fn main() -> ExitCode {
    nfd_terminal::exit(run(Flags::parse()))
}
