//! The project's own commands, run as `cargo xtask COMMAND`.

mod cargo;
mod demo;
mod dist;
mod docker;
mod e2e;
mod files;
mod hardware;
mod images;
mod pack;
mod packages;
mod portable;
mod publish;
mod qemu;
mod step;

use std::process::ExitCode;

use anyhow::Result;
use nfd_tests::tools::{
    ETCD, HELM, KUBE_APISERVER, KUBE_CONTROLLER_MANAGER, KUBECTL, ORAS, PROMETHEUS, PROMTOOL,
    REGISTRY,
};
use nfd_tests::{repository, run};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo [--keep]          Label a Node with this machine's features, on a throw-away API server.
                         --keep leaves it running until Ctrl-C.
  test [ARGS...]         Run every test. ARGS go to `cargo test`.
  e2e                    Install the chart and run the end-to-end suite on one of:
      --kind               a new kind cluster (the default where Docker runs)
          --builder-image IMAGE   in which the Dockerfile compiles
          --node-image IMAGE      of the cluster's nodes
          --image IMAGE           to test, in place of a build of the Dockerfile
      --guests             two nodes under QEMU, for where kind cannot run. It takes
                           --builder-image and --image too.
      --local              a control plane on loopback, with the pods as chrooted processes
      --current IMAGE      the current context, which must not have NFD. One node gets a taint.
  hardware [ARCH...]     Run the worker on Debian's kernel under QEMU, and plug and pull devices.
                         ARCH is amd64 or arm64; the default is both.
  bench [OPTIONS]        Measure nfd-master on a generated fleet. `bench --help` lists the options.
  portable               Check that kubectl-nfd compiles for macOS and Windows, and that the
                         libraries build without what embedders may turn off.
  codegen                Rewrite the generated files.
  dist [FOLDER]          Assemble the image's root file system, by default in target/dist.
  images                 Assemble a builder image and a kind node image from Debian's and
                         conda-forge's packages, for where no registry can be reached.
  pack BUILT ASSETS URL  Pack the tools in BUILT/OS-ARCH/ into ASSETS, with a krew manifest for a
                         release of the repository at URL.
  publish REGISTRY [MANIFEST]
                         Publish the crates that cargo's REGISTRY lacks, at the pace that it asks
                         for. MANIFEST is that of another workspace.

NFD_BIN names a folder of programs that are built already, for all but test and codegen.
NFD_TOOLS moves the cache of etcd, kube-apiserver and the like from ~/.cache/nfd/tools.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["demo"] => demo::run(false),
        ["demo", "--keep"] => demo::run(true),
        ["test", ref rest @ ..] => test(rest),
        ["bench", ref rest @ ..] => bench(rest),
        ["help"] | [.., "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["e2e"] if docker::require().is_ok() => e2e::kind(&[]),
        ["e2e", "--kind", ref flags @ ..] => e2e::kind(flags),
        ["e2e", "--guests", ref flags @ ..] => e2e::guests(flags),
        ["e2e"] | ["e2e", "--local"] => e2e::local(),
        ["e2e", "--current", image] => e2e::current(image),
        ["hardware", ref architectures @ ..] => hardware::run(architectures),
        ["portable"] => portable::check(),
        ["codegen"] => codegen(),
        ["dist"] => dist::run(&cargo::target().join("dist")),
        ["dist", folder] if !folder.starts_with('-') => dist::run(folder.as_ref()),
        ["images"] => images::run(),
        ["pack", built, assets, homepage] => pack::run(built.as_ref(), assets.as_ref(), homepage),
        ["publish", registry] => publish::run(registry, &repository().join("Cargo.toml")),
        ["publish", registry, manifest] => publish::run(registry, manifest.as_ref()),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn test(arguments: &[&str]) -> Result<()> {
    let servers = [ETCD, KUBE_APISERVER, KUBE_CONTROLLER_MANAGER, REGISTRY, PROMETHEUS];
    for tool in servers.into_iter().chain([KUBECTL, HELM, ORAS, PROMTOOL]) {
        tool.path()?;
    }
    build_for_tests()?;
    let mut tests = cargo::command();
    // A test on a cluster mostly waits, so more of them than there are cores can run.
    for (variable, default) in [("NFD_TEST_CLUSTERS", "3"), ("RUST_TEST_THREADS", "4")] {
        tests.env(variable, std::env::var(variable).as_deref().unwrap_or(default));
    }
    run(tests.args(["test", "--workspace", "--all-features", "--no-fail-fast"]).args(arguments))
}

/// With the tests selected too, the programs get the same features and nothing is built twice.
fn build_for_tests() -> Result<()> {
    run(cargo::command().args(["build", "--workspace", "--all-features", "--bins", "--tests"]))
}

fn bench(arguments: &[&str]) -> Result<()> {
    // One at a time, so that the master gets the features of a release and no others.
    if !arguments.iter().any(|argument| matches!(*argument, "--simulated" | "--help" | "-h")) {
        cargo::build(&["nfd-master"], cargo::Profile::Release)?;
    }
    let folder = cargo::build(&["nfd-bench"], cargo::Profile::Release)?;
    run(std::process::Command::new(folder.join("nfd-bench"))
        .env("NFD_BIN", &folder)
        .args(arguments))
}

/// Each generated file has a test, with `generated` in its name, that fails when it is stale.
fn codegen() -> Result<()> {
    // The manual's tables of flags come from the programs.
    build_for_tests()?;
    let mut tests = cargo::command();
    run(tests.env("UPDATE_GENERATED", "1").env_remove("NFD_BIN").args([
        "test",
        "--workspace",
        "--all-features",
        "--tests",
        "generated",
    ]))
}
