//! `verify`: runs suites that say what rules must give, without a cluster.

mod suite;
mod text;

use std::path::{Path, PathBuf};

use nfd_lint::SuiteFile;
use nfd_terminal::{Format, Outcome};
use nfd_yaml::{MAX_BYTES, Yaml};

use self::suite::AllResults;
use crate::{Error, findings, input};

/// The flags of `verify`.
#[derive(clap::Args)]
pub struct Args {
    /// Suites, folders with suites, or - for standard input
    #[arg(value_name = "SUITE", required = true)]
    paths: Vec<PathBuf>,
    /// Run the rules with this config of nfd-master, instead of its defaults with taints on
    #[arg(long, value_name = "FILE")]
    master_config: Option<PathBuf>,
}

/// Runs the command. A path that leads to no suite is an error, but only after the others have run.
pub fn run(args: &Args, format: Format) -> Result<Outcome, Error> {
    let config = input::master_config(args.master_config.as_deref())?;
    let (mut suites, mut obstacles) = (Vec::new(), Vec::new());
    for path in &args.paths {
        let ran = each_suite(path, |file, parsed| suites.push(suite::run(file, parsed, &config)));
        obstacles.extend(ran.err());
    }
    if !suites.is_empty() {
        let cases = || suites.iter().flat_map(|suite| &suite.cases);
        let printed = AllResults {
            passed: cases().filter(|case| case.passed).count(),
            failed: cases().filter(|case| !case.passed).count(),
            errors: suites.iter().map(|suite| findings::errors(&suite.findings).count()).sum(),
            suites,
        };
        nfd_terminal::report(format, &printed, || text::describe(&printed))?;
        if obstacles.is_empty() {
            return Ok(Outcome::finding_if(printed.failed + printed.errors > 0));
        }
    }
    Err(Error::Several(obstacles))
}

/// A folder holds rules and features too, so only what looks like a suite, or does not parse, counts.
fn each_suite(
    path: &Path,
    mut run: impl FnMut(&Path, Result<Yaml, nfd_yaml::Error>),
) -> Result<(), Error> {
    let (paths, mut count) = ([path.to_owned()], 0);
    input::parse_each(&paths, MAX_BYTES, |file, parsed| {
        let may_be_suite = match &parsed {
            Ok(yaml) => SuiteFile::is_suite(yaml),
            Err(error) => !matches!(error.kind(), nfd_yaml::ErrorKind::TooLarge(_)),
        };
        if may_be_suite || file == path {
            count += 1;
            run(file, parsed);
        }
    })?;
    if count == 0 { Err(input::nothing_found("suite", &paths, &[])) } else { Ok(()) }
}
