//! The `kubectl-nfd` executable.

fn main() -> std::process::ExitCode {
    kubectl_nfd::main()
}
