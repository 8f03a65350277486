//! Any bytes are read as a file in `features.d`.

#![no_main]

use std::fs;

use nfd_sources::{Config, FEATURES_DIR, Host, Scanner, SourceName};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join(FEATURES_DIR.trim_start_matches('/'));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("fuzzed"), bytes).unwrap();
    fs::write(folder.join("sound"), "example.com/sound=1").unwrap();

    let (host, config) = (Host::open(root.path()).unwrap(), Config::default());
    let mut scanner = Scanner::new(SourceName::Local, &host, "n").unwrap();
    let [first, again] = [(); 2].map(|()| {
        scanner.scan(&config);
        scanner.labels(&config)
    });
    assert_eq!(first, again);
    assert_eq!(first["example.com/sound"], "1");
});
