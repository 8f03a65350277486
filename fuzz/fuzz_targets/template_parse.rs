//! Any text is a template, regexp or version, or gives an error that points into it.

#![no_main]

use nfd_template::{Regexp, Template, Version};

libfuzzer_sys::fuzz_target!(|source: &str| {
    if let Some(at) = Template::parse(source).err().and_then(|error| error.position()) {
        assert!(source.is_char_boundary(at));
    }
    if let Ok(regexp) = Regexp::new(source) {
        regexp.is_match(source);
    }
    if let Ok(version) = Version::parse(source) {
        let again = Version::parse(&version.to_string());
        assert!(
            source.len() > 250 || again.is_ok_and(|again| again.release() == version.release())
        );
    }
});
