//! Host trees in temporary folders.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use nfd_features::{Attributes, Features};
use nfd_sources::{Config, Host, Labels, Scanner, SourceName};
use tempfile::TempDir;

pub const FEATURES_D: &str = "etc/kubernetes/node-feature-discovery/features.d";
pub const GPU: &str = "sys/devices/pci0000:3b/0000:3b:00.0";
pub const S390X: &str = "cpuid.txt = s390x: hwcap=0x1 hwcap2=0x0 midr=0x0";
pub const PPC64LE: &str = "cpuid.txt = ppc64le: hwcap=0x0 hwcap2=0x0 midr=0x0";

pub struct Tree(TempDir);

impl Tree {
    pub fn new(lines: &str) -> Self {
        let tree = Self(TempDir::new().unwrap());
        tree.put(lines);
        tree
    }

    pub fn server() -> Self {
        Self::new(include_str!("server.txt"))
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// Takes lines as in `server.txt`, and `path !` for a file that cannot be read, even by root.
    pub fn put(&self, lines: &str) {
        for line in lines.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
            let path = self.path(name);
            self.remove(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match rest.split_once(' ').unwrap_or((rest, "")) {
                ("=", content) => fs::write(path, content.replace("\\n", "\n") + "\n"),
                ("->", target) => symlink(target, path),
                ("!", _) => symlink(path.file_name().unwrap(), &path),
                _ => fs::create_dir(path),
            }
            .unwrap();
        }
    }

    pub fn remove(&self, path: &str) {
        _ = fs::remove_file(self.path(path)).or_else(|_| fs::remove_dir_all(self.path(path)));
    }

    pub fn host(&self) -> Host {
        Host::open(self.0.path()).unwrap()
    }

    pub fn scanner(&self, source: SourceName) -> Scanner {
        Scanner::new(source, &self.host(), "node-1").unwrap()
    }
}

/// Runs all sources once; nothing may fail.
pub fn discover(host: &Host, node_name: &str, config: &Config) -> (Features, Labels) {
    let (mut features, mut labels) = (Features::default(), Labels::new());
    for mut scanner in SourceName::all().filter_map(|name| Scanner::new(name, host, node_name)) {
        let report = scanner.scan(config);
        assert!(report.errors.is_empty() && report.warnings.is_empty(), "{report:?}");
        features.merge(scanner.features());
        labels.extend(scanner.labels(config));
    }
    (features, labels)
}

/// Scans, and tells how many things failed.
pub fn scan(scanner: &mut Scanner) -> usize {
    scanner.scan(&Config::default()).errors.len()
}

/// A feature on one line: instances are separated by `;`, and one that is missing is `-`.
pub fn show(features: &Features, name: &str) -> String {
    let pairs = |set: Attributes<'_>| {
        set.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    };
    let feature = features.get(name);
    match (feature.attributes, feature.flags, feature.instances) {
        (Some(set), ..) => pairs(set.view()),
        (_, Some(set), _) => set.iter().collect::<Vec<_>>().join(" "),
        (.., Some(set)) => set.iter().map(pairs).collect::<Vec<_>>().join("; "),
        _ => "-".to_owned(),
    }
}
