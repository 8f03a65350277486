//! Each step from the API server's bytes to a node's patch.
#![allow(clippy::unwrap_used, missing_docs)]

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use nfd_api::{Decoder, ListReader, NodeFeatureDecoder, RuleDecoder, WatchReader};
use nfd_bench::{CHUNK, Machines, list, node, node_name, rule_objects, watch_line};
use nfd_features::{AttributeSet, Pool};
use nfd_patcher::{NodeDecoder, Options, plan};
use nfd_policy::{Config, FeatureReport, RuleSet, decide};
use nfd_rules::Evaluation;
use serde_json::json;

fn read_list<D: Decoder>(json: &str, mut decoder: D) -> Vec<D::Output> {
    let (mut reader, mut items) = (ListReader::default(), Vec::new());
    for chunk in json.as_bytes().chunks(CHUNK) {
        reader.feed(chunk, &mut decoder, &mut |item| items.push(item)).unwrap();
    }
    reader.finish(&mut decoder, &mut |item| items.push(item)).unwrap();
    items
}

fn read_line<D: Decoder>(
    line: &str,
    reader: &mut WatchReader,
    decoder: &mut D,
) -> impl Sized + use<D> {
    let mut chunks = line.as_bytes().chunks(CHUNK);
    let change = chunks.find_map(|chunk| {
        reader.feed(chunk);
        reader.next_change(decoder).unwrap()
    });
    change.unwrap()
}

fn node_decoder() -> NodeDecoder {
    NodeDecoder::new(&Config::default(), Pool::default())
}

fn report() -> FeatureReport {
    let json = Machines::new(false).node_feature(0);
    NodeFeatureDecoder::default().decode_json(json.as_bytes()).unwrap().report.unwrap()
}

fn rules() -> Vec<RuleSet> {
    let json: String = list(rule_objects(5).map(|object| object.to_string())).collect();
    read_list(&json, RuleDecoder).into_iter().map(|object| object.rules.unwrap()).collect()
}

fn labels() -> AttributeSet {
    decide(&Config::default(), &node_name(0), [&report()], &rules()).wanted.labels
}

fn parsing(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("parsing");
    group.sample_size(20);
    let mut bench = |name, json: String, read: &mut dyn FnMut(&str)| {
        group.throughput(Throughput::Bytes(json.len() as u64));
        group.bench_function(name, |bencher| bencher.iter(|| read(&json)));
    };
    for (name, unique) in [("list of 24 NodeFeatures", false), ("list of 24 unique ones", true)] {
        let machines = Machines::new(unique);
        let json = list((0..24).map(|index| machines.stored_node_feature(index))).collect();
        bench(name, json, &mut |json| drop(read_list(json, NodeFeatureDecoder::default())));
    }
    let labels = labels();
    let json = list((0..200).map(|index| node(index, &labels).to_string())).collect();
    bench("list of 200 Nodes", json, &mut |json| drop(read_list(json, node_decoder())));

    // The master holds an object's previous state when its next one arrives.
    let mut reader = WatchReader::default();
    let line = watch_line("MODIFIED", &Machines::new(false).stored_node_feature(0));
    let mut decoder = NodeFeatureDecoder::default();
    let _held = read_line(&line, &mut reader, &mut decoder);
    bench("watched NodeFeature", line, &mut |l| drop(read_line(l, &mut reader, &mut decoder)));
    let line = watch_line("MODIFIED", &node(0, &labels).to_string());
    let mut decoder = node_decoder();
    let _held = read_line(&line, &mut reader, &mut decoder);
    bench("watched Node", line, &mut |l| drop(read_line(l, &mut reader, &mut decoder)));
}

fn matching(criterion: &mut Criterion) {
    let report = report();
    let matches = |sets: &[RuleSet]| {
        let mut evaluation = Evaluation::new(&report.features);
        sets.iter()
            .flat_map(RuleSet::rules)
            .filter_map(|rule| evaluation.run(rule).unwrap())
            .count()
    };
    let mut group = criterion.benchmark_group("50 rules");
    group.bench_function("compiling", |bencher| bencher.iter(rules));
    group.bench_function("matching a new kind of machine", |bencher| {
        bencher.iter_batched_ref(rules, |fresh| matches(fresh), BatchSize::SmallInput);
    });
    let (config, name, rules) = (Config::default(), node_name(0), rules());
    group.bench_function("matching a known one", |bencher| bencher.iter(|| matches(&rules)));
    group.bench_function("deciding", |b| b.iter(|| decide(&config, &name, [&report], &rules)));
}

/// Each pair should differ about tenfold.
fn scaling(criterion: &mut Criterion) {
    let (config, name) = (Config::default(), node_name(0));
    let mut group = criterion.benchmark_group("scaling");
    group.sample_size(20);
    for count in [1000, 10_000] {
        let link = |number: usize| {
            let earlier = json!({format!("v{}", number - 1): {"op": "Exists"}});
            let terms = json!([{"feature": "rule.matched", "matchExpressions": earlier}]);
            json!({"vars": {format!("v{number}"): "1"}, "matchFeatures": terms})
        };
        let chain = [json!({"vars": {"v0": "1"}})].into_iter().chain((1..count).map(link));
        let chain = RuleSet::new("chain", serde_json::from_value(chain.collect()).unwrap());
        let decided = || decide(&config, &name, [], [&chain]);
        assert_eq!(decided().matched.len(), count);
        group.bench_function(format!("{count} chained rules"), |bencher| bencher.iter(decided));
    }
    for count in [100, 1000] {
        let reports = Vec::from_iter((0..count).map(|number| {
            let mut report = FeatureReport::new("vendor", format!("part-{number}"));
            let own = AttributeSet::from_iter([(format!("part-{number}"), "1")]);
            report.features.attributes.insert("vendor.parts".into(), own);
            report
        }));
        let decided = || decide(&config, &name, &reports, []);
        group.bench_function(format!("{count} NodeFeatures"), |bencher| bencher.iter(decided));
    }
}

fn planning(criterion: &mut Criterion) {
    let (config, options) = (Config::default(), Options::default());
    let wanted = decide(&config, &node_name(0), [&report()], &rules()).wanted;
    let mut group = criterion.benchmark_group("planning");
    for (name, present) in [
        ("a new node", AttributeSet::default()),
        ("one label", wanted.labels.iter().skip(1).collect()),
        ("nothing to do", wanted.labels.clone()),
    ] {
        let node = node_decoder().decode_json(node(0, &present).to_string().as_bytes()).unwrap();
        let planned = || plan(&config, &node, &wanted, &options);
        assert_eq!(planned().changes.len(), wanted.labels.len() - present.len());
        group.bench_function(name, |bencher| bencher.iter(planned));
    }
}

criterion_group!(benches, parsing, matching, scaling, planning);
criterion_main!(benches);
