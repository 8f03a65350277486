//! Names from the PCI ID database, as the build script packed them.

use std::cmp::Ordering;

/// For each vendor a line with its name, then one line a device, in order: four hex digits and
/// the name.
static NAMES: &str = include_str!(concat!(env!("OUT_DIR"), "/pci_names.txt"));

/// Each vendor's id and its range of `NAMES`, in order.
static VENDORS: &[(u16, u32, u32)] = include!(concat!(env!("OUT_DIR"), "/pci_vendors.rs"));

/// The name of a vendor and, if it is known too, of one of its devices.
pub(super) fn look_up(vendor: &str, device: &str) -> Option<(&'static str, Option<&'static str>)> {
    let vendor = u16::from_str_radix(vendor, 16).ok()?;
    let (_, start, end) = VENDORS[VENDORS.binary_search_by_key(&vendor, |entry| entry.0).ok()?];
    let (vendor_name, devices) = NAMES.get(start as usize..end as usize)?.split_once('\n')?;
    Some((vendor_name, bisect(devices, device)))
}

/// Touches few pages, so that the rest of the database never becomes resident.
fn bisect<'a>(mut lines: &'a str, id: &str) -> Option<&'a str> {
    loop {
        let first_half = &lines.as_bytes()[..lines.len() / 2];
        let start = first_half.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let (line, after) = lines[start..].split_once('\n')?;
        let (line_id, name) = line.split_at_checked(4)?;
        match line_id.cmp(id) {
            Ordering::Equal => return Some(name),
            Ordering::Less => lines = after,
            Ordering::Greater => lines = &lines[..start],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_of_the_database_is_found() {
        for vendor in pci_ids::Vendors::iter() {
            for device in vendor.devices() {
                let ids = [vendor.id(), device.id()].map(|id| format!("{id:04x}"));
                assert_eq!(look_up(&ids[0], &ids[1]), Some((vendor.name(), Some(device.name()))));
            }
        }
    }

    #[test]
    fn unknown_ids_have_no_name() {
        assert_eq!(look_up("10de", "fffe"), Some(("NVIDIA Corporation", None)));
        assert_eq!(look_up("0000", "0000"), None);
        assert_eq!(look_up("", ""), None);
    }
}
