//! A pod's container as a plain process: chrooted in the image, not root, and with the pod's own
//! command, variables, volumes and token.

use std::ffi::{CStr, CString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use nfd_tests::{ControlPlane, Process, free_port, items, output, text};
use nix::errno::Errno;
use nix::libc;
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{Gid, Uid, chdir, chroot, setgid, setgroups, setuid};
use serde_json::{Value, json};

use crate::dist::{PATH, USER, place};

pub struct Container {
    pub pod: String,
    pub process: Process,
    /// What it serves in place of its `http` port: all pods share this machine's network.
    pub port: u16,
}

/// A path of this machine, and where it is mounted.
type Bind = (PathBuf, PathBuf);

impl Container {
    pub fn start(plane: &ControlPlane, image: &Path, pod: &Value) -> Result<Self> {
        let spec = &pod["spec"]["containers"][0];
        let root = image.with_file_name(text(&pod["metadata"]["uid"]));
        output(Command::new("cp").arg("-alT").arg(image).arg(&root))?;
        let mut binds = vec![bind(&root, "/proc".as_ref(), "/proc")?];
        for mount in items(&spec["volumeMounts"]) {
            let volume = items(&pod["spec"]["volumes"])
                .iter()
                .find(|volume| volume["name"] == mount["name"]);
            let (volume, at) =
                (volume.context("a mount has no volume")?, text(&mount["mountPath"]));
            match volume["hostPath"]["path"].as_str().map(Path::new) {
                Some(path) => {
                    binds.extend(path.exists().then(|| bind(&root, path, at)).transpose()?)
                }
                None => {
                    for (name, content) in
                        files(plane, pod, volume)?.as_object().into_iter().flatten()
                    {
                        fs::write(place(&root, &Path::new(at).join(name))?, text(content))?;
                    }
                }
            }
        }
        output(Command::new("chmod").args(["-R", "a+rX"]).arg(&root))?;

        let mut words = items(&spec["command"]).iter().chain(items(&spec["args"])).map(text);
        let mut command = confined(words.next().context("it has no command")?, &root, &binds)?;
        let port = free_port();
        // The last of a repeated flag counts.
        command.args(words).args(["-bind-address=127.0.0.1", &format!("-port={port}")]);
        command.env("HOSTNAME", text(&pod["metadata"]["name"]));
        command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
        command.env("KUBERNETES_SERVICE_PORT", plane.port().to_string());
        for variable in items(&spec["env"]) {
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some(field) => field.split('.').fold(pod, |object, key| &object[key]),
                None => &variable["value"],
            };
            command.env(text(&variable["name"]), text(value));
        }
        let process = Process::spawn(command, plane.files().path())?;
        Ok(Self { pod: text(&pod["metadata"]["name"]).to_owned(), process, port })
    }
}

/// Checks that a program can be run in `image` at all.
pub fn probe(image: &Path) -> Result<()> {
    output(confined("nfd-master", image, &[])?.arg("-version")).map(drop)
}

/// The files of a ConfigMap's or a service account's volume, by name.
fn files(plane: &ControlPlane, pod: &Value, volume: &Value) -> Result<Value> {
    let metadata = &pod["metadata"];
    let namespace = format!("/api/v1/namespaces/{}", text(&metadata["namespace"]));
    if let Some(name) = volume["configMap"]["name"].as_str() {
        let map = plane.try_get(&format!("{namespace}/configmaps/{name}"))?;
        return Ok(map.with_context(|| format!("there is no ConfigMap {name}"))?["data"].take());
    }
    if !text(&volume["name"]).starts_with("kube-api-access-") {
        bail!("cannot provide the volume {volume}");
    }
    let path =
        format!("{namespace}/serviceaccounts/{}/token", text(&pod["spec"]["serviceAccountName"]));
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]});
    let request = json!({"spec": {"boundObjectRef": owner}}).to_string();
    Ok(json!({
        "token": plane.send("POST", &path, "application/json", &request)?.json()?["status"]["token"],
        "ca.crt": fs::read_to_string(plane.files().path().join("serving.crt"))?,
        "namespace": metadata["namespace"],
    }))
}

/// Makes the file or folder that `source` will be mounted on.
fn bind(root: &Path, source: &Path, at: &str) -> Result<Bind> {
    let target = place(root, at.as_ref())?;
    if source.is_dir() {
        fs::create_dir_all(&target)?
    } else {
        fs::write(&target, "")?
    }
    Ok((source.to_owned(), target))
}

/// A command that sees only `root` and `binds`, and has no privileges. The mounts are in a
/// namespace of its own, so nothing else ever sees them.
#[allow(unsafe_code)]
fn confined(program: &str, root: &Path, binds: &[Bind]) -> Result<Command> {
    let c_string = |path: &Path| CString::new(path.as_os_str().as_bytes());
    let binds = binds.iter().map(|(source, target)| Ok((c_string(source)?, c_string(target)?)));
    let (binds, root) = (binds.collect::<Result<Vec<_>>>()?, c_string(root)?);
    let is_root = Uid::effective().is_root();
    let mount = |source: &CStr, target: &CStr, flags| {
        let none = std::ptr::null();
        // SAFETY: both strings are terminated, and these flags need neither a type nor data.
        Errno::result(unsafe {
            libc::mount(source.as_ptr(), target.as_ptr(), none, flags, none.cast())
        })
    };
    let enter = move || {
        // A user namespace lets anyone mount and chroot, and its powers end at the exec.
        let user = if is_root { CloneFlags::empty() } else { CloneFlags::CLONE_NEWUSER };
        unshare(CloneFlags::CLONE_NEWNS | user)?;
        mount(c"none", c"/", libc::MS_REC | libc::MS_PRIVATE)?;
        for (source, target) in &binds {
            mount(source, target, libc::MS_REC | libc::MS_BIND)?;
        }
        chroot(root.as_c_str())?;
        chdir(c"/")?;
        if is_root {
            setgroups(&[])?;
            setgid(Gid::from_raw(USER))?;
            setuid(Uid::from_raw(USER))?;
        }
        Ok(())
    };
    let mut command = Command::new(program);
    command.env_clear().env("PATH", PATH);
    // SAFETY: the hook makes only system calls, on strings that were made before the fork.
    unsafe { command.pre_exec(enter) };
    Ok(command)
}
