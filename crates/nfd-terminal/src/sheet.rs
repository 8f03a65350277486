//! Rows that are safe to open in a spreadsheet.

use std::io;

use crate::escape;

/// Spreadsheets take a cell that starts with one of these for a formula, quoted or not.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Comma-separated values under a header. A cell that starts like a formula gets a `'` before it.
pub fn csv<Row: IntoIterator<Item: AsRef<str>>>(
    header: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> io::Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header)?;
    for row in rows {
        writer.write_record(row.into_iter().map(|cell| as_text(cell.as_ref())))?;
    }
    let bytes = writer.into_inner().map_err(|error| error.into_error())?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// In many locales a spreadsheet splits lines at semicolons, so a cell may start after each.
fn as_text(cell: &str) -> String {
    let guard = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        format!("{}{part}", if start.starts_with(FORMULA_SIGNS) { "'" } else { "" })
    };
    escape(cell).split_inclusive(';').map(guard).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula_or_starts_another() {
        for (cell, written) in [
            ("6.8.0-1", "6.8.0-1"),
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("-2+3", "'-2+3"),
            ("＋1", "'＋1"),
            ("\t=1", r"\t=1"),
            ("a\r\n=1", r"a\r\n=1"),
            ("a;=1", "a;'=1"),
            (r#"a",=1"#, r#""a"",=1""#),
        ] {
            assert_eq!(csv(&["A", "B"], [[cell, ""]]).unwrap(), format!("A,B\n{written},\n"));
        }
    }
}
