//! Later scans save work, and still see what changes.

use std::fs;

use nfd_sources::{Scanner, SourceName};

use crate::tree::{FEATURES_D, GPU, Tree, scan, show};

/// A host with three turns' worth of PCI devices, the GPU last, and a scanner that knows them.
fn many_devices() -> (Tree, Scanner) {
    let tree = Tree::server();
    for slot in 0..47 {
        for file in ["class", "vendor", "device", "subsystem_vendor", "subsystem_device"] {
            tree.put(&format!("sys/bus/pci/devices/0000:00:{slot:02x}.0/{file} = 0x0001"));
        }
    }
    let mut scanner = tree.scanner(SourceName::Pci);
    scan(&mut scanner);
    (tree, scanner)
}

fn last_device<'a>(scanner: &'a Scanner, attribute: &str) -> Option<&'a str> {
    scanner.features().instances["pci.device"].iter().last()?.get(attribute)
}

#[test]
fn what_changes_on_a_pci_device_shows_in_the_next_scan() {
    for (change, attribute, expected) in [
        ("driver -> ../vfio-pci", "driver", Some("vfio-pci")),
        ("driver =", "driver", None),
        ("iommu_group/type = identity", "iommu_group/type", Some("identity")),
        ("sriov_totalvfs = 4", "sriov_totalvfs", Some("4")),
    ] {
        let (tree, mut scanner) = many_devices();
        tree.put(&format!("{GPU}/{change}"));
        scan(&mut scanner);
        assert_eq!(last_device(&scanner, attribute), expected, "{change}");
    }
}

#[test]
fn pci_ids_are_read_again_for_a_new_entry_and_else_in_turn() {
    let (tree, mut scanner) = many_devices();
    tree.put(&format!("{GPU}/device = 0x20b0"));
    scan(&mut scanner);
    assert_eq!(last_device(&scanner, "device"), Some("1eb8"));
    scan(&mut scanner);
    assert_eq!(last_device(&scanner, "device"), Some("20b0"));

    tree.put(&format!("{GPU}/device = 0x2330\nsys/bus/pci/devices/new -> /{GPU}"));
    let [new, entry] =
        ["new", "0000:3b:00.0"].map(|name| tree.path("sys/bus/pci/devices").join(name));
    fs::rename(new, &entry).unwrap();
    scan(&mut scanner);
    assert_eq!(last_device(&scanner, "device"), Some("2330"));

    fs::remove_file(entry).unwrap();
    scan(&mut scanner);
    assert_eq!(scanner.features().instances["pci.device"].len(), 47);
}

#[test]
fn cpus_are_counted_again_when_one_comes_online_and_else_now_and_then() {
    const CPU: &str = "sys/devices/system/cpu";
    let tree = Tree::server();
    tree.put(&format!("{CPU}/online = 0-1"));
    let mut scanner = tree.scanner(SourceName::Cpu);
    let mut sockets = || {
        scan(&mut scanner);
        scanner.features().attributes["cpu.topology"].get("socket_count").unwrap().to_owned()
    };
    assert_eq!(sockets(), "1");
    tree.put(&format!(
        "{CPU}/online = 0-2\n{CPU}/cpu2/topology/thread_siblings_list = 2\n\
         {CPU}/cpu2/topology/physical_package_id = 1"
    ));
    assert_eq!(sockets(), "2");
    tree.put(&format!("{CPU}/cpu2/topology/physical_package_id = 0"));
    assert_eq!((0..10).map(|_| sockets()).collect::<String>(), "2222222221");
}

#[test]
fn a_kernel_config_is_parsed_again_only_when_it_changes() {
    let tree = Tree::server();
    let mut scanner = tree.scanner(SourceName::Kernel);
    let mut parse = || {
        scan(&mut scanner);
        scanner.features().attributes["kernel.config"].clone()
    };
    let (first, second) = (parse(), parse());
    assert!(std::ptr::eq(first.get("HZ").unwrap(), second.get("HZ").unwrap()), "one buffer");

    fs::write(tree.path("boot/config-6.8.0-45-generic"), "CONFIG_HZ=1000").unwrap();
    assert_eq!(parse().get("HZ"), Some("1000"));
    tree.put("usr/src/linux/.config = CONFIG_HZ=100");
    assert_eq!(parse().get("HZ"), Some("100"));
}

#[test]
fn a_file_that_is_being_written_keeps_its_content_and_holds_up_no_other() {
    let tree = Tree::new(&format!("{FEATURES_D}/a = a=1\n{FEATURES_D}/b = b=1"));
    let mut scanner = tree.scanner(SourceName::Local);
    scan(&mut scanner);
    tree.put(&format!("{FEATURES_D}/a = a=2\n{FEATURES_D}/b = b=2\n{FEATURES_D}/c = c=2"));
    scanner.set_unfinished(["a".into(), "c".into()].into());
    assert_eq!(scan(&mut scanner), 0);
    assert_eq!(show(scanner.features(), "local.label"), "a=1 b=2");
    scanner.set_unfinished([].into());
    scan(&mut scanner);
    assert_eq!(show(scanner.features(), "local.label"), "a=2 b=2 c=2");
}

#[test]
fn a_real_path_follows_a_swapped_link_and_stays_under_the_root() {
    let tree =
        Tree::new("v1/conf = 1\nv2/conf = 2\ndata -> v1\nconf -> data/conf\nabs -> /v1/conf");
    let paths = ["/conf", "/abs"].map(|path| tree.host().real_path(path).unwrap());
    tree.put("data -> v2");
    assert_eq!(paths.map(|path| std::fs::read_to_string(path).unwrap()), ["2\n", "1\n"]);
}
