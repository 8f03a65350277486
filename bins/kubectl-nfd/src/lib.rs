//! `kubectl nfd`: checks, tries and explains rules with the master's own evaluation.

mod cluster;
mod compare;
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
mod inventory;
mod machines;
mod outliers;
mod output;
mod phrases;
mod snapshot;
mod test;
mod uses;
mod validate;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use nfd_terminal::{Outcome, Shell};

use crate::error::Error;
use crate::output::Output;

/// Checks, tries and explains Node Feature Discovery's rules.
#[derive(Parser)]
#[command(name = "kubectl-nfd", version)]
#[command(after_help = "Exit codes: 0 when all is fine, 1 on a finding, 2 when it could not run.")]
struct Flags {
    #[command(subcommand)]
    command: Command,
    /// The output format
    #[arg(short, long, global = true, value_enum, default_value_t, value_name = "FORMAT")]
    output: Output,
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
    /// List each node's model, processor, memory, cards, disks, kernel and BIOS
    Inventory(inventory::Args),
    /// Find the nodes whose hardware or settings differ from most of their pool
    Outliers(outliers::Args),
    /// Show how two nodes, exports or snapshots differ
    Compare(compare::Args),
    /// Print a shell's completion script
    Completion {
        /// The shell
        shell: Shell,
    },
}

fn run(Flags { command, output }: Flags) -> Result<Outcome, Error> {
    match command {
        Command::Validate(args) => validate::run(&args, output.format()?),
        Command::Dryrun(args) => dryrun::run(&args, output.format()?),
        Command::Verify(args) => verify::run(&args, output.format()?),
        Command::Test(args) => test::run(args, output.format()?),
        Command::Diff(args) => diff::run(args, output.format()?),
        Command::Explain(args) => explain::run(args, output.format()?),
        Command::Uses(args) => uses::run(args, output.format()?),
        Command::Features(args) => features::run(args, output.format()?),
        Command::Inventory(args) => inventory::run(args, output),
        Command::Outliers(args) => outliers::run(args, output.format()?),
        Command::Compare(args) => compare::run(args, output.format()?),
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
