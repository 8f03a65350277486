//! Installing a tool into the cache.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use sha2::{Digest, Sha256};

use super::{Package, Tool, announce};
use crate::output;

/// Finds `tool` in `cache`, or installs it there, with its package's `installer` if there is one.
pub(super) fn cached(tool: &Tool, cache: &Path, installer: Option<&Path>) -> Result<PathBuf> {
    fs::create_dir_all(cache).with_context(|| format!("cannot create {}", cache.display()))?;
    // Both are named after what is pinned, so a new pin is a new install.
    let (Package::Conda(package) | Package::Debian { program: package, .. }) = tool.package;
    let environment = cache.join(package.replace('=', "-"));
    let release = cache.join(format!("{}-{}", tool.name, &sha256(tool.url.as_bytes())[..12]));
    let from_package = environment.join("bin").join(tool.name);
    // An environment cannot be moved into place, so a mark tells it from an interrupted one.
    let complete = environment.join(".complete");

    let turn = File::create(environment.with_added_extension("lock"))?;
    turn.lock()?;
    if complete.exists() && from_package.is_file() {
        return Ok(from_package);
    }
    if release.is_file() {
        return Ok(release);
    }
    if let Some(installer) = installer {
        announce(&format!("Installing {package} into {}, once", cache.display()));
        let _ = fs::remove_dir_all(&environment);
        let installed = match tool.package {
            Package::Conda(_) => create_environment(installer, package, &environment),
            Package::Debian { packages, program } => {
                unpack_debian(installer, packages, program, &from_package)
            }
        };
        match installed {
            Ok(()) => {
                ensure!(from_package.is_file(), "{package} has no {}", tool.name);
                File::create(complete)?;
                return Ok(from_package);
            }
            Err(error) => announce(&format!("{error:#}; trying the official release")),
        }
    }
    download(tool, cache, &release)?;
    Ok(release)
}

/// The installer's screens of output are shown only if it fails.
fn create_environment(conda: &Path, package: &str, environment: &Path) -> Result<()> {
    let mut create = Command::new(conda);
    create.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
    output(create.arg("--prefix").arg(environment).arg(package)).map(drop)
}

/// apt checks the package against the system's signed lists.
fn unpack_debian(apt: &Path, packages: &[&str], program: &str, destination: &Path) -> Result<()> {
    let folder = destination.parent().context("the program has no folder")?;
    fs::create_dir_all(folder)?;
    let work = tempfile::tempdir_in(folder)?;
    let mut downloaded = Err(anyhow!("no package has {program}"));
    for package in packages {
        downloaded = output(Command::new(apt).args(["download", package]).current_dir(&work));
        if downloaded.is_ok() {
            break;
        }
    }
    downloaded?;
    let archive = fs::read_dir(&work)?.next().context("apt downloaded nothing")??.path();
    run(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(work.path()))?;
    Ok(fs::rename(work.path().join("usr/bin").join(program), destination)?)
}

fn download(tool: &Tool, cache: &Path, destination: &Path) -> Result<()> {
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    };
    let url = tool.url.replace("{machine}", &arch.replace("amd64", "x86_64"));
    let url = url.replace("{arch}", arch).replace("{name}", tool.name);
    let (folder, file_name) = url.rsplit_once('/').context("the address has no path")?;
    let checksums_url = tool.checksums.replace("{url}", &url).replace("{dir}", folder);

    announce(&format!("Downloading {url}"));
    let work = tempfile::tempdir_in(cache)?;
    let (mut file, checksums) = (work.path().join("download"), work.path().join("checksums"));
    fetch(&checksums_url, &checksums)?;
    fetch(&url, &file)?;
    let checksums = fs::read_to_string(checksums)?;
    let Some(published) = checksum_of(file_name, &checksums) else {
        bail!("{checksums_url} has no checksum for {file_name}");
    };
    let actual = sha256(&fs::read(&file)?);
    ensure!(actual == published, "{url} has the SHA-256 {actual}, but {published} is published");

    if file_name.ends_with(".tar.gz") {
        let members = output(Command::new("tar").arg("-tzf").arg(&file))?;
        let member = members.lines().find(|path| path.rsplit('/').next() == Some(tool.name));
        let member = member.with_context(|| format!("{file_name} has no {}", tool.name))?;
        run(Command::new("tar").arg("-xzof").arg(&file).arg("-C").arg(work.path()).arg(member))?;
        file = work.path().join(member);
    }
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755))?;
    Ok(fs::rename(file, destination)?)
}

