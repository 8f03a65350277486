//! The README's first command.
#![allow(clippy::unwrap_used)]

use std::process::Command;

use nfd_tests::{Process, Scratch, Signal, binary, until, until_eq};

/// Starts the demo, with all of its temporary files in a folder of their own.
fn demo(flags: &[&str], logs: &Scratch, temporary: &Scratch) -> Process {
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.arg("demo").args(flags).env("TMPDIR", temporary.path());
    xtask.env("NFD_BIN", binary("nfd-master").parent().unwrap());
    Process::spawn(xtask, logs.path()).unwrap()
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
fn prints_this_machines_labels() {
    let (logs, temporary) = (Scratch::new().unwrap(), Scratch::new().unwrap());
    let demo = demo(&[], &logs, &temporary);
    assert!(demo.wait().success());
    let log = demo.log();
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
