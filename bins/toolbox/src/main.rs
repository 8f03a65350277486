//! Four programs in one executable, chosen by the name that it is called by.
//!
//! They share most of their code, so this saves the image a third of its size. Master and worker
//! stay apart, because a larger file costs resident memory.

use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    match called.file_name().and_then(|name| name.to_str()) {
        Some("kubectl-nfd") => kubectl_nfd::main(),
        Some("nfd") => nfd::main(),
        Some("nfd-gc") => nfd_gc::main(),
        Some("nfd-topology-updater") => nfd_topology_updater::main(),
        _ => {
            eprintln!("call this by a link named kubectl-nfd, nfd, nfd-gc or nfd-topology-updater");
            ExitCode::from(2)
        }
    }
}
