//! `kubectl nfd`: checks, tries and explains rules with the master's own evaluation.

mod cluster;
mod compare;
mod complete;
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

use clap::{CommandFactory, Parser, Subcommand};
use nfd_terminal::{Outcome, Shell};

use crate::error::Error;
use crate::output::Output;

/// Checks, tries and explains Node Feature Discovery's rules.
#[derive(Parser)]
#[command(name = "kubectl-nfd", version)]
#[command(after_help = "Examples:
  kubectl nfd validate rules/
  kubectl nfd diff -f rules/
  kubectl nfd explain node-1

Exit codes: 0 when all is fine, 1 on a finding, 2 when it could not run.")]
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
    #[command(after_help = "Examples:
  kubectl nfd validate rules/
  kubectl nfd validate --strict -f gpu.yaml -o json")]
    Validate(validate::Args),
    /// Show what rules would give a node whose features are in a file
    #[command(after_help = "Examples:
  kubectl nfd dryrun -f gpu.yaml -n features.json
  kubectl nfd dryrun -f rules/ -n node-1.tar.gz --node-label pool=training")]
    Dryrun(dryrun::Args),
    /// Test rules against suites of cases, without a cluster
    #[command(after_help = "Examples:
  kubectl nfd verify suite.yaml
  kubectl nfd verify suites/ --master-config nfd-master.conf")]
    Verify(verify::Args),
    /// Show what rules would give a node in the cluster
    #[command(after_help = "Examples:
  kubectl nfd test -f gpu.yaml -n node-1")]
    Test(test::Args),
    /// Show what applying or deleting rules would change across the cluster
    #[command(after_help = "Examples:
  kubectl nfd diff -f gpu.yaml
  kubectl nfd diff -f rules/ --fail-on removal,eviction
  kubectl nfd diff --delete old-rules")]
    Diff(diff::Args),
    /// Show where a node's labels came from, why a rule did not match, or which nodes fit a pod
    #[command(after_help = "Examples:
  kubectl nfd explain node-1
  kubectl nfd explain node-1 example.com/gpu
  kubectl nfd explain pod/trainer --namespace ml")]
    Explain(explain::Args),
    /// List the workloads and rules that depend on a label, resource or taint
    #[command(after_help = "Examples:
  kubectl nfd uses example.com/gpu
  kubectl nfd uses example.com/gpu=h100")]
    Uses(uses::Args),
    /// List what rules can match on a node, or count nodes per value
    #[command(after_help = "Examples:
  kubectl nfd features node-1 pci.device
  kubectl nfd features kernel.version.full --names")]
    Features(features::Args),
    /// List each node's model, processor, memory, cards, disks, kernel and BIOS
    #[command(after_help = "Examples:
  kubectl nfd inventory -l pool=training
  kubectl nfd inventory --columns model,accelerators -o csv")]
    Inventory(inventory::Args),
    /// Find the nodes whose hardware or settings differ from most of their pool
    #[command(after_help = "Examples:
  kubectl nfd outliers --by node.kubernetes.io/instance-type")]
    Outliers(outliers::Args),
    /// Show how two nodes, exports or snapshots differ
    #[command(after_help = "Examples:
  kubectl nfd compare node-1 node-2
  kubectl nfd compare last-week.tar.gz node-1 --all")]
    Compare(compare::Args),
    /// Print a shell's completion script
    #[command(after_help = "Examples:
  kubectl-nfd completion bash

The script completes kubectl-nfd. For `kubectl nfd <TAB>`, put a link to this program on PATH,
and name it kubectl_complete-nfd.")]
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
    let arguments: Vec<_> = std::env::args_os().collect();
    if complete::is_asked(&arguments) {
        let answered = complete::answer(Flags::command(), arguments);
        return nfd_terminal::exit(answered.map(|()| Outcome::Fine));
    }
    nfd_terminal::exit(run(Flags::parse()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_has_examples_that_parse() {
        assert_eq!(nfd_terminal::faulty_examples::<super::Flags>(), [""; 0]);
    }
}
