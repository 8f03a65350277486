//! What only GPUs and other accelerators have: their memory, and their way to an RDMA card.

use std::path::{Path, PathBuf};

use super::place;
use crate::Host;
use crate::error::Result;
use crate::sources::network::rdma;

/// Display controllers, and the processing accelerators that some compute GPUs say they are.
pub(super) const CLASSES: [&str; 2] = ["03", "12"];

/// The values of `rdma_distance`, from the nearest on.
pub(super) const DISTANCES: [&str; 4] = ["switch", "root", "numa", "remote"];

/// In the order of [`DISTANCES`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Distance {
    Switch,
    Root,
    Numa,
    Remote,
}

/// The PCI function behind an RDMA device.
pub(super) struct RdmaCard {
    path: PathBuf,
    numa_node: Option<String>,
}

/// Both drivers answer from memory, and wake nothing.
pub(super) fn memory_bytes(host: &Host, gpu: &Path) -> Result<Option<String>> {
    let mut total = host.attribute(gpu.join("mem_info_vram_total"))?;
    if total.is_none() {
        let nodes = host.list(gpu.join("drm"))?.unwrap_or_default();
        if let Some(card) = nodes.iter().find(|it| it.name.as_encoded_bytes().starts_with(b"card"))
        {
            total = host.attribute(gpu.join("drm").join(&card.name).join("lmem_total_bytes"))?;
        }
    }
    let bytes = total.and_then(|text| match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    });
    Ok(bytes.filter(|bytes| *bytes > 0).map(|bytes| bytes.to_string()))
}

pub(super) fn rdma_cards(host: &Host) -> Result<Vec<RdmaCard>> {
    let mut cards = Vec::new();
    for device in rdma::devices(host)? {
        if let Some(path) = device.hardware.as_deref().and_then(place::function_of) {
            let numa_node = host.attribute(path.join("numa_node"))?;
            cards.push(RdmaCard { path: path.to_owned(), numa_node });
        }
    }
    Ok(cards)
}

/// To the nearest card, whatever the state of its ports.
pub(super) fn rdma_distance(
    gpu: &Path,
    numa_node: Option<&str>,
    cards: &[RdmaCard],
) -> Option<&'static str> {
    let (root, above) = (place::root(gpu)?, place::chain(gpu));
    let distance = |card: &RdmaCard| {
        // The first bridge is a root port, and the second the way into a switch.
        if above.get(1).is_some_and(|switch| *switch != gpu && card.path.starts_with(switch)) {
            Distance::Switch
        } else if place::root(&card.path) == Some(root) {
            Distance::Root
        } else if card.numa_node.as_deref() == numa_node {
            Distance::Numa
        } else {
            Distance::Remote
        }
    };
    cards.iter().map(distance).min().map(|nearest| DISTANCES[nearest as usize])
}
