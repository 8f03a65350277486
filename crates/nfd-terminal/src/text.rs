//! Text that is safe to show.

use std::borrow::Cow;
use std::io::Write;

use clap::builder::styling::Style;
use tabwriter::TabWriter;

/// Whether a terminal would obey the character, or reorder the line for it, instead of showing it.
pub(crate) fn is_command(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace(text: &str, with: impl Fn(char) -> Option<String>) -> String {
    let mut result = String::with_capacity(text.len());
    for c in text.chars() {
        match is_command(c).then(|| with(c)).flatten() {
            Some(escaped) => result.push_str(&escaped),
            None => result.push(c),
        }
    }
    result
}

/// Spells out control characters, line ends included, as `\n` or `\u{1b}`.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_command) {
        return text.into();
    }
    replace(text, |c| Some(c.escape_default().to_string())).into()
}

/// JSON writers escape only what lies below the space.
pub(crate) fn escape_in_json(json: &str) -> String {
    replace(json, |c| (c > ' ').then(|| format!("\\u{:04x}", u32::from(c))))
}

/// One line in bold.
pub fn heading(text: &str) -> String {
    const BOLD: Style = Style::new().bold();
    format!("{BOLD}{}{BOLD:#}\n", escape(text))
}

/// `1 rule`, `2 rules`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Lines up escaped cells under a header, which may be empty.
pub fn table<Row: IntoIterator<Item: AsRef<str>>>(
    header: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let header = (!header.is_empty()).then(|| header.join("\t"));
    let rows = rows.into_iter().map(|row| {
        let cells = row.into_iter().map(|cell| escape(cell.as_ref()).into_owned());
        cells.collect::<Vec<_>>().join("\t")
    });
    let mut writer = TabWriter::new(Vec::new()).minwidth(0);
    for line in header.into_iter().chain(rows) {
        // Writing to memory cannot fail.
        let _ = writeln!(writer, "{line}");
    }
    let aligned = writer.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&aligned).lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_to_the_terminal_are_spelled_out() {
        assert_eq!(escape("é\t\n\u{1b}\u{9b}\u{202e}"), r"é\t\n\u{1b}\u{9b}\u{202e}");
        assert_eq!(escape_in_json("[\n\"é\u{7f}\u{9b}\"]"), "[\n\"é\\u007f\\u009b\"]");
    }

    #[test]
    fn a_cell_cannot_start_a_column_or_row() {
        assert_eq!(table(&[], [["a\tb", "1"], ["c\n", ""]]), "a\\tb  1\nc\\n\n");
    }
}
