//! From the paths on the command line to rules and nodes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use nfd_lint::{Finding, NodeFiles, NodeReports, RuleFiles, Rules};
use nfd_policy::Config;
use nfd_yaml::{MAX_BYTES, MAX_DUMP_BYTES, Yaml};

use crate::{Error, findings, snapshot};

/// What can say which features a node has.
pub const FEATURE_FILES: &str = "NodeFeature or output of `nfd export features` or `nfd snapshot`";
const TEXT_EXTENSIONS: &[&str] = &["yaml", "yml", "json"];
/// What the names of files with features end in.
pub const FEATURE_EXTENSIONS: &[&str] = &["yaml", "yml", "json", "gz", "tgz"];

/// The `-f` flag.
#[derive(clap::Args)]
pub struct RuleArgs {
    /// Files or folders with NodeFeatureRules and NodeFeatureGroups, or - for standard input
    #[arg(short = 'f', long = "nodefeaturerule-file", alias = "filename")]
    #[arg(value_name = "PATH", required = true, num_args = 1..)]
    pub rule_paths: Vec<PathBuf>,
}

impl RuleArgs {
    /// Reads the rules, and prints what is wrong with the files. It fails if they hold no object.
    pub fn load(&self) -> Result<Rules, Error> {
        let rules = rule_files(&self.rule_paths)?.read();
        nfd_terminal::eprint(&findings::render(&rules.findings));
        let is_empty = rules.sets.is_empty() && rules.groups.is_empty();
        if is_empty && rules.findings.iter().all(|one| one.object.is_none()) {
            let wanted = "NodeFeatureRule or NodeFeatureGroup";
            return Err(nothing_found(wanted, &self.rule_paths, &rules.findings));
        }
        Ok(rules)
    }
}

/// Parses rule files.
pub fn rule_files(paths: &[PathBuf]) -> Result<RuleFiles, Error> {
    let mut files = RuleFiles::default();
    parse_each(paths, MAX_BYTES, |_, parsed| files.add(parsed))?;
    Ok(files)
}

/// Reads feature files, prints what is wrong with them, and tells whether anything was left out.
/// It fails if no node is left.
pub fn nodes(paths: &[PathBuf]) -> Result<(Vec<NodeReports>, bool), Error> {
    let (nodes, found) = node_files(paths)?;
    nfd_terminal::eprint(&findings::render(&found));
    if nodes.is_empty() {
        return Err(nothing_found(FEATURE_FILES, paths, &found));
    }
    Ok((nodes, findings::errors(&found).next().is_some()))
}

/// The nodes in feature files and snapshots, and what is wrong with those.
pub fn node_files(paths: &[PathBuf]) -> Result<(Vec<NodeReports>, Vec<Finding>), Error> {
    let mut files = NodeFiles::default();
    for path in list(paths, FEATURE_EXTENSIONS)? {
        let mut reader = open(&path)?;
        if reader.fill_buf().map_err(unreadable(&path))?.first() == Some(&snapshot::FIRST_BYTE) {
            files.add_snapshot(&name(&path), snapshot::discover(reader));
        } else {
            files.add(Yaml::from_reader(&name(&path), reader, MAX_DUMP_BYTES));
        }
    }
    Ok(files.finish())
}

/// The master's config in a file, or else its defaults with taints on.
pub fn master_config(path: Option<&Path>) -> Result<Config, Error> {
    let Some(path) = path else {
        let mut config = Config::default();
        config.enable_taints = true;
        return Ok(config);
    };
    let reading = Yaml::open(path)?.read::<Config>()?;
    reading.warnings.iter().filter(|one| !one.kind.is_only_spelling()).for_each(nfd_terminal::warn);
    Ok(reading.value)
}

/// Refuses to read both rules and features from standard input.
pub fn stdin_once(rule_paths: &[PathBuf], feature_paths: &[PathBuf]) -> Result<(), Error> {
    let both =
        [rule_paths, feature_paths].iter().all(|paths| paths.iter().any(|one| is_stdin(one)));
    if both { Err(Error::StdinTwice) } else { Ok(()) }
}

/// Whether the path is `-`.
pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The error for files that hold nothing of use.
pub fn nothing_found(wanted: &'static str, paths: &[PathBuf], found: &[Finding]) -> Error {
    let paths = paths.iter().map(|path| name(path)).collect::<Vec<_>>().join(", ");
    let cause = (findings::errors(found).next())
        .map_or("the input is empty, or holds only other kinds of object", |error| &error.message);
    Error::NothingFound { wanted, paths, cause: cause.to_owned() }
}

/// What messages call a path.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".into() } else { path.display().to_string() }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |cause| Error::Path { path: path.to_owned(), cause }
}

/// Parses each file, and each YAML or JSON file under a folder.
pub fn parse_each(
    paths: &[PathBuf],
    max_bytes: usize,
    mut add: impl FnMut(&Path, Result<Yaml, nfd_yaml::Error>),
) -> Result<(), Error> {
    for path in list(paths, TEXT_EXTENSIONS)? {
        add(&path, Yaml::from_reader(&name(&path), open(&path)?, max_bytes));
    }
    Ok(())
}

fn open(path: &Path) -> Result<Box<dyn BufRead>, Error> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(BufReader::new(File::open(path).map_err(unreadable(path))?)))
}

fn list(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>, Error> {
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    for path in paths {
        collect(path, extensions, &mut files, &mut seen)?;
    }
    Ok(files)
}

/// Lists a file, or the files with these extensions under a folder. `seen` ends loops of links.
fn collect(
    path: &Path,
    extensions: &[&str],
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
        let is_data = extensions.iter().any(|one| extension.eq_ignore_ascii_case(one));
        if !hidden && (entry.is_dir() || is_data && entry.is_file()) {
            collect(&entry, extensions, files, seen)?;
        }
    }
    Ok(())
}
