//! One run of all sources on a two-socket server: at start, and when nothing has changed.
#![allow(
    missing_docs,
    clippy::unwrap_used,
    reason = "a benchmark is no API, and fails by panicking"
)]

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../tests/sources/tree.rs"]
mod tree;

use criterion::{Criterion, criterion_group, criterion_main};
use nfd_sources::{Config, Host, Scanner, SourceName};

use self::tree::Tree;

const CPUS: usize = 96;
const KERNEL_OPTIONS: usize = 6500;
const PCI_DEVICES: usize = 355;

fn server() -> Tree {
    let tree = Tree::server();
    for number in 0..PCI_DEVICES {
        let address = format!("0000:{:02x}:{:02x}.0", number / 32, number % 32);
        let device = format!("devices/pci0000:00/{address}");
        tree.put(&format!("sys/bus/pci/devices/{address} -> ../../../{device}"));
        for file in ["class", "vendor", "device", "subsystem_vendor", "subsystem_device"] {
            tree.put(&format!("sys/{device}/{file} = 0x8086"));
        }
        tree.put(&format!(
            "sys/{device}/iommu_group/type = DMA\nsys/{device}/driver -> ../pcieport"
        ));
    }
    tree.put(&format!("sys/devices/system/cpu/online = 0-{}", CPUS - 1));
    for cpu in 0..CPUS {
        let (folder, core) = (format!("devices/system/cpu/cpu{cpu}"), cpu / 2);
        tree.put(&format!(
            "sys/bus/cpu/devices/cpu{cpu} -> ../../../{folder}\n\
             sys/{folder}/topology/thread_siblings_list = {}-{}\n\
             sys/{folder}/topology/physical_package_id = {}",
            core * 2,
            core * 2 + 1,
            core % 2
        ));
    }
    let options: String =
        (0..KERNEL_OPTIONS).map(|number| format!("CONFIG_OPTION_{number}=m\\n")).collect();
    tree.put(&format!("boot/config-6.8.0-45-generic = {options}"));
    tree
}

fn scanners(host: &Host) -> Vec<Scanner> {
    SourceName::all().filter_map(|name| Scanner::new(name, host, "node-1")).collect()
}

fn run(scanners: &mut [Scanner], config: &Config) -> usize {
    let labels = |scanner: &mut Scanner| {
        assert!(scanner.scan(config).errors.is_empty());
        scanner.labels(config).len()
    };
    scanners.iter_mut().map(labels).sum()
}

fn discovery(criterion: &mut Criterion) {
    let (tree, config) = (server(), Config::default());
    let host = tree.host();
    criterion.bench_function("discovery/first", |bencher| {
        bencher.iter(|| run(&mut scanners(&host), &config))
    });
    let mut warm = scanners(&host);
    criterion.bench_function("discovery/idle", |bencher| bencher.iter(|| run(&mut warm, &config)));
}

criterion_group!(benches, discovery);
criterion_main!(benches);
