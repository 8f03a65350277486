//! The outside programs that tests need, and how to get each.
//!
//! A tool is taken from `KUBEBUILDER_ASSETS` or `PATH`, else from our cache. Failing that its
//! pinned version is installed into the cache: from conda-forge if micromamba, mamba or conda is
//! there (the registry: from Debian if apt is), otherwise from the project's own release, checked against its published checksum.
//! The cache is `NFD_TOOLS`, or `nfd/tools` in the user's cache folder.

mod install;

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// A program, and where its pinned version comes from.
#[derive(Debug)]
pub struct Tool {
    /// The name of its executable.
    pub name: &'static str,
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
    /// it needs no root and starts no service. Its program is named after it.
    Debian(&'static str),
}

const fn kubernetes(name: &'static str, conda: &'static str) -> Tool {
    let url = "https://dl.k8s.io/release/v1.34.3/bin/linux/{arch}/{name}";
    Tool { name, package: Package::Conda(conda), url, checksums: "{url}.sha256" }
}

/// conda-forge's package of the control plane, the kubelet and kubeadm.
pub const KUBERNETES_SERVER: &str = "kubernetes-server=1.34.3";
/// Its package of kubectl.
pub const KUBERNETES_CLIENT: &str = "kubernetes-client=1.34.3";

/// The API server's store.
pub const ETCD: Tool = Tool {
    name: "etcd",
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
pub const KUBECTL: Tool = kubernetes("kubectl", KUBERNETES_CLIENT);
/// Renders and installs the chart.
pub const HELM: Tool = Tool {
    name: "helm",
    package: Package::Conda("kubernetes-helm=4.2.0"),
    url: "https://get.helm.sh/helm-v4.2.0-linux-{arch}.tar.gz",
    checksums: "{url}.sha256sum",
};
/// Runs a cluster in Docker.
pub const KIND: Tool = Tool {
    name: "kind",
    package: Package::Conda("kubernetes-kind=0.31.0"),
    url: "https://github.com/kubernetes-sigs/kind/releases/download/v0.31.0/kind-linux-{arch}",
    checksums: "{url}.sha256sum",
};
/// A gRPC client that shares no code with ours.
pub const GRPCURL: Tool = Tool {
    name: "grpcurl",
    package: Package::Conda("grpcurl=1.9.3"),
    url: "https://github.com/fullstorydev/grpcurl/releases/download/v1.9.3/grpcurl_1.9.3_linux_{machine}.tar.gz",
    checksums: "{dir}/grpcurl_1.9.3_checksums.txt",
};
/// Attaches and reads OCI artifacts.
pub const ORAS: Tool = Tool {
    name: "oras",
    package: Package::Conda("oras=1.2.3"),
    url: "https://github.com/oras-project/oras/releases/download/v1.2.3/oras_1.2.3_linux_{arch}.tar.gz",
    checksums: "{dir}/oras_1.2.3_checksums.txt",
};
/// An image registry.
pub const REGISTRY: Tool = Tool {
    name: "registry",
    package: Package::Debian("docker-registry"),
    url: "https://github.com/distribution/distribution/releases/download/v2.8.3/registry_2.8.3_linux_{arch}.tar.gz",
    checksums: "{url}.sha256",
};

impl Tool {
    /// The path of the executable, which is installed first if it is nowhere to be found.
    pub fn path(&self) -> Result<PathBuf> {
        let given =
            env::var_os("KUBEBUILDER_ASSETS").map(|assets| PathBuf::from(assets).join(self.name));
        if let Some(path) = given.filter(|path| path.is_file()).or_else(|| on_path(self.name)) {
            return Ok(std::path::absolute(path)?);
        }
        let installer = match self.package {
            Package::Conda(_) => ["micromamba", "mamba", "conda"].into_iter().find_map(on_path),
            Package::Debian(program) => match on_path(program) {
                Some(path) => return Ok(path),
                None => on_path("apt-get"),
            },
        };
        install::cached(self, &cache()?, installer.as_deref()).with_context(|| {
            let name = self.name;
            format!("cannot get {name}; put it on PATH, or in the folder KUBEBUILDER_ASSETS names")
        })
    }
}

/// Looks for a program as a shell does.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// The folder that tools are installed into.
pub fn cache() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let of_user = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = variable("NFD_TOOLS").or_else(|| Some(of_user?.join("nfd/tools")));
    Ok(std::path::absolute(folder.context("there is no home folder; set NFD_TOOLS")?)?)
}
