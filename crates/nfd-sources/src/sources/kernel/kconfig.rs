//! The kernel's build options.

use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use nfd_features::{AttributeSet, FlagSet};

use super::parsed::Parsed;
use crate::Host;
use crate::error::{Error, Result};
use crate::host::{MAX_FILE_BYTES, decode};
use crate::scan::Scan;

/// Where distributions keep the config, in the order of trust. `*` stands for the release.
const PLACES: [&str; 11] = [
    "/proc/config.gz",
    "usr/src/linux-*/.config",
    "usr/src/linux-rt-*/.config",
    "usr/src/linux/.config",
    "usr/lib/modules/*/config",
    "usr/lib/ostree-boot/config-*",
    "usr/lib/kernel/config-*",
    "usr/src/linux-headers-*/.config",
    "/lib/modules/*/build/.config",
    "usr/src/linux-rt-headers-*/.config",
    "boot/config-*",
];

/// The mounts that those places are on.
pub(super) const MOUNTS: [&str; 4] = ["boot", "usr", "usr/lib", "usr/src"];

pub(super) struct Kconfig {
    options: AttributeSet,
    /// The options whose value is the string `"y"` or `"m"`, and so is not a choice.
    quoted: FlagSet,
}

impl Kconfig {
    pub(super) fn is_quoted(&self, option: &str) -> bool {
        self.quoted.contains(option)
    }

    fn parse(text: &str) -> Self {
        let settings = text
            .lines()
            .filter_map(|line| line.strip_prefix("CONFIG_")?.split_once('='))
            .map(|(name, value)| (name.trim_end(), value.trim()));
        let quoted = settings.clone().filter(|(_, value)| matches!(*value, "\"y\"" | "\"m\""));
        Self {
            quoted: quoted.map(|(name, _)| name).collect(),
            options: settings.map(|(name, value)| (name, value.trim_matches('"'))).collect(),
        }
    }
}

/// The first config that can be read. It is a failure only if there is none but a broken one.
pub(super) fn find(
    scan: &Scan<'_>,
    release: Option<&str>,
    parsed: &mut Parsed<Kconfig>,
) -> Result<Option<AttributeSet>> {
    let configured = &scan.config.kernel.kconfig_file;
    let configured = configured.file_name().map(|_| Path::new("/").join(configured));
    let usual = PLACES.iter().filter_map(|place| {
        let release = if place.contains('*') { release? } else { "" };
        Some(PathBuf::from(place.replace('*', release)))
    });
    let mut outcome = Ok(None);
    for path in configured.into_iter().chain(usual) {
        match parsed.get(scan.host, &path, || read(scan.host, &path)) {
            Ok(Some(config)) => return Ok(Some(config.options.clone())),
            Ok(None) => {}
            Err(error) => outcome = outcome.and(Err(error)),
        }
    }
    outcome
}

fn read(host: &Host, path: &Path) -> Result<Option<Kconfig>> {
    let Some(mut bytes) = host.read(path, MAX_FILE_BYTES)? else { return Ok(None) };
    if path.extension().is_some_and(|extension| extension == "gz") {
        let packed = std::mem::take(&mut bytes);
        let mut unpacked = MultiGzDecoder::new(&packed[..]).take(MAX_FILE_BYTES as u64);
        unpacked.read_to_end(&mut bytes).map_err(|cause| Error::malformed(path, cause))?;
        if unpacked.limit() == 0 {
            return Err(Error::too_large(path, MAX_FILE_BYTES));
        }
    }
    Ok(Some(Kconfig::parse(&decode(bytes))))
}
