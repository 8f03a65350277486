//! Has a release worker linked so that less of it is resident.
//!
//! Most of a worker's memory is its own program, which the kernel maps in large pieces around each
//! page that is used. No option here changes behaviour, and each is left out where it does not work.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Code that a worker runs only for gRPC, regexps, templates, snapshots, help or a backtrace.
const FOR_OPTIONS: &str = "aho_corasick clap_builder::output data_encoding h2 nfd_grpc nfd_template \
    num_bigint prost regex regex_automata regex_syntax sha1 sha2 tar tonic \
    std::backtrace_rs gimli::read rustc_demangle::v0";
/// Code that it runs only to read a kubeconfig, which a pod does not have.
const FOR_KUBECONFIGS: &str = "annotate_snippets jsonpath_rust pest serde_saphyr";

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

/// The kernel maps nothing beyond the segment that is touched. Set between the constants and the two
/// unwind tables, each group of rarely run code gets a segment of its own, and so do those tables.
fn layout() -> String {
    let group = |modules: &str, name, table| {
        let sections: String = modules.split_whitespace().map(sections_of).collect();
        format!("SECTIONS {{ .text.{name} : {{ *({sections}) }} }} INSERT BEFORE {table};\n")
    };
    group(FOR_OPTIONS, "options", ".eh_frame_hdr")
        + &group(FOR_KUBECONFIGS, "kubeconfigs", ".eh_frame")
}

/// Patterns for a module's functions and its types' trait methods. The standard library's symbols
/// are mangled in the newer scheme.
fn sections_of(module: &str) -> String {
    let path: String = module.split("::").map(|name| format!("{}{name}", name.len())).collect();
    let newer = if module.contains("::") { format!(" .text.*_R*{path}*") } else { String::new() };
    format!(" .text.*_ZN{path}* .text.*_ZN*_$LT${}..*{newer}", module.replace("::", ".."))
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
