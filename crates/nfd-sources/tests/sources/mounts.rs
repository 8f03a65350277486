//! An empty mount takes nothing away, and a host that lacks something is believed.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::BTreeSet;

use nfd_features::Features;
use nfd_sources::{Config, Error, Labels, Scanner, SourceName};

use crate::tree::{PPC64LE, S390X, Tree, discover, scan, show};

/// All sources of one worker.
struct Sources(Vec<Scanner>);

#[derive(Debug, Default, PartialEq)]
struct Answer {
    features: Features,
    labels: Labels,
    empty_mounts: BTreeSet<String>,
}

impl Sources {
    fn of(tree: &Tree) -> Self {
        let names = SourceName::all().filter(|name| *name != SourceName::Custom);
        Self(names.map(|name| tree.scanner(name)).collect())
    }

    /// As a worker starts: it reads the host first, and then learns what it had published.
    fn restarted(tree: &Tree, features: &Features, labels: &Labels) -> Self {
        let mut sources = Self::of(tree);
        sources.scan();
        sources.0.iter_mut().for_each(|scanner| _ = scanner.seed(features, labels));
        sources
    }

    fn scan(&mut self) -> Answer {
        let (mut answer, config) = (Answer::default(), Config::default());
        for scanner in &mut self.0 {
            for error in scanner.scan(&config).errors {
                let Error::EmptyMount { path } = error else { panic!("{error}") };
                answer.empty_mounts.insert(path.display().to_string());
            }
            answer.features.merge(scanner.features());
            answer.labels.extend(scanner.labels(&config));
        }
        answer
    }
}

#[test]
fn an_empty_mount_changes_nothing_not_even_after_a_restart() {
    const KERNEL: &str = "6.8.0-45-generic";
    let own_lib = format!("lib\nlib/modules/{KERNEL}/modules.builtin = kernel/fs/xfs/xfs.ko");
    let config_in = |place: &str| format!("boot\nboot/vmlinuz = kernel\n{place} = CONFIG_NO_HZ=y");
    // How the host differs from the server, and the line that empties a mount.
    for (host, emptying) in [
        ("", "sys"),
        (PPC64LE, "sys"),
        (S390X, "sys"),
        ("", "boot"),
        (&own_lib, "lib"),
        ("", "usr/lib"),
        (&config_in("usr/src/linux/.config"), "usr/src"),
        ("", "etc/os-release"),
        ("", "etc/os-release ="),
        ("", "proc/swaps"),
        ("", "proc/swaps ="),
    ] {
        let tree = Tree::server();
        tree.put(host);
        let mut running = Sources::of(&tree);
        let good = running.scan();
        assert_eq!(good.empty_mounts, [].into(), "{emptying}");

        let mount = emptying.trim_end_matches(" =");
        std::fs::rename(tree.path(mount), tree.path("aside")).unwrap();
        tree.put(emptying);
        let restarted = Sources::restarted(&tree, &good.features, &good.labels);
        let mut unpublished = Sources::restarted(&tree, &Features::default(), &good.labels);
        let mut workers = [running, restarted];
        for _ in 0..2 {
            for answer in workers.iter_mut().map(Sources::scan) {
                assert_eq!(answer.features, good.features, "{emptying}");
                assert_eq!(answer.labels, good.labels, "{emptying}");
                assert!(answer.empty_mounts.contains(&format!("/{mount}")), "{emptying}");
            }
            assert_eq!(unpublished.scan().labels, good.labels, "{emptying}");
        }

        tree.remove(mount);
        std::fs::rename(tree.path("aside"), tree.path(mount)).unwrap();
        for worker in workers.iter_mut().chain([&mut unpublished]) {
            assert_eq!(worker.scan(), good, "{emptying}");
        }

        tree.remove(mount);
        let turned_off = Sources::restarted(&tree, &good.features, &good.labels).scan();
        assert_ne!(turned_off.features, good.features, "{emptying}");
        assert_eq!(turned_off.empty_mounts, [].into(), "{emptying}");
    }
}

#[test]
fn an_empty_sysfs_invents_nothing_and_freezes_nothing_else() {
    let tree = Tree::server();
    tree.put("sys");
    let mut worker = Sources::of(&tree);
    let answer = worker.scan();
    assert_eq!(answer.empty_mounts, ["/sys".into()].into());
    for feature in ["kernel.kvm", "memory.hugepages", "usb.device"] {
        assert_eq!(show(&answer.features, feature), "-");
    }
    tree.put("proc/modules = nvidia");
    assert_eq!(show(&worker.scan().features, "kernel.loadedmodule"), "nvidia");
}

#[test]
fn modules_load_and_unload_while_the_built_in_ones_are_kept() {
    let tree = Tree::server();
    let mut kernel = tree.scanner(SourceName::Kernel);
    scan(&mut kernel);
    tree.put("lib\nproc/modules = kvm\\nnvidia");
    assert_eq!(scan(&mut kernel), 1);
    assert_eq!(show(kernel.features(), "kernel.enabledmodule"), "dm-mod dm_mod ext4 kvm nvidia");
}

#[test]
fn a_folder_that_a_host_has_empty_by_right_is_no_fault() {
    let tree = Tree::server();
    let (features, labels) = discover(&tree.host(), "node-1", &Config::default());

    tree.put("usr/src");
    let with_config = Sources::restarted(&tree, &features, &labels).scan();
    assert_eq!(with_config.empty_mounts, [].into());

    tree.put("boot\nlib\nproc/sys/kernel/osrelease = 6.12.1-talos");
    let never_had = Sources::of(&tree);
    let new_kernel = Sources::restarted(&tree, &features, &labels);
    for mut worker in [never_had, new_kernel] {
        for answer in [worker.scan(), worker.scan()] {
            assert_eq!(answer.empty_mounts, [].into());
            assert_eq!(show(&answer.features, "kernel.config"), "-");
            assert_eq!(show(&answer.features, "kernel.enabledmodule"), "-");
        }
    }
}
