//! What the command-line tools share: output formats, tables, colour and exit codes.
//!
//! This crate exists to serve Node Feature Discovery's own command-line tools.
//! It is not meant for embedding.
//!
//! Colour appears only on a terminal, and never under `NO_COLOR`. A reader that has gone, as `head`
//! does, is no error. Text from files or a cluster goes through [`escape`] before it is shown.
//!
//! ```
//! let table = nfd_terminal::table(&["NAME", "VALUE"], [["gpu", "a\u{1b}[2J"]]);
//! assert_eq!(table, "NAME  VALUE\ngpu   a\\u{1b}[2J\n");
//! ```

mod examples;
mod sheet;
mod text;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

pub use clap_complete::Shell;
#[doc(hidden)]
pub use examples::faulty_examples;
use serde::Serialize;
pub use sheet::csv;
pub use text::{count, escape, heading, table};

/// The value of `-o`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    #[value(alias = "table")]
    Text,
    /// One JSON document
    Json,
    /// The same as YAML
    Yaml,
}

/// How a command that could run came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// All is well: exit code 0.
    Fine,
    /// It found an invalid rule, a difference or an incompatible node: exit code 1.
    Finding,
}

impl Outcome {
    /// [`Finding`](Self::Finding) if the condition holds.
    pub fn finding_if(found: bool) -> Self {
        if found { Self::Finding } else { Self::Fine }
    }
}

/// The exit code of a command. An error is printed, and gives 2.
pub fn exit(result: Result<Outcome, impl Display>) -> ExitCode {
    match result {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Finding) => ExitCode::from(1),
        Err(error) => {
            eprint(&format!("error: {}\n", escape(&error.to_string())));
            ExitCode::from(2)
        }
    }
}

/// Writes to standard output.
pub fn print(text: &str) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes to standard error.
pub fn eprint(text: &str) {
    // There is nowhere left to report a failure.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Writes one line of warning to standard error.
pub fn warn(message: impl Display) {
    eprint(&format!("warning: {}\n", escape(&message.to_string())));
}

/// Prints `data` as JSON or YAML, or else the text for people.
pub fn report(
    format: Format,
    data: &impl Serialize,
    text: impl FnOnce() -> String,
) -> io::Result<()> {
    print(&match format {
        Format::Text => text(),
        Format::Json => json(data)?,
        Format::Yaml => yaml(data)?,
    })
}

fn json(data: &impl Serialize) -> io::Result<String> {
    Ok(text::escape_in_json(&serde_json::to_string_pretty(data)?) + "\n")
}

/// The YAML writer leaves some commands to the terminal as they are, and only a double-quoted string
/// can escape them. Data that holds one is therefore written in YAML's JSON form.
fn yaml(data: &impl Serialize) -> io::Result<String> {
    let yaml = serde_saphyr::to_string(data).map_err(io::Error::other)?;
    let is_safe = !yaml.contains(|c| text::is_command(c) && !matches!(c, '\n' | '\t'));
    if is_safe { Ok(yaml) } else { json(data) }
}

/// Prints the script that completes a program's commands and flags.
pub fn completions<Flags: clap::CommandFactory>(shell: Shell) -> io::Result<()> {
    let (mut command, mut script) = (Flags::command(), Vec::new());
    let name = command.get_name().to_owned();
    clap_complete::generate(shell, &mut command, name, &mut script);
    print(&String::from_utf8_lossy(&script))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_holds_no_command_and_reads_back_the_same() {
        assert_eq!(yaml(&["é"]).unwrap(), "- é\n");
        for text in ["a\u{202e}b", "a\n\u{2066}b\n", "\u{1b}[2J", "\u{9b}", "\u{2028}"] {
            let written = yaml(&[text]).unwrap();
            assert!(written.is_ascii() && !written.contains('\u{1b}'), "{written}");
            assert_eq!(serde_saphyr::from_str::<Vec<String>>(&written).unwrap(), [text]);
        }
    }
}
