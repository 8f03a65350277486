//! The outside programs that tests need, and how to get each.
//!
//! A tool is taken from `KUBEBUILDER_ASSETS`, from `PATH` if it is recent enough there, or else from
//! our cache. Failing that it is installed into the cache: from conda-forge if micromamba, mamba or
//! conda is there (a few from Debian, if apt is), otherwise from the project's own release, checked
//! against its published checksum. The cache is `NFD_TOOLS`, or `nfd/tools` in the user's cache folder.

mod install;
mod version;

use std::collections::BTreeMap;
use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result};

use self::version::{Oldest, Version};
use crate::lock;

/// A program, and where its pinned version comes from.
#[derive(Debug)]
pub struct Tool {
    /// The name of its executable.
    pub name: &'static str,
    /// The oldest version that is taken from `PATH`.
    oldest: Oldest,
    /// The package that is tried before the official download.
    package: Package,
    /// Its official download: the executable, or a `.tar.gz` that has it somewhere.
    /// `{name}` is the tool's name, and `{arch}` the processor as Go calls it.
    /// `{machine}` is the same, but `x86_64` for `amd64`.
    url: &'static str,
    /// The SHA-256 checksums published for it. `{url}` is the download, `{dir}` its folder.
    checksums: &'static str,
}

#[derive(Debug, Clone, Copy)]
enum Package {
    /// From conda-forge, as `name=version`.
    Conda(&'static str),
    /// From Debian or Ubuntu, in the version that the system's release has. It is only unpacked, so
    /// it needs no root and starts no service. The first package that the system knows is taken.
    Debian { packages: &'static [&'static str], program: &'static str },
}

const fn kubernetes(name: &'static str, conda: &'static str) -> Tool {
    let url = "https://dl.k8s.io/release/v1.34.3/bin/linux/{arch}/{name}";
    // The first with admission policies.
    let oldest = Oldest(Version(1, 30), &["--version"]);
    Tool { name, oldest, package: Package::Conda(conda), url, checksums: "{url}.sha256" }
}

/// conda-forge's package of the control plane, the kubelet and kubeadm.
pub const KUBERNETES_SERVER: &str = "kubernetes-server=1.34.3";
/// Its package of kubectl.
pub const KUBERNETES_CLIENT: &str = "kubernetes-client=1.34.3";

/// The API server's store.
pub const ETCD: Tool = Tool {
    name: "etcd",
    oldest: Oldest(Version(3, 4), &["--version"]),
    package: Package::Conda("etcd=3.4.16"),
    url: "https://github.com/etcd-io/etcd/releases/download/v3.5.21/etcd-v3.5.21-linux-{arch}.tar.gz",
    checksums: "{dir}/SHA256SUMS",
};
/// The API server.
pub const KUBE_APISERVER: Tool = kubernetes("kube-apiserver", KUBERNETES_SERVER);
/// Turns workloads into pods.
pub const KUBE_CONTROLLER_MANAGER: Tool = kubernetes("kube-controller-manager", KUBERNETES_SERVER);
/// Puts pods on nodes.
pub const KUBE_SCHEDULER: Tool = kubernetes("kube-scheduler", KUBERNETES_SERVER);
/// The command line client.
pub const KUBECTL: Tool = Tool {
    oldest: Oldest(Version(1, 30), &["version", "--client"]),
    ..kubernetes("kubectl", KUBERNETES_CLIENT)
};
/// Renders and installs the chart.
pub const HELM: Tool = Tool {
    name: "helm",
    oldest: Oldest(Version(4, 0), &["version"]),
    package: Package::Conda("kubernetes-helm=4.2.0"),
    url: "https://get.helm.sh/helm-v4.2.0-linux-{arch}.tar.gz",
    checksums: "{url}.sha256sum",
};
/// Runs a cluster in Docker.
pub const KIND: Tool = Tool {
    name: "kind",
    oldest: Oldest(Version(0, 31), &["version"]),
    package: Package::Conda("kubernetes-kind=0.31.0"),
    url: "https://github.com/kubernetes-sigs/kind/releases/download/v0.31.0/kind-linux-{arch}",
    checksums: "{url}.sha256sum",
};
/// A gRPC client that shares no code with ours.
pub const GRPCURL: Tool = Tool {
    name: "grpcurl",
    oldest: Oldest(Version(1, 8), &["-version"]),
    package: Package::Conda("grpcurl=1.9.3"),
    url: "https://github.com/fullstorydev/grpcurl/releases/download/v1.9.3/grpcurl_1.9.3_linux_{machine}.tar.gz",
    checksums: "{dir}/grpcurl_1.9.3_checksums.txt",
};
/// Attaches and reads OCI artifacts.
pub const ORAS: Tool = Tool {
    name: "oras",
    oldest: Oldest(Version(1, 2), &["version"]),
    package: Package::Conda("oras=1.2.3"),
    url: "https://github.com/oras-project/oras/releases/download/v1.2.3/oras_1.2.3_linux_{arch}.tar.gz",
    checksums: "{dir}/oras_1.2.3_checksums.txt",
};
/// An image registry.
pub const REGISTRY: Tool = Tool {
    name: "registry",
    oldest: Oldest(Version(2, 8), &["--version"]),
    package: Package::Debian { packages: &["docker-registry"], program: "docker-registry" },
    url: "https://github.com/distribution/distribution/releases/download/v2.8.3/registry_2.8.3_linux_{arch}.tar.gz",
    checksums: "{url}.sha256",
};
/// Scrapes the daemons, and answers the dashboard's queries.
pub const PROMETHEUS: Tool = Tool {
    name: "prometheus",
    oldest: Oldest(Version(2, 34), &["--version"]),
    package: Package::Conda("prometheus=2.34.0"),
    url: "https://github.com/prometheus/prometheus/releases/download/v2.53.0/prometheus-2.53.0.linux-{arch}.tar.gz",
    checksums: "{dir}/sha256sums.txt",
};
/// Tests the alerts. conda-forge lacks it, and Debian 12 has it in the server's package.
pub const PROMTOOL: Tool = Tool {
    name: "promtool",
    package: Package::Debian { packages: &["promtool", "prometheus"], program: "promtool" },
    ..PROMETHEUS
};

impl Tool {
    /// The path of the executable, which is installed first if no fit one is to be found.
    pub fn path(&self) -> Result<PathBuf> {
        // Asking for a version takes a moment, and a note on an old one is due only once.
        static FOUND: Mutex<BTreeMap<&str, PathBuf>> = Mutex::new(BTreeMap::new());
        let mut found = lock(&FOUND);
        if let Some(path) = found.get(self.name) {
            return Ok(path.clone());
        }
        let path = match self.in_assets().or_else(|| self.fit_on_path()) {
            Some(path) => std::path::absolute(path)?,
            None => self.install()?,
        };
        found.insert(self.name, path.clone());
        Ok(path)
    }

