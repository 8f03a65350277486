//! The `nfd-topology-updater` executable.

fn main() -> std::process::ExitCode {
    nfd_topology_updater::main()
}
