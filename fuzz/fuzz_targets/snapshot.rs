//! Any bytes are opened as a snapshot, and every source reads what is in it.
//!
//! Checksums would stop nearly every mutation, so the input is also tried as the tar inside the
//! gzip, with its headers' checksums put right.

#![no_main]

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use nfd_sources::{Config, Host, Scanner, SourceName};

const BLOCK: usize = 512;

fn packed(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    for block in bytes.chunks(BLOCK) {
        if block.len() == BLOCK && block[257..].starts_with(b"ustar") {
            let mut header = tar::Header::from_byte_slice(block).clone();
            header.set_cksum();
            gzip.write_all(header.as_bytes()).unwrap();
        } else {
            gzip.write_all(block).unwrap();
        }
    }
    gzip.finish().unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let config = Config::default();
    for archive in [bytes, &packed(bytes)] {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(archive).unwrap();
        let Ok(host) = Host::open(file.path()) else { continue };
        for mut scanner in SourceName::all().filter_map(|name| Scanner::new(name, &host, ""))
        {
            scanner.scan(&config);
            scanner.labels(&config);
        }
    }
});
