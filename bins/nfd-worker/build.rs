//! Has a release worker linked so that less of it is resident.
//!
//! Most of a worker's memory is its own program, which the kernel maps in large pieces around each
//! page that is used. No option here changes behaviour, and each is left out where it does not work.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Crates that a worker runs only for gRPC, regexps, templates, snapshots or odd kubeconfigs.
const RARELY_RUN: &str = "aho_corasick data_encoding h2 jiff jsonpath_rust nfd_grpc nfd_template \
    num_bigint pest prost regex regex_automata regex_syntax sha1 sha2 tar tonic";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("PROFILE")? != "release" || env::var("HOST")? != env::var("TARGET")? {
        return Ok(());
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let script = out.join("layout.ld");
    fs::write(&script, layout())?;
    fs::write(out.join("probe.rs"), "fn main() {}")?;
    for option in [
        // The loader reads the whole table of relocations. Packing it takes glibc 2.36.
        "-Wl,-z,pack-relative-relocs".to_owned(),
        // Identical functions are kept once.
        "-Wl,--icf=all".to_owned(),
        format!("-T{}", script.display()),
    ] {
        if works(&option, &out) {
            println!("cargo::rustc-link-arg-bins={option}");
        }
    }
    Ok(())
}

/// The kernel maps nothing beyond the segment that is touched. Between the constants and the unwind
/// tables, rarely run code gets a segment of its own, and so do those tables.
fn layout() -> String {
    let mut sections = String::from(".text.*_RN*12backtrace_rs*");
    for name in RARELY_RUN.split_whitespace() {
        sections += &format!(" .text.*_ZN{}{name}* .text.*_ZN*_$LT${name}..*", name.len());
    }
    format!("SECTIONS {{ .text.rare : {{ *({sections}) }} }} INSERT BEFORE .eh_frame_hdr;")
}

/// Whether an empty program links with this option, and then runs.
fn works(option: &str, folder: &Path) -> bool {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.current_dir(folder).args(["probe.rs", "-C", &format!("link-arg={option}")]);
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    rustc.args(flags.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|run| run.status.success());
    succeeds(&mut rustc) && succeeds(&mut Command::new(folder.join("probe")))
}
