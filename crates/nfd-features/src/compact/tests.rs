use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::stored::pack;
use super::*;
use crate::AttributeSet;

fn options(count: usize, value: &str) -> AttributeSet {
    (0..count).map(|number| (format!("OPTION_{number}"), value)).collect()
}

fn holding(sets: impl IntoIterator<Item = (impl Into<FeatureName>, AttributeSet)>) -> Features {
    let attributes = sets.into_iter().map(|(name, set)| (name.into(), set)).collect();
    Features { attributes, ..Features::default() }
}

fn id_of(json: &[u8]) -> SetId {
    SetId { kind: Kind::Attributes, digest: Digest::of(json) }
}

fn referring(references: &[(&str, &str)]) -> Features {
    holding([(REFERENCES, references.iter().copied().collect())])
}

fn there_and_back(plain: &Features) -> (Features, Features) {
    let (pool, large) = (Pool::default(), LargeSet::all(plain));
    let references = Vec::from_iter(large.iter().map(|set| set.reference().unwrap()));
    let stored = serde_json::to_string(&refer(plain, &references)).unwrap();
    let compact: Features = serde_json::from_str(&stored).unwrap();
    let mut partial = Partial::new(compact.clone()).unwrap();
    for (set, reference) in large.iter().zip(&references) {
        let _in_use = pool.unpack(reference.id, &set.pack().unwrap()).unwrap();
        partial.fill(&pool).unwrap();
    }
    assert_eq!(partial.missing(), []);
    (compact, partial.into_known())
}

/// The data is that of `gzip -n | base64`. Stored sets must keep opening, under the same names.
#[test]
fn the_stored_form_is_fixed() {
    let (name, data) = (
        "f0d6643055cf02d15210cc0751d585df",
        "H4sIAAAAAAAAA6tWSs1JzU3NKylWsqpW8ohSslIyMjVQqq0FACHO+g8ZAAAA",
    );
    let mut partial = Partial::new(referring(&[("attributes/kernel.config", name)])).unwrap();
    let pool = Pool::default();
    let _in_use = pool.unpack(partial.missing()[0].id, data).unwrap();
    partial.fill(&pool).unwrap();
    let expected = holding([("kernel.config", AttributeSet::from_iter([("HZ", "250")]))]);
    assert_eq!(partial.into_known(), expected);
}

#[test]
fn only_large_sets_are_referred_to() {
    let small = holding([("a.small", options(10, "y"))]);
    assert_eq!(there_and_back(&small).0, small);

    let plain = holding([("a.small", options(10, "y")), ("a.large", options(1000, "y"))]);
    let (compact, back) = there_and_back(&plain);
    assert_eq!((compact.names(), back), (vec!["a.small", REFERENCES], plain));
}

#[test]
fn a_writer_stays_within_what_a_reader_takes() {
    let many = holding((0..40).map(|n| (format!("a.f{n}"), options(200, &n.to_string()))));
    let heavy =
        holding((0..3).map(|n| (format!("a.f{n}"), options(900, &"xyz"[n..=n].repeat(1000)))));
    for (plain, referred) in [(many, MOST_SETS), (heavy, 2)] {
        let (compact, back) = there_and_back(&plain);
        assert_eq!((compact.attributes[REFERENCES].len(), back), (referred, plain));
    }
    let escaped = holding([("a.b", options(1000, &"\u{1}".repeat(1000)))]);
    assert_eq!(LargeSet::all(&escaped)[0].reference(), Err(Fault::TooLarge));
}

#[test]
fn bad_data_is_refused_and_leaves_the_set_missing() {
    let (good, other) = (br#"{"elements":{"a":"1"}}"#, br#"{"elements":{"a":"2"}}"#);
    let bomb = format!(r#"{{"elements":{{"a":"{}"}}}}"#, "0".repeat(MOST_BYTES)).into_bytes();
    let data = pack(good).unwrap();
    for (id, data, fault) in [
        (id_of(good), pack(other).unwrap(), "does not match"),
        (id_of(&bomb), pack(&bomb).unwrap(), "more than 2 MiB"),
        (id_of(good), data[..24].to_owned(), "cannot be read"),
        (id_of(good), "not base64".to_owned(), "cannot be read"),
        (id_of(good), String::new(), "cannot be read"),
        (SetId { kind: Kind::Instances, ..id_of(good) }, data.clone(), "cannot be read"),
    ] {
        let pool = Pool::default();
        let refusal = pool.unpack(id, &data).err().unwrap().to_string();
        assert!(refusal.contains(fault), "{refusal}");
        assert!(pool.find("a.b", id).is_none());
    }
}

#[test]
fn bad_references_are_faults() {
    let name = id_of(b"").to_string();
    for reference in [
        ("kernel.config", &*name),
        ("tables/kernel.config", &name),
        ("attributes/nfd.shared", &name),
        ("attributes/kernel.config", &name[1..]),
        ("attributes/kernel.config", &name.to_uppercase()),
        ("attributes/kernel.config", "../pods"),
    ] {
        let read = Partial::new(referring(&[reference]));
        assert!(matches!(read, Err(Fault::Reference(_))), "{reference:?}");
    }
    let many = holding([(REFERENCES, options(MOST_SETS + 1, &name))]);
    assert_eq!(Partial::new(many), Err(Fault::TooMany));
}

#[test]
fn the_budget_covers_the_whole_object_and_a_feature_has_one_source() {
    let plain = holding([("a.b", options(1200, &"x".repeat(1000)))]);
    let (pool, large) = (Pool::default(), &LargeSet::all(&plain)[0]);
    let id = large.reference().unwrap().id;
    let _in_use = pool.unpack(id, &large.pack().unwrap()).unwrap();
    let name = id.to_string();

    let twice = referring(&[("attributes/a.b", &name), ("attributes/a.c", &name)]);
    assert_eq!(Partial::new(twice).unwrap().fill(&pool), Err(Fault::TooLarge));
    let mut both = referring(&[("attributes/a.b", &name)]);
    both.merge(&plain);
    assert_eq!(Partial::new(both).unwrap().fill(&pool), Err(Fault::Ambiguous("a.b".into())));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_features_come_back_as_they_were(
        pairs in btree_map(r#"[a-c"\\<é\n]{0,12}"#, r#"[y"\\ ]{0,9}"#, 0..400),
        cuts in vec(0..40usize, 0..30),
    ) {
        let mut plain = holding([("a.b", pairs.iter().collect())]);
        plain.flags.insert("a.b".into(), pairs.keys().collect());
        let instances = cuts.iter().map(|count| pairs.iter().take(*count));
        plain.instances.insert("a/b.c".into(), instances.collect());
        prop_assert_eq!(there_and_back(&plain).1, plain);
    }

    #[test]
    fn damaged_data_never_passes_for_another_set(at in 0..1000usize, with in "[A-Za-z0-9+/]") {
        let plain = holding([("a.b", options(300, "y"))]);
        let (pool, large) = (Pool::default(), &LargeSet::all(&plain)[0]);
        let (reference, mut data) = (large.reference().unwrap(), large.pack().unwrap());
        let at = at % data.len();
        data.replace_range(at..=at, &with);
        let mut partial = Partial::new(refer(&plain, [&reference])).unwrap();
        let unpacked = pool.unpack(reference.id, &data);
        partial.fill(&pool).unwrap();
        prop_assert_eq!(unpacked.is_ok(), partial.missing().is_empty());
        prop_assert_eq!(unpacked.is_ok(), partial.into_known() == plain);
    }
}
