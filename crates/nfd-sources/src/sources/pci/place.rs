//! What a device's real path in sysfs says about its place on the PCI bus.

use std::path::Path;

/// The root complex, as in `pci0000:40`. A domain behind Intel's VMD hangs off a real one.
pub(super) fn root(device: &Path) -> Option<&str> {
    let is_root = |name: &&str| name.strip_prefix("pci").is_some_and(|bus| is_hex(bus, &[':']));
    device.iter().filter_map(|name| name.to_str()).find(is_root)
}

/// The bridges above a PCI function from the top down, and then the function itself.
pub(super) fn chain(function: &Path) -> Vec<&Path> {
    let mut chain: Vec<_> = function.ancestors().take_while(|it| address(it).is_some()).collect();
    chain.reverse();
    chain
}

/// The PCI function that a device is, or is a part of, as virtio and auxiliary devices are.
/// What is further down, as on USB, is a device of its own.
pub(crate) fn function_of(device: &Path) -> Option<&Path> {
    device.ancestors().take(2).find(|path| address(path).is_some())
}

/// A function's address, as in `0000:41:00.0`.
pub(crate) fn address(function: &Path) -> Option<&str> {
    function.file_name()?.to_str().filter(|name| is_hex(name, &[':', ':', '.']))
}

/// Whether a name is hex numbers with just these separators between them. The first is a domain.
fn is_hex(name: &str, separators: &[char]) -> bool {
    let between = name.chars().filter(|c| !c.is_ascii_hexdigit());
    between.eq(separators.iter().copied()) && name.find(':') >= Some(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_gives_the_root_the_bridges_and_the_function() {
        for (path, expected_root, depth, function) in [
            ("pci0000:40/0000:40:01.0/0000:41:00.0", "pci0000:40", 2, "0000:41:00.0"),
            ("platform/1f00.pcie/pci0001:00/0001:00:00.0", "pci0001:00", 1, "0001:00:00.0"),
            (
                "pci0000:00/0000:00:0e.0/pci10000:e0/10000:e0:06.0/10000:e1:00.0",
                "pci0000:00",
                2,
                "10000:e1:00.0",
            ),
            ("pci0000:00/0000:00:03.0/virtio1", "pci0000:00", 0, "0000:00:03.0"),
            ("pci0000:00/0000:00:14.0/usb2/2-1/2-1:1.0", "pci0000:00", 0, ""),
            ("platform/pcie/2:0:0.1", "", 0, ""),
        ] {
            let path = Path::new("sys/devices").join(path);
            let found = function_of(&path).and_then(address).unwrap_or_default();
            assert_eq!(
                (root(&path).unwrap_or_default(), chain(&path).len(), found),
                (expected_root, depth, function),
            );
        }
    }
}
