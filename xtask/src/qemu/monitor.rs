//! QEMU's machine protocol, by which devices are plugged and pulled.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

pub struct Monitor(BufReader<UnixStream>);

/// The greeting and the events have neither field.
#[derive(Deserialize)]
struct Message {
    r#return: Option<Value>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    desc: String,
}

impl Monitor {
    pub fn new(socket: UnixStream) -> Result<Self> {
        let mut monitor = Self(BufReader::new(socket));
        monitor.execute("qmp_capabilities", json!({}))?;
        Ok(monitor)
    }

    pub fn execute(&mut self, command: &str, arguments: Value) -> Result<()> {
        let request = json!({"execute": command, "arguments": arguments}).to_string();
        writeln!(self.0.get_ref(), "{request}")?;
        for line in (&mut self.0).lines() {
            let line = line.with_context(|| format!("QEMU does not answer {request}"))?;
            match serde_json::from_str(&line)? {
                Message { error: Some(why), .. } => bail!("QEMU refuses {request}: {}", why.desc),
                Message { r#return: Some(_), .. } => return Ok(()),
                _ => {}
            }
        }
        bail!("QEMU ended at {request}")
    }
}
