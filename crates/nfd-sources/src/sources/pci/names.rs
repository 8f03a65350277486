//! Names from the PCI ID database, as the build script packed them.

use flate2::bufread::DeflateDecoder;

/// A vendor, or one of its devices.
type Id = (u16, Option<u16>);

/// Each block is a deflate stream of lines: the id in hex digits, a space and the name.
static BLOCKS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/pci_names.deflate"));

/// Each block's first id and its offset, in order.
static INDEX: &[(Id, usize)] = include!(concat!(env!("OUT_DIR"), "/pci_index.rs"));

/// The name of a vendor and, if it is known too, of one of its devices.
pub(super) fn look_up(vendor: &str, device: &str) -> Option<(String, Option<String>)> {
    let id = |digits| u16::from_str_radix(digits, 16).ok();
    let vendor = id(vendor)?;
    Some((name((vendor, None))?, id(device).and_then(|device| name((vendor, Some(device))))))
}

fn name(id: Id) -> Option<String> {
    let start = match id {
        (vendor, None) => format!("{vendor:04x} "),
        (vendor, Some(device)) => format!("{vendor:04x}{device:04x} "),
    };
    block_of(id)?.lines().find_map(|line| Some(line.strip_prefix(&start)?.to_owned()))
}

fn block_of(id: Id) -> Option<String> {
    let (_, offset) = INDEX[..INDEX.partition_point(|(first, _)| *first <= id)].last()?;
    std::io::read_to_string(DeflateDecoder::new(&BLOCKS[*offset..])).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_blocks_hold_the_whole_database() {
        let lines = INDEX.iter().map(|(first, _)| block_of(*first).unwrap().lines().count());
        let names = pci_ids::Vendors::iter().map(|vendor| 1 + vendor.devices().count());
        assert_eq!(lines.sum::<usize>(), names.sum::<usize>());
    }

    #[test]
    fn names_are_found_at_the_edges_of_blocks() {
        let mut names = Vec::new();
        for vendor in pci_ids::Vendors::iter() {
            names.push(((vendor.id(), None), vendor.name()));
            names.extend(vendor.devices().map(|one| ((vendor.id(), Some(one.id())), one.name())));
        }
        names.sort();
        for (first, _) in INDEX {
            let at = names.partition_point(|(id, _)| id < first);
            for (id, expected) in &names[at.saturating_sub(1)..names.len().min(at + 2)] {
                assert_eq!(name(*id).as_deref(), Some(*expected), "{id:x?}");
            }
        }
    }

    #[test]
    fn unknown_ids_have_no_name() {
        let nvidia = |device: Option<&str>| ("NVIDIA Corporation".into(), device.map(Into::into));
        assert_eq!(look_up("10de", "2330"), Some(nvidia(Some("GH100 [H100 SXM5 80GB]"))));
        assert_eq!(look_up("10de", "fffe"), Some(nvidia(None)));
        assert_eq!(look_up("0000", "0000"), None);
        assert_eq!(look_up("", ""), None);
    }
}
