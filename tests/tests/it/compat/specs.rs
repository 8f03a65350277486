//! Specs in files, and the example in the manual.

use std::fs;

use nfd_tests::repository;

use super::Desk;

pub fn manual() -> String {
    fs::read_to_string(repository().join("docs/image-compatibility.md")).unwrap()
}

pub fn example() -> String {
    manual().split("```yaml\n").nth(1).unwrap().split("```").next().unwrap().into()
}

#[test]
fn the_manual_shows_real_output_for_a_folder_and_for_its_snapshot() {
    let desk = Desk::new();
    desk.0.write("spec.yaml", example());
    desk.0.write("host/proc/sys/kernel/osrelease", "5.15.0-91-generic\n");
    desk.0.write("host/proc/modules", "vfio_pci 16384 0 - Live 0x0\n");
    // What the worker leaves unpublished is checked all the same.
    desk.0.write(
        "host/etc/kubernetes/node-feature-discovery/nfd-worker.conf",
        "core: {featureSources: [cpu]}",
    );
    for (slot, class, vendor) in [(0, "060000", "8086"), (1, "030200", "10de")] {
        for (name, value) in [
            ("class", class),
            ("vendor", vendor),
            ("device", "0001"),
            ("subsystem_vendor", "0000"),
            ("subsystem_device", "0000"),
        ] {
            desk.0.write(
                &format!("host/sys/bus/pci/devices/0000:00:0{slot}.0/{name}"),
                format!("0x{value}\n"),
            );
        }
    }
    let nfd = std::process::Command::new(nfd_tests::binary("nfd"));
    desk.run(nfd, "snapshot --host-root host --path host.tar.gz", "").ends(0, "");
    for root in ["host", "host.tar.gz"] {
        let ran = desk
            .compat(&format!("validate-node --spec spec.yaml --host-root {root}"), "")
            .ends(1, "Not compatible");
        assert!(manual().contains(&ran.stdout), "{}", ran.stdout);
    }
}

#[test]
fn bad_flags_end_with_2() {
    let desk = Desk::new();
    for (arguments, message) in [
        ("", "--image"),
        ("--spec absent.yaml", "cannot open absent.yaml"),
        ("--image Not_A/Name!", "the image must be named as"),
        ("--image 127.0.0.1:1/a --platform linux/", "is not a platform"),
        ("--image 127.0.0.1:1/a --registry-token-stdin", "expected a password or token"),
        ("--image 127.0.0.1:1/a --registry-password-stdin", "--registry-username"),
        (
            "--image 127.0.0.1:1/a --registry-username a --registry-password-stdin --registry-token-stdin",
            "cannot be used with",
        ),
    ] {
        desk.compat(&format!("validate-node --host-root host {arguments}"), "\n").ends(2, message);
    }
}
