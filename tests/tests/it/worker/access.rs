//! What the worker runs as, and with which credentials.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use nfd_tests::{Process, User, free_port};

use super::*;

const NOBODY: u32 = 65534;

fn kubeconfig_of(user: &User) -> Value {
    serde_json::from_slice(&fs::read(user.kubeconfig()).unwrap()).unwrap()
}

#[test]
fn rotated_credentials_are_picked_up() {
    let machine = Machine::new(EVERY_SECOND);
    let accounts = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts");
    let first = machine.cluster.user(Role::Worker);
    let mut config = kubeconfig_of(&first);
    let mut present = |credentials: Value| {
        config["users"][0]["user"] = credentials;
        machine.root.write("kubeconfig", config.to_string())
    };
    let rotate_to = |user: &User| {
        machine.root.write("token", text(&kubeconfig_of(user)["users"][0]["user"]["token"]))
    };

    let kubeconfig = present(json!({"token": "run-out"}));
    let worker = machine.worker().user(&first).kubeconfig(&kubeconfig).spawn();
    let failures = || worker.metric("nfd_worker_publish_errors_total").unwrap_or_default();
    until("it is refused", || failures() > 0.0);
    present(json!({"tokenFile": rotate_to(&first)}));
    until_eq(|| machine.label("gpu"), "1");

    let before = failures();
    machine.cluster.delete(&accounts);
    let second = machine.cluster.user(Role::Worker);
    until("its token no longer counts", || failures() > before);
    rotate_to(&second);
    machine.write("features.d/gpu", "gpu=2");
    until_eq(|| machine.label("gpu"), "2");
    until("the write is on record", || second.writes() > 0);
}

#[test]
fn it_needs_neither_root_nor_anything_writable() {
    let machine = Machine::new(EVENTS_ONLY);
    let root = machine.root.path();
    // Another user may not reach the build folder or the cluster's files.
    let program = root.join("nfd-worker");
    nfd_tests::run(Command::new("cp").arg(binary("nfd-worker")).arg(&program)).unwrap();
    let mut config = kubeconfig_of(&machine.cluster.user(Role::Worker));
    let authority = &mut config["clusters"][0]["cluster"]["certificate-authority"];
    *authority = json!(machine.root.write("ca.crt", fs::read(text(authority)).unwrap()));
    machine.root.write("kubeconfig", config.to_string());
    let locked = machine.write("features.d/locked", "locked");
    let chmod = |mode| nfd_tests::run(Command::new("chmod").args(["-R", mode]).arg(root)).unwrap();
    chmod("a=rX");
    fs::set_permissions(&locked, fs::Permissions::from_mode(0o000)).unwrap();

    let mut command = Command::new(program);
    command.current_dir(root).env_clear().envs([("HOME", root), ("TMPDIR", root)]);
    command.envs([("NODE_NAME", "n"), ("KUBERNETES_NAMESPACE", NAMESPACE)]);
    command.args(["-host-root=.", "-kubeconfig=kubeconfig", "-bind-address=127.0.0.1"]);
    command.arg(format!("-port={}", free_port()));
    if root.metadata().unwrap().uid() == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    let worker = Process::spawn(command, machine.cluster.files().path()).unwrap();
    until_eq(|| machine.label("gpu"), "1");
    worker.until_logged("locked: Permission denied");
    let status = fs::read_to_string(format!("/proc/{}/status", worker.id())).unwrap();
    assert!(status.contains("CapEff:\t0000000000000000"), "{status}");
    assert!(!worker.log().contains("only on the timer"), "{}", worker.log());

    fs::set_permissions(&locked, fs::Permissions::from_mode(0o444)).unwrap();
    until_eq(|| machine.label("locked"), "true");
    chmod("u+w");
}

#[test]
fn without_a_namespace_a_reload_cannot_turn_publishing_on() {
    let machine = Machine::new("core: {noPublish: true}");
    let launch = || machine.worker().env("KUBERNETES_NAMESPACE", "");
    let worker = launch().start();
    machine.write("nfd-worker.conf", EVERY_SECOND);
    worker.until_logged("KUBERNETES_NAMESPACE");
    stays("it sends nothing", || worker.is_running() && worker.user.requests().is_empty());
    assert_eq!(launch().spawn().wait().code(), Some(1));
}