    /// Whoever names this folder has chosen its versions.
    fn in_assets(&self) -> Option<PathBuf> {
        let path = PathBuf::from(env::var_os("KUBEBUILDER_ASSETS")?).join(self.name);
        path.is_file().then_some(path)
    }

    fn fit_on_path(&self) -> Option<PathBuf> {
        let other_name = match self.package {
            Package::Debian { program, .. } if program != self.name => Some(program),
            _ => None,
        };
        let mut candidates = [self.name].into_iter().chain(other_name).flat_map(all_on_path);
        candidates.find(|path| match self.oldest.check(path) {
            Ok(()) => true,
            Err(error) => {
                announce(&format!("Not using {}: {error:#}", path.display()));
                false
            }
        })
    }

    fn install(&self) -> Result<PathBuf> {
        let installer = match self.package {
            Package::Conda(_) => ["micromamba", "mamba", "conda"].into_iter().find_map(on_path),
            Package::Debian { .. } => on_path("apt-get"),
        };
        install::cached(self, &cache()?, installer.as_deref()).with_context(|| {
            let (name, Oldest(version, _)) = (self.name, self.oldest);
            format!(
                "cannot get {name}; put version {version} or later on PATH, \
                 or any in the folder that KUBEBUILDER_ASSETS names"
            )
        })
    }
}

/// Looks for a program as a shell does.
pub fn on_path(name: &str) -> Option<PathBuf> {
    all_on_path(name).into_iter().next()
}

fn all_on_path(name: &str) -> Vec<PathBuf> {
    let Some(folders) = env::var_os("PATH") else { return Vec::new() };
    env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .filter(|path| path.is_file())
        .collect()
}

/// Unlike `eprintln!`, this shows while a test runs.
fn announce(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// The folder that tools are installed into.
pub fn cache() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let of_user = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = variable("NFD_TOOLS").or_else(|| Some(of_user?.join("nfd/tools")));
    Ok(std::path::absolute(folder.context("there is no home folder; set NFD_TOOLS")?)?)
}
