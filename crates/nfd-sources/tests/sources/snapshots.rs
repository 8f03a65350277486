//! A snapshot stands in for its host.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::io::Read;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use nfd_sources::{Config, Error, Host, Scanner, Snapshot, SourceName};

use crate::tree::{S390X, Tree, discover, scan, show};

fn take(host: &Host, serials: bool) -> Vec<u8> {
    let snapshot = Snapshot::of(host).with_serials(serials);
    discover(snapshot.host(), "node-1", &Config::default());
    let mut archive = Vec::new();
    snapshot.write(&mut archive).unwrap();
    archive
}

fn open(archive: &[u8]) -> Result<Host, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, archive).unwrap();
    Host::open(&file)
}

fn archive_of(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, content) in files {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
fn packed_or_unpacked_it_gives_what_the_host_gives() {
    for (tree, processor) in [(Tree::server(), ""), (Tree::server(), S390X), (Tree::trainer(), "")]
    {
        tree.put(processor);
        let expected = discover(&tree.host(), "node-1", &Config::default());
        let archive = take(&tree.host(), true);
        let unpacked = Tree::new("");
        tar::Archive::new(GzDecoder::new(&archive[..])).unpack(unpacked.path("")).unwrap();

        for host in [open(&archive).unwrap(), unpacked.host()] {
            assert_eq!(discover(&host, "", &Config::default()), expected);
            assert_eq!(take(&host, true), archive);
        }
    }
}

#[test]
fn one_of_this_machine_gives_what_the_machine_gave() {
    let snapshot = Snapshot::of(&Host::detect().unwrap()).with_serials(true);
    let scan_all = |host: &Host| -> Vec<_> {
        let scanners = SourceName::all().filter_map(|name| Scanner::new(name, host, ""));
        let features = |mut scanner: Scanner| {
            scan(&mut scanner);
            scanner.features().clone()
        };
        scanners.map(features).collect()
    };
    let live = scan_all(snapshot.host());
    let mut archive = Vec::new();
    snapshot.write(&mut archive).unwrap();
    assert_eq!(scan_all(&open(&archive).unwrap()), live);
    assert!(live[0].flags.contains_key("cpu.cpuid"));
}

#[test]
fn serial_numbers_and_secrets_stay_on_the_machine() {
    let tree = Tree::server();
    tree.put(S390X);
    let archive = take(&tree.host(), false);
    let mut text = String::new();
    GzDecoder::new(&archive[..]).read_to_string(&mut text).unwrap();
    assert!(text.contains("intel_iommu=on") && !text.contains("SECRET"));

    let (features, _) = discover(&open(&archive).unwrap(), "", &Config::default());
    assert!(show(&features, "usb.device").starts_with("class=0e device=0825 vendor=046d;"));
}

#[test]
fn it_holds_no_serial_of_a_disk_no_guid_and_no_current_link_speed() {
    let mut text = String::new();
    GzDecoder::new(&take(&Tree::trainer().host(), false)[..]).read_to_string(&mut text).unwrap();
    assert!(text.contains("Acme 4000") && !text.contains("SECRET"));
}

#[test]
fn one_without_real_paths_gives_no_fact_that_needs_them() {
    let card = |file| format!("sys/bus/pci/devices/0000:3b:00.2/{file}");
    let ids = ["class", "vendor", "device", "subsystem_vendor", "subsystem_device"].map(card);
    let mut files = vec![
        ("nfd-snapshot-version", "1"),
        ("sys/class/net/eth0/device/sriov_numvfs", "0"),
        ("sys/block/sda/queue/rotational", "1"),
    ];
    files.extend(ids.iter().map(|path| (path.as_str(), "0xfff0")));
    let (features, _) = discover(&open(&archive_of(&files)).unwrap(), "", &Config::default());
    assert_eq!(
        ["pci.device", "network.device", "storage.block"].map(|name| show(&features, name)),
        [
            "address=0000:3b:00.2 class=fff0 device=fff0 subsystem_device=fff0 subsystem_vendor=fff0 vendor=fff0",
            "name=eth0 sriov_numvfs=0",
            "name=sda rotational=1 virtual=false",
        ]
    );
}

#[test]
fn what_is_no_snapshot_is_refused_with_the_reason() {
    let whole = take(&Tree::server().host(), false);
    for (archive, reason) in [
        (b"text".to_vec(), "neither a folder nor a whole snapshot"),
        (whole[..whole.len() - 4].to_vec(), "neither a folder nor a whole snapshot"),
        (archive_of(&[("etc/os-release", "")]), "it has no nfd-snapshot-version"),
        (
            archive_of(&[("./nfd-snapshot-version", "2\n")]),
            "format version 2, and this program reads version 1",
        ),
        (archive_of(&[("nfd-snapshot-version", "1"), ("../x", "")]), "../x points outside it"),
    ] {
        let error = open(&archive).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
