//! `nfd compat`, with a real registry, with servers that misbehave, and with a cluster.

mod logins;
mod misbehaving;
mod nodes;
mod registry;
mod servers;
mod specs;

use std::fs::File;
use std::process::Command;

use nfd_tests::{Scratch, binary, tools::ORAS};
use serde_json::Value;

const ARTIFACT_TYPE: &str = "application/vnd.nfd.image-compatibility.v1alpha1";
const PASSWORD: &str = "open-sesame";

/// A spec whose one set has a tag and asks for a Linux distribution.
fn spec(tag: &str, distribution: &str) -> String {
    format!(
        "version: v1alpha1
compatibilities:
- tag: {tag}
  rules:
  - name: distribution
    matchFeatures:
    - feature: system.osrelease
      matchExpressions:
        ID: {{op: In, value: [{distribution}]}}
"
    )
}

/// A user's home and working folder, with a Debian machine under `host`.
struct Desk(Scratch);

impl Desk {
    fn new() -> Self {
        let files = Scratch::new().unwrap();
        files.write("host/etc/os-release", "ID=debian\n");
        Self(files)
    }

    fn run(&self, mut command: Command, arguments: &str, input: &str) -> Ran {
        let home = self.0.path();
        command.args(arguments.split_whitespace()).current_dir(home).env_clear().env("HOME", home);
        command.env("PATH", format!("{}/bin:/usr/bin:/bin", home.display()));
        let authority = home.join("authority.pem");
        command.envs(authority.exists().then_some(("SSL_CERT_FILE", authority)));
        let done =
            command.stdin(File::open(self.0.write("input", input)).unwrap()).output().unwrap();
        let [stdout, stderr] =
            [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: done.status.code(), stdout, stderr }
    }

    /// Runs `nfd compat`, and sees to it that no output holds a password or a control character.
    fn compat(&self, arguments: &str, input: &str) -> Ran {
        let ran = self.run(Command::new(binary("nfd")), &format!("compat {arguments}"), input);
        for text in [&ran.stdout, &ran.stderr] {
            assert!(
                !text.contains(PASSWORD) && !text.contains(|c: char| c.is_control() && c != '\n'),
                "{ran:?}"
            );
        }
        ran
    }

    /// Checks the desk's machine against an image that is served over HTTP.
    fn validate(&self, image: &str, flags: &str) -> Ran {
        self.compat(
            &format!("validate-node --host-root host --plain-http --image {image} {flags}"),
            PASSWORD,
        )
    }

    fn attach(&self, image: &str, spec: &str, flags: &str) -> Ran {
        self.0.write("spec.yaml", spec);
        self.compat(
            &format!("attach --spec spec.yaml --plain-http --image {image} {flags}"),
            PASSWORD,
        )
    }

    #[track_caller]
    fn oras(&self, arguments: &str) -> Ran {
        self.run(Command::new(ORAS.path().unwrap()), arguments, PASSWORD).ends(0, "")
    }
}

#[derive(Debug)]
struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ran {
    /// Asserts the exit code, and that `text` is in either output.
    #[track_caller]
    fn ends(self, code: i32, text: &str) -> Self {
        let says_it = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(
            self.code == Some(code) && says_it,
            "wanted {code} and {text:?}, got {:?}\n{}{}",
            self.code,
            self.stdout,
            self.stderr
        );
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
