//! The image's root file system. The Dockerfile ships exactly what this assembles.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nfd_tests::{output, repository};

use crate::cargo::{self, Profile};

/// The image's `PATH` and `USER`, as the Dockerfile sets them.
pub const PATH: &str = "/usr/bin";
pub const USER: u32 = 65534;

const TOOLBOX: &str = "nfd-toolbox";
const EXECUTABLES: [&str; 3] = ["nfd-master", "nfd-worker", TOOLBOX];
const MAX_MEGABYTES: f64 = 40.0;
const LICENSE: &str = "usr/share/doc/node-feature-discovery/LICENSE";
/// Where Debian, Fedora and SUSE keep their roots, which `nfd compat` needs to reach registries.
const CERTIFICATES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
];

pub fn run(root: &Path) -> Result<()> {
    if root.join(LICENSE).exists() && root.starts_with(cargo::target()) {
        fs::remove_dir_all(root)?;
    }
    let is_free = fs::read_dir(root).map_or(true, |mut entries| entries.next().is_none());
    ensure!(is_free, "{} is not empty", root.display());
    let megabytes = assemble(root, Profile::Release)? as f64 / 1e6;
    println!("{}: {megabytes:.1} MB", root.display());
    ensure!(megabytes < MAX_MEGABYTES, "the image has to stay under {MAX_MEGABYTES} MB");
    Ok(())
}

/// Builds the programs, lays the image out under `root`, and returns its size in bytes.
pub fn assemble(root: &Path, profile: Profile) -> Result<u64> {
    let built = cargo::build(&EXECUTABLES, profile)?;

    let certificates = CERTIFICATES.into_iter().map(Path::new).find(|path| path.exists());
    let certificates =
        certificates.context("there are no root certificates: install ca-certificates")?;
    let mut copies = BTreeSet::from([
        (repository().join("LICENSE"), PathBuf::from(LICENSE)),
        (certificates.to_owned(), CERTIFICATES[0].into()),
    ]);
    for program in EXECUTABLES {
        let path = built.join(program);
        ensure!(path.is_file(), "{} is not built", path.display());
        copies.extend(libraries(&path)?.into_iter().map(|library| (library.clone(), library)));
        copies.insert((path, Path::new(PATH).join(program)));
    }

    let mut size = 0;
    for (from, to) in copies {
        size += fs::copy(&from, place(root, &to)?).with_context(|| from.display().to_string())?;
    }
    for folder in fs::read_dir(repository().join("bins"))? {
        let name = folder?.file_name();
        if name == "toolbox" {
            continue;
        }
        let program = place(root, &Path::new(PATH).join(name))?;
        if !program.exists() {
            symlink(TOOLBOX, &program)?;
        }
        output(Command::new(&program).arg("--help"))?;
    }
    let passwd = format!("root:x:0:0::/:/nologin\nnobody:x:{USER}:{USER}::/:/nologin\n");
    fs::write(place(root, "etc/passwd".as_ref())?, passwd)?;
    fs::write(place(root, "etc/group".as_ref())?, format!("root:x:0:\nnogroup:x:{USER}:\n"))?;
    // Whatever the umask was, any user has to be able to run it.
    output(Command::new("chmod").args(["-R", "a+rX,go-w"]).arg(root))?;
    Ok(size)
}

/// Where `path` is under `root`, with the folders above it made.
pub fn place(root: &Path, path: &Path) -> Result<PathBuf> {
    let path = root.join(path.strip_prefix("/").unwrap_or(path));
    fs::create_dir_all(path.parent().unwrap_or(root))?;
    Ok(path)
}

/// The shared libraries that a program loads, and their loader. A static program has none.
fn libraries(program: &Path) -> Result<Vec<PathBuf>> {
    // cargo points LD_LIBRARY_PATH at its own folders.
    let ldd = Command::new("ldd").arg(program).env_remove("LD_LIBRARY_PATH").output();
    let listing = String::from_utf8(ldd.context("cannot run ldd")?.stdout)?;
    ensure!(!listing.contains("not found"), "{} lacks a library:\n{listing}", program.display());
    Ok(listing.split_whitespace().filter(|word| word.starts_with('/')).map(PathBuf::from).collect())
}
