//! Runs the binary on files.

mod commands;
mod compare;
mod docs;
mod verify;

use std::fs;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A folder of files to run the binary in.
struct Desk(TempDir);

struct Run {
    code: i32,
    out: String,
    err: String,
}

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().expect("a temporary folder"))
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("folders");
        fs::write(path, text).expect("a file");
        self
    }

    /// Arguments are split at spaces, and `< FILE` at the end is standard input.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-nfd"));
        let (args, stdin) = line.split_once(" < ").map_or((line, Stdio::null()), |(args, name)| {
            (args, fs::File::open(self.0.path().join(name)).expect("the input").into())
        });
        command.args(args.split(' ')).stdin(stdin).current_dir(&self.0);
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        command
    }

    fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the binary starts");
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).expect("text"));
        Self { code: output.status.code().expect("an exit code"), out, err }
    }

    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }
}

/// A NodeFeatureRule with these rules.
fn object(name: &str, rules: &str) -> String {
    let head = "apiVersion: nfd.k8s-sigs.io/v1alpha1\nkind: NodeFeatureRule";
    format!(
        "{head}\nmetadata: {{name: {name}}}\nspec:\n  rules:\n    {}\n",
        rules.replace('\n', "\n    ")
    )
}
