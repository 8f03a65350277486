//! The rule files in `custom.d`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use nfd_rules::CompiledRule;
use nfd_sources::{CUSTOM_DIR, Host, Kind};
use nfd_yaml::Yaml;

use super::CustomRule;

/// The files in the order that their rules run, each with its last good rules.
#[derive(Default)]
pub(super) struct Folder {
    files: Vec<RuleFile>,
    /// Why the folder, or folders in it, could not be listed.
    unlisted: Vec<String>,
}

#[derive(Default)]
struct RuleFile {
    path: PathBuf,
    /// What was last parsed, so that it is not compiled again.
    bytes: Option<Vec<u8>>,
    /// `None` until it has been read.
    rules: Option<Vec<CompiledRule>>,
    failure: Option<String>,
    warnings: Vec<String>,
}

impl Folder {
    /// Tells whether any rule may have changed.
    pub(super) fn reload(&mut self, host: &Host, unfinished: &BTreeSet<OsString>) -> bool {
        self.unlisted.clear();
        let paths = self.rule_files(host, Path::new(CUSTOM_DIR), true);
        let mut before: BTreeMap<_, _> =
            self.files.drain(..).map(|file| (file.path.clone(), file)).collect();
        let mut changed = false;
        for path in paths {
            let mut file =
                before.remove(&path).unwrap_or_else(|| RuleFile { path, ..RuleFile::default() });
            let is_being_written = unfinished.iter().any(|name| file.path.ends_with(name));
            if !is_being_written && file.reload(host) {
                changed = true;
            }
            self.files.push(file);
        }
        changed || !before.is_empty()
    }

    /// The rules of each file.
    pub(super) fn rules(&self) -> impl Iterator<Item = &[CompiledRule]> {
        self.files.iter().filter_map(|file| file.rules.as_deref())
    }

    /// Whether every file has been read, now or before.
    pub(super) fn is_known(&self) -> bool {
        self.unlisted.is_empty() && self.files.iter().all(|file| file.rules.is_some())
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = &String> {
        self.unlisted.iter().chain(self.files.iter().flat_map(|file| &file.failure))
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = &String> {
        self.files.iter().flat_map(|file| &file.warnings)
    }

    /// Goes one level down, since each ConfigMap is mounted as a folder of its own.
    fn rule_files(&mut self, host: &Host, folder: &Path, descend: bool) -> Vec<PathBuf> {
        let entries = match host.list(folder) {
            Ok(entries) => entries.unwrap_or_default(),
            Err(error) => {
                self.unlisted.push(error.to_string());
                let known = self.files.iter().map(|file| file.path.clone());
                return known.filter(|path| path.starts_with(folder)).collect();
            }
        };
        let mut files = Vec::new();
        for entry in entries {
            let path = folder.join(&entry.name);
            match entry.kind {
                Kind::Folder if descend => files.extend(self.rule_files(host, &path, false)),
                Kind::Folder => {}
                _ if entry.name.as_encoded_bytes().starts_with(b".") => {}
                _ => files.push(path),
            }
        }
        files
    }
}

impl RuleFile {
    fn reload(&mut self, host: &Host) -> bool {
        let bytes = match host.read(&self.path, nfd_yaml::MAX_BYTES) {
            Ok(bytes) => bytes.unwrap_or_default(),
            Err(error) => {
                (self.bytes, self.failure) = (None, Some(error.to_string()));
                return false;
            }
        };
        if self.bytes.as_ref() == Some(&bytes) {
            return false;
        }
        self.warnings.clear();
        self.failure = self.parse(&bytes).err().map(|error| error.to_string());
        self.bytes = Some(bytes);
        true
    }

    /// A malformed rule costs only itself, and an earlier version of it stays in force.
    fn parse(&mut self, bytes: &[u8]) -> Result<(), nfd_yaml::Error> {
        let yaml = Yaml::parse(&self.path.to_string_lossy(), bytes)?;
        let list = yaml.read::<Vec<serde::de::IgnoredAny>>()?;
        self.warnings.extend(list.warnings.iter().map(ToString::to_string));
        let mut before = self.rules.take().unwrap_or_default();
        let mut rules = Vec::new();
        for item in yaml.root().items() {
            match item.read::<CustomRule>() {
                Ok(read) => {
                    let odd = read.warnings.iter().filter(|odd| !odd.kind.is_only_spelling());
                    self.warnings.extend(odd.map(ToString::to_string));
                    self.warnings.extend(read.value.warning());
                    rules.push(read.value.to_rule());
                }
                Err(error) => {
                    self.warnings.push(error.to_string());
                    let name = item.get("name").and_then(|name| name.as_str());
                    let earlier = before.iter().position(|rule| Some(&*rule.spec().name) == name);
                    rules.extend(earlier.map(|index| before.remove(index).spec().clone()));
                }
            }
        }
        self.rules = Some(CompiledRule::all(rules));
        Ok(())
    }
}
