//! The README's first command.
#![allow(clippy::unwrap_used)]

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use nfd_tests::tools::{ETCD, KUBE_APISERVER, Tool, on_path};
use nfd_tests::{Process, Scratch, Signal, binary, until, until_eq};

/// Starts the demo, with all of its temporary files in a folder of their own.
fn demo(flags: &[&str], logs: &Scratch, temporary: &Scratch) -> Process {
    Process::spawn(command(flags, temporary), logs.path()).unwrap()
}

fn command(flags: &[&str], temporary: &Scratch) -> Command {
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.arg("demo").args(flags).env("TMPDIR", temporary.path());
    xtask.env("NFD_BIN", binary("nfd-master").parent().unwrap());
    xtask
}

/// A folder for `PATH` with the basics, an etcd that is too old, and a micromamba that prints much.
fn newcomers_programs() -> Scratch {
    let folder = Scratch::new().unwrap();
    for program in ["sh", "rm", "sleep", "mkdir", "ln"] {
        symlink(on_path(program).unwrap(), folder.path().join(program)).unwrap();
    }
    let link = |tool: Tool| format!(r#"ln -s {:?} "$2/bin/{}""#, tool.path().unwrap(), tool.name);
    let micromamba = format!(
        r#"echo screens; echo screens >&2
        while [ "$1" != --prefix ]; do shift; done
        mkdir -p "$2/bin" && {} && {}"#,
        link(ETCD),
        link(KUBE_APISERVER),
    );
    for (name, script) in [("etcd", "echo etcd Version: 3.3.27"), ("micromamba", &micromamba)] {
        let path = folder.write(name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }
    folder
}

fn files(folder: &Scratch) -> usize {
    std::fs::read_dir(folder.path()).unwrap().count()
}

fn children(process: &Process) -> Vec<String> {
    let parent = format!("PPid:\t{}\n", process.id());
    let all = std::fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path().join("status"));
    let is_child =
        |status: &_| std::fs::read_to_string(status).is_ok_and(|text| text.contains(&parent));
    all.filter(is_child).map(|status| status.display().to_string()).collect()
}

#[test]
fn installs_its_tools_in_a_line_each_and_prints_this_machines_labels() {
    let (logs, temporary) = (Scratch::new().unwrap(), Scratch::new().unwrap());
    let (programs, mut xtask) = (newcomers_programs(), command(&[], &temporary));
    xtask.env("PATH", programs.path()).env("NFD_TOOLS", logs.path().join("tools"));
    xtask.env_remove("KUBEBUILDER_ASSETS");
    let demo = Process::spawn(xtask, logs.path()).unwrap();
    assert!(demo.wait().success());
    let log = demo.log();
    assert!(log.contains("etcd: it is version 3.3, and 3.4 is needed"));
    assert!(log.contains("\nInstalling etcd=") && !log.contains("screens"));
    assert!(
        log.contains("  kernel-version.major ") && log.contains("  example.com/kernel-series ")
    );
    assert_eq!(files(&temporary), 0);
}

#[test]
fn keeps_running_until_interrupted_and_then_leaves_nothing() {
    let (logs, temporary) = (Scratch::new().unwrap(), Scratch::new().unwrap());
    let demo = demo(&["--keep"], &logs, &temporary);
    demo.until_logged(&format!("export KUBECONFIG={}", temporary.path().display()));
    let children = children(&demo);
    assert_eq!(children.len(), 5, "etcd, API server, master, worker, and the folder's janitor");

    demo.signal(Signal::SIGINT);
    until_eq(|| files(&temporary), 0);
    for status in children {
        let is_gone =
            || std::fs::read_to_string(&status).map_or(true, |text| text.contains("(zombie)"));
        until(&format!("{status} is gone"), is_gone);
    }
}
