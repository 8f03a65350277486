//! Answers kubectl when it completes `kubectl nfd <TAB>`.
//!
//! kubectl runs `kubectl_complete-nfd` with the words so far, of which the last is unfinished. It
//! reads a candidate and its description from each line, and a directive from the last.

use std::ffi::OsString;
use std::io;
use std::path::Path;

/// What kubectl looks for on `PATH`. A link to this program, or a copy of it, will do.
const NAME: &str = "kubectl_complete-nfd";

/// The bits of a directive.
const ADD_NO_SPACE: u8 = 2;
const OFFER_NO_FILES: u8 = 4;

/// Whether the program was started under the name that kubectl completes with.
pub fn is_asked(arguments: &[OsString]) -> bool {
    arguments.first().and_then(|called| Path::new(called).file_stem()) == Some(NAME.as_ref())
}

/// Prints the candidates for the last of the arguments, which start with the program's name.
pub fn answer(mut command: clap::Command, mut arguments: Vec<OsString>) -> io::Result<()> {
    if arguments.len() == 1 {
        arguments.push(OsString::new());
    }
    let last = arguments.len() - 1;
    // The shells keep `--flag=` on the line, and want only the value.
    let unfinished = arguments[last].to_string_lossy();
    let flag = match unfinished.split_once('=') {
        Some((flag, _)) if flag.starts_with('-') => format!("{flag}="),
        _ => String::new(),
    };
    let folder = std::env::current_dir().ok();
    // It fails where nothing can follow.
    let candidates =
        clap_complete::engine::complete(&mut command, arguments, last, folder.as_deref())
            .unwrap_or_default();

    let (mut lines, mut directive) = (String::new(), OFFER_NO_FILES);
    for candidate in &candidates {
        let value = candidate.get_value().to_string_lossy();
        // A file may have any name, and such a one would break the lines or command the terminal.
        if value.contains(char::is_control) {
            continue;
        }
        if value.ends_with(std::path::is_separator) {
            directive |= ADD_NO_SPACE;
        }
        lines += value.strip_prefix(&flag).unwrap_or(&value);
        if let Some(help) = candidate.get_help() {
            lines += &format!("\t{help}");
        }
        lines.push('\n');
    }
    nfd_terminal::print(&format!("{lines}:{directive}\n"))
}
