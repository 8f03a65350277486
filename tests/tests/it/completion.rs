//! `kubectl nfd <TAB>`, as a shell asks the real kubectl for it.

use std::os::unix::fs::symlink;
use std::process::Command;

use nfd_tests::tools::KUBECTL;
use nfd_tests::{Scratch, binary, output};

#[test]
fn kubectl_completes_commands_flags_values_and_files() {
    let (programs, folder) = (Scratch::new().unwrap(), Scratch::new().unwrap());
    for name in ["kubectl-nfd", "kubectl_complete-nfd"] {
        symlink(binary("kubectl-nfd"), programs.path().join(name)).unwrap();
    }
    for file in ["rules/gpu.yaml", "rules/g\n:1"] {
        folder.write(file, "");
    }
    for (line, expected) in [
        ("v", "validate verify :4"),
        ("validate --str", "--strict :4"),
        ("diff -o j", "json :4"),
        ("diff --output=y", "yaml :4"),
        ("diff -f ru", "rules/ :6"),
        ("diff -f rules/g", "rules/gpu.yaml :4"),
        ("completion z", "zsh :4"),
        ("nonsense", ":4"),
    ] {
        let mut kubectl = Command::new(KUBECTL.path().unwrap());
        kubectl.env_clear().env("PATH", programs.path()).current_dir(folder.path());
        let answer = output(kubectl.args(["__complete", "nfd"]).args(line.split(' '))).unwrap();
        let candidates: Vec<_> =
            answer.lines().filter_map(|line| line.split('\t').next()).collect();
        assert_eq!(candidates.join(" "), expected, "{line}");
    }
}
