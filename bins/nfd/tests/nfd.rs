//! The commands, as a user runs them.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::fs;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder that holds the host `root`.
fn workspace() -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, text) in [
        ("root/etc/os-release", "ID=debian\n"),
        (
            "root/etc/kubernetes/node-feature-discovery/nfd-worker.conf",
            "core: {featureSources: [system]}",
        ),
        ("root/etc/kubernetes/node-feature-discovery/custom.d/rules", "- labels: {rack: 7}"),
        ("root/sys/bus/usb/devices/1-1/idProduct", "0001"),
        ("root/sys/bus/usb/devices/1-1/serial", "S123"),
        ("custom.conf", "core:\n  labelSources: [custom]\n  sleepIntervall: 1s"),
        ("bad.conf", "core:\n  noPublish: maybe"),
    ] {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn command(folder: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nfd"));
    command.current_dir(folder).env("NODE_NAME", "node-1").args(arguments.split(' '));
    command
}

fn run(folder: &TempDir, arguments: &str) -> Output {
    command(folder, arguments).output().unwrap()
}

fn printed(folder: &TempDir, arguments: &str) -> Value {
    let output = run(folder, arguments);
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn options_beat_the_config_which_is_the_hosts_by_default() {
    let folder = workspace();
    let id = "feature.node.kubernetes.io/system-os_release.ID";
    for (arguments, expected) in [
        ("", json!({id: "debian", "rack": "7"})),
        (" --config custom.conf", json!({"rack": "7"})),
        (r#" --options {"core":{"labelSources":["all","-custom"]}}"#, json!({id: "debian"})),
        (
            r#" --config missing --options {"core":{"labelSources":["system"]}}"#,
            json!({id: "debian"}),
        ),
    ] {
        assert_eq!(
            printed(&folder, &format!("export labels --host-root root{arguments}")),
            expected,
            "{arguments}"
        );
    }
}

#[test]
fn features_go_to_a_file() {
    let folder = workspace();
    assert_eq!(run(&folder, "export features --host-root root -p out.json").stdout, b"");
    let written: Value =
        serde_json::from_slice(&fs::read(folder.path().join("out.json")).unwrap()).unwrap();
    let attributes = json!({
        "system.name": {"elements": {"nodename": "node-1"}},
        "system.osrelease": {"elements": {"ID": "debian"}},
    });
    assert_eq!(written, json!({"flags": {}, "attributes": attributes, "instances": {}}));
}

#[test]
fn a_snapshot_has_the_config_the_rules_and_sources_that_are_off() {
    let folder = workspace();
    for (flag, serial) in [("", Value::Null), (" --include-serials", json!("S123"))] {
        assert!(
            run(&folder, &format!("snapshot --host-root root --path node.tar.gz{flag}"))
                .status
                .success()
        );
        assert_eq!(
            printed(&folder, "export labels --host-root node.tar.gz"),
            printed(&folder, "export labels --host-root root")
        );
        let all = printed(&folder, "export features --host-root node.tar.gz --config custom.conf");
        let device = &all["instances"]["usb.device"]["elements"][0]["attributes"];
        assert_eq!((&device["device"], &device["serial"]), (&json!("0001"), &serial));
    }
}

#[test]
fn problems_are_one_message_and_an_exit_code() {
    let folder = workspace();
    for (arguments, code, message) in [
        (
            "--host-root root --config custom.conf",
            0,
            "custom.conf:3: core.sleepIntervall: unknown key",
        ),
        (
            "--host-root root --config bad.conf",
            2,
            "bad.conf:2: core.noPublish: expected true or false",
        ),
        ("--host-root root --options [", 2, "--options:"),
        ("--host-root nowhere", 2, "cannot read nowhere: No such file"),
        ("--host-root bad.conf", 2, "neither a folder nor a whole snapshot"),
        ("--host-root root --path no/folder", 2, "cannot write no/folder"),
    ] {
        let output = run(&folder, &format!("export labels {arguments}"));
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments}");
        assert!(stderr.lines().count() == 1 && stderr.contains(message), "{arguments}: {stderr}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = workspace();
    for arguments in ["export features --host-root root", "snapshot --host-root root"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(&folder, arguments).stdout(Stdio::from(writer)).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{arguments}");
    }
}

#[test]
fn custom_rules_count_and_say_that_they_cannot_see_the_node() {
    let folder = workspace();
    let config = r#"
sources:
  custom:
  - name: pool
    labels: {a.io/pool: "1"}
    matchFeatures: [{feature: node.label, matchExpressions: {pool: {op: DoesNotExist}}}]
  - name: count
    labelsTemplate: a.io/os={{ (first .system.osrelease).Value | printf "%s (stable)" | labelValue }}
    matchFeatures:
    - feature: system.osrelease
      matchName: ID
      matchExpressions: {_count: {op: Lt, value: 1k, type: quantity}}
"#;
    fs::write(folder.path().join("new.conf"), config).unwrap();
    let output = run(&folder, "export labels --host-root root --config new.conf");
    let labels: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (&labels["a.io/os"], &labels["a.io/pool"]),
        (&json!("debian__stable"), &Value::Null)
    );
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.contains(r#"rule "pool": the worker cannot see node.label"#), "{stderr}");
}
