//! How long a list of NodeFeatures of real size takes to parse and read.
#![allow(clippy::unwrap_used, missing_docs)]

use std::collections::BTreeMap;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use nfd_yaml::{MAX_DUMP_BYTES, Yaml};

type Objects = Vec<BTreeMap<String, BTreeMap<String, String>>>;

fn reading(criterion: &mut Criterion) {
    let options = (0..5000).map(|number| format!("    KERNEL_OPTION_NUMBER_{number}: \"y\"\n"));
    let object = format!("- elements:\n{}", options.collect::<String>());
    let mut group = criterion.benchmark_group("node_features");
    for count in [1, 100] {
        let text = object.repeat(count);
        group.sample_size(10).throughput(Throughput::Bytes(text.len() as u64));
        group.bench_function(count.to_string(), |bencher| {
            let parse = || Yaml::from_reader("list", text.as_bytes(), MAX_DUMP_BYTES).unwrap();
            bencher.iter(|| parse().read::<Objects>().unwrap());
        });
    }
}

criterion_group!(benches, reading);
criterion_main!(benches);
