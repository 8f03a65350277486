//! Packs the names of the PCI ID database into one text and an index of its vendors.
//!
//! Linked as it is, the database is a table of pointers that the loader has to touch in full.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let mut vendors: Vec<_> = pci_ids::Vendors::iter().collect();
    vendors.sort_by_key(|vendor| vendor.id());
    let (mut names, mut index) = (String::new(), String::new());
    for vendor in vendors {
        let start = names.len();
        writeln!(names, "{}", vendor.name())?;
        let mut devices: Vec<_> = vendor.devices().collect();
        devices.sort_by_key(|device| device.id());
        for device in devices {
            writeln!(names, "{:04x}{}", device.id(), device.name())?;
        }
        writeln!(index, "({}, {start}, {}),", vendor.id(), names.len())?;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    fs::write(out.join("pci_names.txt"), names)?;
    fs::write(out.join("pci_vendors.rs"), format!("&[{index}]"))?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
