//! Where a command's result goes.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use crate::error::Error;

#[derive(clap::Args)]
pub(crate) struct Output {
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    path: Option<PathBuf>,
}

impl Output {
    pub(crate) fn is_terminal(&self) -> bool {
        self.path.is_none() && io::stdout().is_terminal()
    }

    /// A reader that stops early, as `head` does, is no error.
    pub(crate) fn write(
        &self,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let write_to = |out: &mut dyn Write| {
            let mut out = BufWriter::new(out);
            content(&mut out)?;
            out.flush()
        };
        let written = match &self.path {
            Some(path) => File::create(path).and_then(|mut file| write_to(&mut file)),
            None => write_to(&mut io::stdout().lock()),
        };
        written.or_else(|cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => Ok(()),
            _ => {
                Err(Error::Write { path: self.path.clone().unwrap_or("the output".into()), cause })
            }
        })
    }
}
