//! The Rust code of these services is committed, so that a build needs no generator.

use std::error::Error;
use std::fs;
use std::path::Path;

/// Each definition, whether we serve it, and where its code goes.
const SERVICES: [(&str, bool, &str); 2] = [
    ("labeler.proto", true, "crates/nfd-grpc/src/generated/labeler.rs"),
    ("podresources.proto", false, "crates/nfd-topology/src/generated/pod_resources.rs"),
];

#[test]
fn the_generated_services_are_fresh() -> Result<(), Box<dyn Error>> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (proto, is_served, output) in SERVICES {
        let folder = tempfile::tempdir()?;
        tonic_prost_build::configure()
            .build_server(is_served)
            .build_transport(false)
            .btree_map(".labeler")
            .emit_rerun_if_changed(false)
            .out_dir(&folder)
            .compile_fds(protox::compile([proto], [here])?)?;
        let fresh =
            fs::read(fs::read_dir(&folder)?.next().ok_or("no code was generated")??.path())?;
        let committed = here.join("..").join(output);
        if std::env::var_os("UPDATE_GENERATED").is_some() {
            fs::write(&committed, &fresh)?;
        }
        assert!(fs::read(committed)? == fresh, "{output} is stale; run `cargo xtask codegen`");
    }
    Ok(())
}
