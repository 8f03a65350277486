//! Packs the command-line tools for a release, and fills in the krew manifest.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nfd_tests::{Scratch, output, repository};

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const MANIFEST: &str = "deploy/krew/nfd.yaml";

/// `nfd` reads the machine that it runs on, so it is for Linux alone.
const PLATFORMS: [(&str, &[&str]); 5] = [
    ("linux-amd64", &["kubectl-nfd", "nfd"]),
    ("linux-arm64", &["kubectl-nfd", "nfd"]),
    ("darwin-amd64", &["kubectl-nfd"]),
    ("darwin-arm64", &["kubectl-nfd"]),
    ("windows-amd64", &["kubectl-nfd.exe"]),
];

/// `built` has a folder for each platform, and `homepage` is the repository that has the release.
pub fn run(built: &Path, assets: &Path, homepage: &str) -> Result<()> {
    fs::create_dir_all(assets)?;
    let mut manifest = fs::read_to_string(repository().join(MANIFEST))?
        .replace("{homepage}", homepage)
        .replace("{version}", VERSION);
    for (platform, programs) in PLATFORMS {
        let files = Scratch::new()?;
        fs::copy(repository().join("LICENSE"), files.path().join("LICENSE"))?;
        for program in programs {
            let (from, to) = (built.join(platform).join(program), files.path().join(program));
            fs::copy(&from, &to).with_context(|| format!("cannot copy {}", from.display()))?;
            // A workflow's artifacts lose their permissions.
            fs::set_permissions(&to, fs::Permissions::from_mode(0o755))?;
            if platform.starts_with("linux") {
                require_static(&from)?;
            }
        }
        let archive = assets.join(format!("nfd-tools-{VERSION}-{platform}.tar.gz"));
        let mut tar = Command::new("tar");
        tar.args(["--owner=0", "--group=0", "-czf"]).arg(&archive);
        output(tar.arg("-C").arg(files.path()).arg("LICENSE").args(programs))?;
        let listing = output(Command::new("sha256sum").stdin(fs::File::open(&archive)?))?;
        let sum = listing.split(' ').next().unwrap_or_default();
        manifest = manifest.replace(&format!("{{sha256-{platform}}}"), sum);
    }
    Ok(fs::write(assets.join("krew-nfd.yaml"), manifest)?)
}

/// A program that asks for a loader starts neither on Alpine nor with an older C library.
fn require_static(program: &Path) -> Result<()> {
    let headers = output(Command::new("readelf").arg("--program-headers").arg(program))?;
    ensure!(!headers.contains("INTERP"), "{} is not linked statically", program.display());
    Ok(())
}