/// Reads a file that is either one bare checksum or the output of `sha256sum`.
fn checksum_of<'a>(file_name: &str, checksums: &'a str) -> Option<&'a str> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let checksum = words.next()?;
        words
            .next()
            .is_none_or(|name| name.trim_start_matches('*') == file_name)
            .then_some(checksum)
    })
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// curl brings the system's certificates, its proxy settings and a progress bar.
fn fetch(url: &str, file: &Path) -> Result<()> {
    let mut curl = Command::new("curl");
    curl.args([
        "--fail",
        "--location",
        "--progress-bar",
        "--retry",
        "2",
        "--connect-timeout",
        "30",
    ]);
    curl.arg("--output").arg(file).arg(url);
    run(&mut curl).with_context(|| format!("cannot download {url}"))
}

/// Runs a command whose progress the user should see, and keeps it off our standard output.
fn run(command: &mut Command) -> Result<()> {
    crate::run(command.stdin(Stdio::null()).stdout(io::stderr()))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;
    use crate::Scratch;

    const PROGRAM: &str = "#!/bin/sh\necho works\n";

    /// A release page on loopback: a tool that comes from it, and a count of the requests.
    fn release(file: &str, content: &[u8], checksums: &str) -> (Tool, Arc<AtomicUsize>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1/{file}", listener.local_addr().unwrap());
        let pages =
            [(format!("/v1/{file}"), content.to_vec()), ("/v1/SUMS".into(), checksums.into())];
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                counter.fetch_add(1, SeqCst);
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let page = pages.iter().find(|(path, _)| head[0].split(' ').nth(1) == Some(path));
                let reply = match page.filter(|(_, body)| !body.is_empty()) {
                    Some((_, body)) => [b"HTTP/1.0 200 OK\r\n\r\n", &body[..]].concat(),
                    None => b"HTTP/1.0 404 Not Found\r\n\r\n".to_vec(),
                };
                client.write_all(&reply).unwrap();
            }
        });
        (
            Tool {
                name: "tool",
                package: Package::Conda("tool=1"),
                url: url.leak(),
                checksums: "{dir}/SUMS",
                ..crate::tools::HELM
            },
            requests,
        )
    }

    fn works(path: Result<PathBuf>) -> bool {
        let path = path.unwrap();
        fs::metadata(&path).unwrap().permissions().mode() & 0o100 != 0
            && fs::read_to_string(path).unwrap() == PROGRAM
    }

    #[test]
    fn concurrent_runs_download_once() {
        let cache = Scratch::new().unwrap();
        let (tool, requests) = release("tool", PROGRAM.as_bytes(), &sha256(PROGRAM.as_bytes()));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert!(works(cached(&tool, cache.path(), None))));
            }
        });
        assert_eq!(requests.load(SeqCst), 2, "the checksum and the file");
    }

    #[test]
    fn an_archive_is_unpacked_when_conda_fails() {
        let (cache, source) = (Scratch::new().unwrap(), Scratch::new().unwrap());
        source.write("tool-v1/toolctl", "another program");
        source.write("tool-v1/tool", PROGRAM);
        let mut tar = Command::new("tar");
        let archive =
            tar.args(["-cz", "tool-v1"]).current_dir(source.path()).output().unwrap().stdout;
        let sums = format!("{}  other.tar.gz\n{}  tool.tar.gz\n", sha256(b""), sha256(&archive));
        let (tool, _) = release("tool.tar.gz", &archive, &sums);
        assert!(works(cached(&tool, cache.path(), Some(Path::new("false")))));
    }

    #[test]
    fn what_cannot_be_verified_is_not_kept() {
        let cases = [
            (sha256(b"something else"), "is published"),
            (format!("{}  other", sha256(PROGRAM.as_bytes())), "has no checksum for tool"),
            (String::new(), "cannot download"),
        ];
        for (checksums, expected) in cases {
            let cache = Scratch::new().unwrap();
            let (tool, _) = release("tool", PROGRAM.as_bytes(), &checksums);
            let error = cached(&tool, cache.path(), None).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
            let left: Vec<_> =
                fs::read_dir(cache.path()).unwrap().map(|e| e.unwrap().file_name()).collect();
            assert_eq!(left, ["tool-1.lock"]);
        }
    }
}
