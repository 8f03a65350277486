//! From the paths on the command line to rules and nodes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use nfd_lint::{Finding, NodeFiles, NodeReports, RuleFiles, Rules};
use nfd_yaml::{MAX_BYTES, MAX_DUMP_BYTES, Yaml};

use crate::{Error, findings};

/// The `-f` flag.
#[derive(clap::Args)]
pub struct RuleArgs {
    /// Files or folders with NodeFeatureRules, or - for standard input
    #[arg(short = 'f', long = "nodefeaturerule-file", alias = "filename")]
    #[arg(value_name = "PATH", required = true, num_args = 1..)]
    pub rule_paths: Vec<PathBuf>,
}

impl RuleArgs {
    /// Reads the rules, and prints what is wrong with the files. It fails if they hold no object.
    pub fn load(&self) -> Result<Rules, Error> {
        let rules = rule_files(&self.rule_paths)?.read();
        nfd_terminal::eprint(&findings::render(&rules.findings));
        if rules.sets.is_empty() && rules.findings.iter().all(|one| one.object.is_none()) {
            return Err(nothing_found("NodeFeatureRule", &self.rule_paths, &rules.findings));
        }
        Ok(rules)
    }
}

/// Parses rule files.
pub fn rule_files(paths: &[PathBuf]) -> Result<RuleFiles, Error> {
    let mut files = RuleFiles::default();
    parse_each(paths, MAX_BYTES, |parsed| files.add(parsed))?;
    Ok(files)
}

/// Reads feature files, prints what is wrong with them, and tells whether anything was left out.
/// It fails if no node is left.
pub fn nodes(paths: &[PathBuf]) -> Result<(Vec<NodeReports>, bool), Error> {
    let mut files = NodeFiles::default();
    parse_each(paths, MAX_DUMP_BYTES, |parsed| files.add(parsed))?;
    let (nodes, found) = files.finish();
    nfd_terminal::eprint(&findings::render(&found));
    if nodes.is_empty() {
        return Err(nothing_found("NodeFeature or output of `nfd export features`", paths, &found));
    }
    Ok((nodes, findings::errors(&found).next().is_some()))
}

/// Refuses to read both rules and features from standard input.
pub fn stdin_once(rule_paths: &[PathBuf], feature_paths: &[PathBuf]) -> Result<(), Error> {
    let both =
        [rule_paths, feature_paths].iter().all(|paths| paths.iter().any(|one| is_stdin(one)));
    if both { Err(Error::StdinTwice) } else { Ok(()) }
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The error for files that hold nothing of use.
pub fn nothing_found(wanted: &'static str, paths: &[PathBuf], found: &[Finding]) -> Error {
    let paths = paths.iter().map(|path| name(path)).collect::<Vec<_>>().join(", ");
    let cause = (findings::errors(found).next())
        .map_or("the input is empty, or holds only other kinds of object", |error| &error.message);
    Error::NothingFound { wanted, paths, cause: cause.to_owned() }
}

fn name(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".into() } else { path.display().to_string() }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |cause| Error::Path { path: path.to_owned(), cause }
}

fn parse_each(
    paths: &[PathBuf],
    max_bytes: usize,
    mut add: impl FnMut(Result<Yaml, nfd_yaml::Error>),
) -> Result<(), Error> {
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    for path in paths {
        collect(path, &mut files, &mut seen)?;
    }
    for path in files {
        let reader: Box<dyn Read> = if is_stdin(&path) {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&path).map_err(unreadable(&path))?)
        };
        add(Yaml::from_reader(&name(&path), reader, max_bytes));
    }
    Ok(())
}

/// Lists a file, or the YAML and JSON files under a folder. `seen` ends loops of links.
fn collect(
    path: &Path,
    files: &mut Vec<PathBuf>,
    seen: &mut BTreeSet<PathBuf>,
) -> Result<(), Error> {
    if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
        return Ok(());
    }
    if is_stdin(path) || !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|one| Ok(one?.path())).collect());
    let entries: BTreeSet<PathBuf> = entries.map_err(unreadable(path))?;
    for entry in entries {
        let hidden =
            entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let extension = entry.extension().unwrap_or_default();
        let is_data = ["yaml", "yml", "json"].iter().any(|one| extension.eq_ignore_ascii_case(one));
        if !hidden && (entry.is_dir() || is_data && entry.is_file()) {
            collect(&entry, files, seen)?;
        }
    }
    Ok(())
}
