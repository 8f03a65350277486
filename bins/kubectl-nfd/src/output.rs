//! The `-o` flag.

use nfd_terminal::Format;

use crate::Error;

/// Every command's formats, and one that needs rows.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    /// For people
    #[default]
    #[value(alias = "table")]
    Text,
    /// One JSON document
    Json,
    /// The same as YAML
    Yaml,
    /// For spreadsheets, from `inventory` alone
    Csv,
}

impl Output {
    /// The format of a command that has no rows.
    pub fn format(self) -> Result<Format, Error> {
        match self {
            Self::Text => Ok(Format::Text),
            Self::Json => Ok(Format::Json),
            Self::Yaml => Ok(Format::Yaml),
            Self::Csv => Err(Error::NoCsv),
        }
    }
}
