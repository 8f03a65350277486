//! Root file systems of Debian's packages. This machine's own packages are left alone.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use nfd_tests::output;
use nfd_tests::tools::on_path;

const RELEASE: &str = "trixie";

/// Some packages, and all that they depend on.
#[derive(Hash)]
pub struct System<'a> {
    pub name: &'a str,
    pub setup: Setup,
    /// As Debian calls it. Without one, this machine's.
    pub architecture: Option<&'a str>,
    pub packages: &'a [&'a str],
}

#[derive(Hash, Clone, Copy)]
pub enum Setup {
    /// With Debian's essential packages, and with every package's scripts run.
    Installed,
    /// Only the files, so nothing of a foreign architecture has to run.
    Extracted,
}

impl System<'_> {
    /// Its files as a tar archive.
    pub fn archive(&self) -> Result<PathBuf> {
        const ARCHIVE: &str = "root.tar";
        let folder = super::cached(self.name, (RELEASE, self), |folder| {
            let program = on_path("mmdebstrap")
                .context("run `apt-get install mmdebstrap debian-archive-keyring`")?;
            let mut mmdebstrap = Command::new(program);
            mmdebstrap.arg(match self.setup {
                Setup::Installed => "--variant=essential",
                Setup::Extracted => "--variant=extract",
            });
            mmdebstrap.args(self.architecture.map(|name| format!("--architectures={name}")));
            // base-files has the links from /bin and /lib into /usr.
            mmdebstrap.arg(format!("--include=base-files,{}", self.packages.join(",")));
            for unread in ["doc", "locale", "man"] {
                mmdebstrap.arg(format!("--dpkgopt=path-exclude=/usr/share/{unread}/*"));
            }
            fs::create_dir(folder)?;
            output(mmdebstrap.arg(RELEASE).arg(folder.join(ARCHIVE))).map(drop)
        })?;
        Ok(folder.join(ARCHIVE))
    }

    /// Its files in a folder, without devices.
    pub fn folder(&self) -> Result<PathBuf> {
        let archive = self.archive()?;
        super::cached(&format!("{}-files", self.name), &archive, |folder| {
            fs::create_dir(folder)?;
            let mut tar = Command::new("tar");
            tar.args(["--extract", "--no-same-owner", "--exclude=./dev/*", "--file"]);
            output(tar.arg(&archive).current_dir(folder)).map(drop)
        })
    }
}
