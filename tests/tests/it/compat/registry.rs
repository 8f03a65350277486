//! Specs in a real registry, written and read by us and by `oras`.

use std::fs;

use super::servers::{Registry, digest};
use super::{ARTIFACT_TYPE, Desk, spec};

fn attach_with_oras(desk: &Desk, image: &str, artifact_type: &str, spec: &str, year: u16) {
    desk.0.write("theirs.yaml", spec);
    let created = format!("org.opencontainers.image.created={year}-01-01T00:00:00Z");
    desk.oras(&format!(
        "attach --plain-http --artifact-type {artifact_type} -a {created} {image} theirs.yaml"
    ));
}

#[test]
fn we_read_what_oras_attaches_and_it_reads_ours() {
    let desk = Desk::new();
    let registry = Registry::start(&desk, &[]);
    let image = registry.push(&desk, "amd64", "--plain-http");
    desk.validate(&image, "").ends(2, "Copying an image without its referrers drops the spec");
    desk.validate(&format!("{image}-typo"), "").ends(2, "does not exist");

    attach_with_oras(&desk, &image, ARTIFACT_TYPE, &spec("newest", "debian"), 2024);
    attach_with_oras(&desk, &image, ARTIFACT_TYPE, &spec("older", "debian"), 2023);
    attach_with_oras(&desk, &image, "application/vnd.example.signature", "not a spec", 2025);
    desk.validate(&image, "").ends(0, "Compatible, by set 1 (newest)");
    desk.validate(&image, "--tags other,older").ends(2, r#"the spec's tags are ["newest"]"#);

    let ours = spec("ours", "fedora");
    let attached = desk.attach(&image, &ours, "").ends(0, "Attached sha256:").stdout;
    let report = desk.validate(&image, "--output-json=true --tags ours").ends(1, "").json();
    assert_eq!(report[0]["rules"][0]["matchedExpressions"][0]["actual"], "debian");

    let artifact = attached.split(' ').nth(1).unwrap();
    let listed = desk.oras(&format!("discover --plain-http --format json {image}")).stdout;
    assert!(listed.contains(artifact) && listed.contains("vnd.example.signature"), "{listed}");
    desk.oras(&format!("pull --plain-http --output pulled {}/app@{artifact}", registry.address));
    assert_eq!(fs::read_to_string(desk.0.path().join("pulled/compatibility.yaml")).unwrap(), ours);

    let copy = format!("{}/copy:1", registry.address);
    desk.oras(&format!("cp --recursive --from-plain-http --to-plain-http {image} {copy}"));
    desk.validate(&copy, "").ends(1, "set 1 (ours)");
}

#[test]
fn a_spec_is_found_on_an_index_or_on_one_build() {
    let desk = Desk::new();
    let registry = Registry::start(&desk, &[]);
    let here = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let image = registry.push_index(&desk, &["riscv64", "mips", here]);

    desk.attach(&image, &spec("riscv", "debian"), "--platform linux/riscv64").ends(0, "");
    desk.validate(&image, "").ends(2, "has no compatibility spec");
    desk.attach(&format!("{}/app:{here}", registry.address), &spec("here", "debian"), "")
        .ends(0, "");
    desk.validate(&image, "").ends(0, "(here)");

    desk.attach(&image, &spec("whole", "debian"), "").ends(0, "");
    for (flags, tag) in [
        ("", "(whole)"),
        ("--platform linux/riscv64", "(riscv)"),
        ("--platform linux/mips", "(whole)"),
    ] {
        desk.validate(&image, flags).ends(0, tag);
    }
    desk.validate(&image, "--platform linux/s390x")
        .ends(2, "no build for linux/s390x, only for linux/riscv64, linux/mips");
    desk.validate(&format!("{}/app:mips", registry.address), "--platform linux/s390x")
        .ends(2, "only for linux/mips");
}

#[test]
fn bad_specs_get_their_own_messages() {
    let desk = Desk::new();
    let registry = Registry::start(&desk, &[]);
    let image = registry.push(&desk, "amd64", "--plain-http");

    attach_with_oras(&desk, &image, ARTIFACT_TYPE, "version: v9", 2021);
    desk.validate(&image, "").ends(2, r#"unknown spec version "v9""#);

    attach_with_oras(&desk, &image, ARTIFACT_TYPE, &"#".repeat(2 << 20), 2022);
    desk.validate(&image, "").ends(2, "the spec is larger than the limit of 1024 KiB");

    let honest = spec("honest", "fedora");
    attach_with_oras(&desk, &image, ARTIFACT_TYPE, &honest, 2023);
    let hex = &digest(&honest)["sha256:".len()..];
    desk.0.write(
        &format!("storage/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]),
        spec("forged", "debian"),
    );
    desk.validate(&image, "").ends(2, "the spec has the wrong digest");

    let misspelled = honest.replace("matchFeatures", "matchFeature");
    desk.attach(&image, &misspelled, "").ends(1, "spec.yaml:6:");
    desk.validate(&image, "").ends(2, "the spec has the wrong digest");

    let doubtful = honest.replace("osrelease", "osrelase");
    let warning = desk.attach(&image, &doubtful, "").ends(0, "Attached").stderr;
    assert!(
        warning.contains("spec.yaml:7:") && warning.contains("`system.osrelease`"),
        "{warning}"
    );
}
