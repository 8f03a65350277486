//! What a worker would publish on the machine of a snapshot.

use std::error::Error;
use std::io::Read;

use nfd_agent::{Config, Discovery};
use nfd_features::{AttributeSet, Features};
use nfd_sources::{CONFIG_FILE, Host, SourceName};
use nfd_yaml::Yaml;

/// What a gzipped file starts with, and no text does.
pub const FIRST_BYTE: u8 = 0x1f;

/// The features and labels, by the worker's config that the snapshot holds.
pub fn discover(archive: impl Read) -> Result<(Features, AttributeSet), Box<dyn Error>> {
    let host = Host::from_snapshot(archive)?;
    let config = host.read(CONFIG_FILE, nfd_yaml::MAX_BYTES)?.unwrap_or_default();
    let config = Yaml::parse(CONFIG_FILE, config)?.read::<Config>()?.value;
    let mut discovery = Discovery::new(host, "", &config);
    if let Some(source) = discovery.refresh(SourceName::all()).first() {
        nfd_terminal::warn(format_args!(
            "the source {source} cannot read all of a snapshot; `nfd export features --host-root` says why"
        ));
    }
    let found = discovery.assemble(&discovery.found().clone());
    Ok((found.features, found.labels.iter().collect()))
}
