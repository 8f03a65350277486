//! Packs the names of the PCI ID database into small compressed blocks, and an index of them.
//!
//! Linked as it is, the database is a table of pointers that the loader has to touch in full. Even
//! as plain text it would be a tenth of the worker, and the kernel maps a program in large pieces.

use std::error::Error;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::{env, fs};

use flate2::Compression;
use flate2::write::DeflateEncoder;

const LINES_PER_BLOCK: usize = 128;

fn main() -> Result<(), Box<dyn Error>> {
    let mut names = Vec::new();
    for vendor in pci_ids::Vendors::iter() {
        names.push(((vendor.id(), None), vendor.name()));
        names.extend(vendor.devices().map(|one| ((vendor.id(), Some(one.id())), one.name())));
    }
    names.sort();

    let (mut blocks, mut index) = (Vec::new(), String::new());
    for block in names.chunks(LINES_PER_BLOCK) {
        writeln!(index, "({:?}, {}),", block[0].0, blocks.len())?;
        let mut encoder = DeflateEncoder::new(&mut blocks, Compression::best());
        for ((vendor, device), name) in block {
            let device = device.map(|id| format!("{id:04x}")).unwrap_or_default();
            writeln!(encoder, "{vendor:04x}{device} {name}")?;
        }
        encoder.finish()?;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    fs::write(out.join("pci_names.deflate"), blocks)?;
    fs::write(out.join("pci_index.rs"), format!("&[{index}]"))?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
