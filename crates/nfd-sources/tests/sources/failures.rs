//! What fails to read keeps its last good answer; what is gone is gone.

use nfd_features::Features;
use nfd_sources::{Config, Labels, SourceName};
use nix::sys::stat::Mode;

use crate::tree::{FEATURES_D, GPU, Tree, discover, scan, show};

#[test]
fn a_failure_changes_nothing_not_even_after_a_restart_and_an_absence_does() {
    use SourceName::*;
    for (source, path) in [
        (Cpu, "sys/bus/cpu/devices"),
        (Cpu, "sys/devices/system/cpu/cpu1/topology/thread_siblings_list"),
        (Cpu, "sys/devices/system/cpu/intel_pstate/no_turbo"),
        (Cpu, "sys/module/kvm_amd/parameters/sev"),
        (Cpu, "sys/fs/cgroup/misc.capacity"),
        (Kernel, "proc/sys/kernel/osrelease"),
        (Kernel, "proc/modules"),
        (Kernel, "boot/config-6.8.0-45-generic"),
        (Kernel, "sys/fs/selinux/enforce"),
        (Local, FEATURES_D),
        (Local, &format!("{FEATURES_D}/gpu")),
        (Memory, "proc/swaps"),
        (Memory, "sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages"),
        (Memory, "sys/bus/nd/devices/dax0.0/devtype"),
        (Network, "sys/class/net"),
        (Network, "sys/class/net/eth0/device"),
        (Pci, "sys/bus/pci/devices"),
        (Pci, GPU),
        (Pci, &format!("{GPU}/sriov_totalvfs")),
        (Storage, "sys/block/nvme0n1/queue"),
        (System, "usr/lib/os-release"),
        (System, "sys/devices/virtual/dmi/id/sys_vendor"),
        (Usb, "sys/bus/usb/devices"),
        (Usb, "sys/bus/usb/devices/1-1/idVendor"),
    ] {
        let tree = Tree::server();
        let mut running = tree.scanner(source);
        scan(&mut running);
        let good = running.features().clone();

        tree.put(&format!("{path} !"));
        let [mut seeded_first, mut seeded_later] = [source; 2].map(|source| tree.scanner(source));
        scan(&mut seeded_later);
        assert!(
            seeded_first.seed(&good, &Labels::new()) && seeded_later.seed(&good, &Labels::new())
        );
        let mut scanners = [running, seeded_first, seeded_later];
        for scanner in &mut scanners {
            for _ in 0..2 {
                assert_ne!(scan(scanner), 0, "{path}");
                assert_eq!(scanner.features(), &good, "{path}");
            }
        }

        tree.remove(path);
        for scanner in &mut scanners {
            assert_eq!(scan(scanner), 0, "{path}");
            assert_ne!(scanner.features(), &good, "{path}");
            assert!(!scanner.seed(&good, &Labels::new()), "{path}");
        }
    }
}

#[test]
fn a_lasting_failure_freezes_nothing_else() {
    let tree = Tree::server();
    let mut scanner = tree.scanner(SourceName::Network);
    scan(&mut scanner);
    tree.put("sys/class/net/veth1/speed !\nsys/class/net/veth1/mtu = 1400");
    assert_eq!(scan(&mut scanner), 1);
    assert_eq!(
        show(scanner.features(), "network.virtual"),
        "mtu=1400 name=veth1 operstate=up speed=10000"
    );
}

#[test]
fn a_usb_device_that_was_never_read_whole_gives_what_it_can() {
    let tree = Tree::server();
    tree.put("sys/bus/usb/devices/1-1/serial !");
    let mut scanner = tree.scanner(SourceName::Usb);
    assert_ne!(scan(&mut scanner), 0);
    assert_eq!(
        show(scanner.features(), "usb.device"),
        "class=0e device=0825 vendor=046d; class=01 device=0825 vendor=046d"
    );
}

#[test]
fn a_feature_that_was_not_published_keeps_its_labels_over_a_restart() {
    let (tree, config) = (Tree::server(), Config::default());
    let (_, published) = discover(&tree.host(), "", &config);
    tree.put("boot/config-6.8.0-45-generic !\nsys/fs/selinux/enforce = 0");
    let mut scanner = tree.scanner(SourceName::Kernel);
    scanner.seed(&Features::default(), &published);
    scan(&mut scanner);
    let has = |name| {
        scanner.labels(&config).contains_key(&format!("feature.node.kubernetes.io/kernel-{name}"))
    };
    assert!(has("config.NO_HZ") && !has("selinux.enabled"));
}

#[test]
fn inherited_names_go_once_a_readable_file_has_owned_them() {
    let tree = Tree::new(&format!("{FEATURES_D}/a = a\n{FEATURES_D}/b = b"));
    let (published, labels) = discover(&tree.host(), "", &Config::default());
    tree.put(&format!("{FEATURES_D}/a !"));
    let mut scanner = tree.scanner(SourceName::Local);
    scanner.seed(&published, &labels);
    scan(&mut scanner);
    tree.remove(&format!("{FEATURES_D}/b"));
    scan(&mut scanner);
    assert_eq!(show(scanner.features(), "local.label"), "a=true");
}

#[test]
fn odd_feature_files_spare_the_others() {
    let tree = Tree::new(&format!(
        "{FEATURES_D}/dangling -> nowhere\n{FEATURES_D}/typo = # +nolabel\\ngood"
    ));
    let folder = tree.path(FEATURES_D);
    nix::unistd::mkfifo(&folder.join("pipe"), Mode::S_IRWXU).unwrap();
    std::fs::write(folder.join("binary"), b"bytes=\xff").unwrap();
    std::fs::write(folder.join("powershell"), b"\xff\xfew\0=\x001\0\r\0\n\0").unwrap();
    std::fs::write(folder.join("full"), "full".to_owned() + &" ".repeat(65532)).unwrap();
    std::fs::write(folder.join("huge"), "huge".to_owned() + &" ".repeat(65533)).unwrap();

    let mut scanner = tree.scanner(SourceName::Local);
    let report = scanner.scan(&Config::default());
    assert_eq!(show(scanner.features(), "local.label"), "bytes=\u{fffd} full=true good=true w=1");
    let [error] = &report.errors[..] else { panic!("{report:?}") };
    assert_eq!(
        error.to_string(),
        format!("/{FEATURES_D}/huge is larger than the limit of 65536 bytes")
    );
    assert!(report.warnings[0].to_string().starts_with(&format!("/{FEATURES_D}/typo: line 1: ")));
}

#[test]
fn a_fifo_in_place_of_any_file_blocks_no_source() {
    let tree = Tree::server();
    let files =
        include_str!("server.txt").lines().filter_map(|line| Some(line.split_once(" = ")?.0));
    for path in files.filter(|path| !path.starts_with('#')).rev() {
        tree.remove(path);
        nix::unistd::mkfifo(&tree.path(path), Mode::S_IRWXU).unwrap();
    }
    for source in SourceName::all().filter(|source| *source != SourceName::Custom) {
        let mut scanner = tree.scanner(source);
        scan(&mut scanner);
        assert!(!scanner.features().is_empty(), "{source}");
    }
}

#[test]
fn a_broken_processor_recording_is_named_and_spares_the_topology() {
    let tree = Tree::server();
    tree.put("cpuid.txt = CPU:\\nnonsense");
    let mut scanner = tree.scanner(SourceName::Cpu);
    let errors = scanner.scan(&Config::default()).errors;
    assert!(errors[0].to_string().starts_with("/cpuid.txt: line 2: expected"), "{errors:?}");
    assert_eq!(scanner.features().names(), ["cpu.topology"]);
}
