//! `validate`: the faults that can be seen in rule files without a node or a cluster.

use std::path::PathBuf;

use nfd_lint::Lint;
use nfd_terminal::{Format, Outcome, count};
use serde::Serialize;

use crate::{Error, findings, input};

/// The flags of `validate`.
#[derive(clap::Args)]
pub struct Args {
    /// Files or folders with NodeFeatureRules or NodeFeatureGroups, or - for standard input
    #[arg(short = 'f', long = "nodefeaturerule-file", alias = "filename", value_name = "PATH")]
    #[arg(required_unless_present = "more_paths")]
    paths: Vec<PathBuf>,
    /// Files or folders, as for -f
    #[arg(value_name = "PATH")]
    more_paths: Vec<PathBuf>,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Judge outputs by this config of nfd-master, instead of its defaults with taints on
    #[arg(long, value_name = "FILE")]
    master_config: Option<PathBuf>,
}

#[derive(Serialize)]
struct Printed<'a> {
    errors: usize,
    warnings: usize,
    #[serde(flatten)]
    lint: &'a Lint,
}

/// Runs the command.
pub fn run(args: &Args, format: Format) -> Result<Outcome, Error> {
    let paths = [&args.paths[..], &args.more_paths].concat();
    let files = input::rule_files(&paths)?;
    let lint = files.lint(&input::master_config(args.master_config.as_deref())?);
    if lint.objects == 0 && lint.findings.is_empty() {
        return Err(input::nothing_found("NodeFeatureRule or NodeFeatureGroup", &paths, &[]));
    }
    let errors = findings::errors(&lint.findings).count();
    let warnings = lint.findings.len() - errors;
    nfd_terminal::report(format, &Printed { errors, warnings, lint: &lint }, || {
        format!(
            "{}Checked {} in {}: {}, {}\n",
            findings::render(&lint.findings),
            count(lint.rules, "rule"),
            count(lint.objects, "object"),
            count(errors, "error"),
            count(warnings, "warning"),
        )
    })?;
    Ok(Outcome::finding_if(errors > 0 || args.strict && warnings > 0))
}
