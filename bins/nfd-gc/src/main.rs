//! The `nfd-gc` executable.

fn main() -> std::process::ExitCode {
    nfd_gc::main()
}
