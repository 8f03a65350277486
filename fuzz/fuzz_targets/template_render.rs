//! Any template that parses renders without a panic, and to the same result each time.

#![no_main]

use nfd_template::{Data, Template};

libfuzzer_sys::fuzz_target!(|source: &str| {
    let Ok(template) = Template::parse(source) else { return };
    let mut data = Data::default();
    data.add("pci", "device", [[("vendor", "10de"), ("class", "0302")]; 3]);
    data.add("cpu", "cpuid", [[("Name", "AVX")], [("Name", "AVX2")]]);
    data.add("memory", "numa", [[]; 0]);
    assert_eq!(template.render(&data), template.render(&data));
});
