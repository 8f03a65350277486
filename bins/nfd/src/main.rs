//! The `nfd` executable.

fn main() -> std::process::ExitCode {
    nfd::main()
}
