use std::fs;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nfd_sources::{CUSTOM_DIR, FEATURES_DIR};
use nfd_yaml::Yaml;
use tempfile::TempDir;

use super::*;
use crate::OwnerRef;

/// Discovery on a small host, with its log.
struct Node {
    root: TempDir,
    discovery: Discovery,
    log: Arc<fs::File>,
    _logging: tracing::subscriber::DefaultGuard,
}

fn config(text: &str) -> Config {
    Yaml::parse("test.conf", text).unwrap().read().unwrap().value
}

impl Node {
    fn new(settings: &str) -> Self {
        let (root, log) = (TempDir::new().unwrap(), Arc::new(tempfile::tempfile().unwrap()));
        let logger = tracing_subscriber::fmt().with_writer(log.clone()).finish();
        let _logging = tracing::subscriber::set_default(logger);
        let discovery = Discovery::new(Host::open(&root).unwrap(), "node-1", &config(settings));
        let node = Self { root, discovery, log, _logging };
        node.put("", "cpuid.txt", "other: hwcap=0x0 hwcap2=0x0 midr=0x0");
        node.put("proc", "modules", "kvm 1\nib_uverbs 1\n");
        node.put("proc", "config.gz", "");
        node.put("usr/src/linux", ".config", "CONFIG_HZ=250\nCONFIG_NO_HZ=y\n");
        for id in ["vendor", "device", "subsystem_vendor", "subsystem_device"] {
            node.put("sys/bus/pci/devices/a", id, "0x8086\n");
        }
        node.put("sys/bus/pci/devices/a", "class", "0x030000\n");
        node
    }

    fn path(&self, folder: &str, name: &str) -> PathBuf {
        self.root.path().join(folder.trim_start_matches('/')).join(name)
    }

    fn put(&self, folder: &str, name: &str, text: &str) {
        let path = self.path(folder, name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn run(&mut self) -> Found {
        self.discovery.refresh(SourceName::all());
        self.discovery.assemble(&self.discovery.found().clone())
    }

    /// The labels but the processor's, without the default prefix and `=true`.
    fn labels(&mut self) -> String {
        let labels = self.run().labels.into_iter().map(|(name, value)| {
            format!("{name}={value}").replace(FEATURE_PREFIX, "").replace("=true", "")
        });
        labels.filter(|label| !label.starts_with("cpu-")).collect::<Vec<_>>().join(" ")
    }

    fn log(&self) -> String {
        let mut text = String::new();
        (&*self.log).rewind().and_then(|()| (&*self.log).read_to_string(&mut text)).unwrap();
        text
    }
}

const ONLY_CUSTOM: &str = "core: {labelSources: [custom]}";

#[test]
fn the_config_chooses_sources_and_labels() {
    for (settings, expected) in [
        ("", "kernel-config.NO_HZ pci-0300_8086.present"),
        ("core: {labelSources: [all, -pci, nonsense]}", "kernel-config.NO_HZ"),
        ("core: {labelSources: [-pci, all], featureSources: [pci]}", "pci-0300_8086.present"),
        ("core: {sources: [pci], labelSources: [kernel]}", "pci-0300_8086.present"),
        ("core: {labelWhiteList: ^kernel}", "kernel-config.NO_HZ"),
        ("core: {labelSources: [fake]}", "fake-fakefeature1 fake-fakefeature2 fake-fakefeature3"),
        (
            "{core: {labelSources: [fake], labelWhiteList: '[1x]$'}, sources: {fake: {labels: {a.io/x: 1}}}}",
            "a.io/x=1 fake-fakefeature1",
        ),
        (
            "sources: {kernel: {configOpts: }, PCI: {deviceClassWhitelist: [0300], deviceLabelFields: [vendor]}}",
            "pci-8086.present",
        ),
    ] {
        assert_eq!(Node::new(settings).labels(), expected, "{settings}");
    }
}

#[test]
fn core_settings_have_bounds_and_old_forms() {
    let core = |text: &str| config(&format!("core: {{{text}}}")).core;
    for (text, seconds) in
        [("", Some(60)), ("sleepInterval: 5", Some(1)), ("sleepInterval: -1s", None)]
    {
        assert_eq!(core(text).interval(), seconds.map(Duration::from_secs), "{text}");
    }
    assert_eq!(core("").owners(), [OwnerRef::Pod, OwnerRef::Ds].into());
    assert_eq!(core("ownerRefs: null").owners(), core("").owners());
    assert_eq!(core("ownerRefs: []").owners(), [].into());
    assert_eq!(core("ownerRefs: [node], noOwnerRefs: true").owners(), [].into());
    let error =
        Yaml::parse("f", "core:\n  ownerRefs: [rack]").unwrap().read::<Config>().unwrap_err();
    assert_eq!(
        error.to_string(),
        "f:2: core.ownerRefs[0]: expected one of node, pod, ds, found \"rack\""
    );
}

#[test]
fn shorthand_means_its_long_form() {
    for (feature, test, matches) in [
        ("pci.device", "matchExpressions: {vendor: 8086, class: 0300}", true),
        ("pci.device", "matchExpressions: {vendor: [10de, 8086], device: }", true),
        ("pci.device", "matchExpressions: {vendor: 10de}", false),
        ("pci.device", "matchExpressions: {driver: }", false),
        ("pci.device", "matchExpressions: [vendor=8086, class]", true),
        ("pci.device", "matchExpressions: [vendor=10de]", false),
        ("kernel.config", "matchExpressions: {HZ: {Op: Gt, VALUE: 100}}", true),
        ("kernel.config", "matchExpressions: {HZ: {op: GtLt, value: [1, 250]}}", false),
        ("kernel.config", "matchExpressions: {HZ: {op: Ge, value: 249.1, type: version}}", true),
        ("kernel.config", "matchExpressions: {X: {op: DoesNotExist, value: }}", true),
        ("kernel.kvm", "matchExpressions: {enabled: false}", true),
        ("kernel.loadedmodule", "matchName: kvm", true),
        ("kernel.loadedmodule", "matchName: {op: InRegexp, value: ^nv}", false),
    ] {
        let rule =
            format!("{{labels: {{hit: true}}, matchFeatures: [{{feature: {feature}, {test}}}]}}");
        let mut node = Node::new(&format!("{ONLY_CUSTOM}\nsources: {{custom: [{rule}]}}"));
        assert_eq!(node.labels(), if matches { "hit" } else { "" }, "{test}");
        assert_eq!(node.log(), "", "{test}");
    }
}

#[test]
fn rules_run_in_order_and_feature_files_have_the_last_word() {
    let mut node = Node::new(
        "core: {labelSources: [local, custom, pci], noPublishFeatures: ['pci.*']}\n\
         sources: {custom: [{labels: {a: config, b: config, feature.node.kubernetes.io/pci-0300_15b3.present: mine}}]}",
    );
    node.put("sys/bus/pci/devices/a", "vendor", "0x15b3");
    node.put("proc", "modules", "ib_uverbs\nrdma_ucm");
    let after_rdma = "matchFeatures: [{feature: rule.matched, matchExpressions: [rdma.capable]}]";
    node.put(CUSTOM_DIR, "m/rules", &format!("- {{labels: {{b: m, c: m, d: m}}, {after_rdma}}}"));
    node.put(CUSTOM_DIR, "z", "- labels: {c: z}");
    node.put(CUSTOM_DIR, ".hidden", "- labels: {hidden: x}");
    node.put(CUSTOM_DIR, "too/deep/rules", "- labels: {deep: x}");
    node.put(FEATURES_DIR, "file", "d=file\na=not valid");
    assert_eq!(
        node.labels(),
        "a=config b=m c=z d=file pci-0300_15b3.present=mine rdma.available rdma.capable"
    );
    assert!(!node.run().features.get("pci.device").exists());

    let page = include_str!("../../../../docs/features.md");
    assert!(page.contains("`rdma.capable`") && page.contains("`rdma.available`"));
}

#[test]
fn a_broken_rule_or_file_loses_no_label_and_is_logged_once() {
    let mut node = Node::new(ONLY_CUSTOM);
    node.put(CUSTOM_DIR, "rules", "- {name: a, labels: {a: 1}}\n- {name: b, labels: {b: 1}}");
    assert_eq!(node.labels(), "a=1 b=1");

    for (text, labels, failures, logged) in [
        (
            "- {name: a, labels: [a]}\n- {name: b, labels: {b: 2}}",
            "a=1 b=2",
            0,
            "rules:1: [0].labels: expected a map",
        ),
        ("- {name: a", "a=1 b=2", 1, "custom.d/rules:"),
        ("name: a", "a=1 b=2", 1, "expected a list"),
        ("- {name: a, lables: {a: 1}}", "", 0, "did you mean `labels`"),
        ("- {labels: {a: '@x.y.z', b: 3}}", "b=3", 0, "label \"a\" is left out"),
        (
            "- {name: c, matchFeatures: [{feature: kernel.config, matchName: {op: Near}}]}\n- labels: {b: 4}",
            "b=4",
            0,
            "\"Near\"",
        ),
    ] {
        let start = node.log().len();
        node.put(CUSTOM_DIR, "rules", text);
        assert_eq!([node.labels(), node.labels()], [labels; 2], "{text}");
        assert_eq!(node.discovery.refresh([SourceName::Custom]).len(), failures, "{text}");
        assert!(!node.discovery.rules_changed());
        let log = node.log().split_off(start);
        assert!(log.lines().count() == 1 && log.contains(logged), "{text}: {log}");
    }
}

#[test]
fn the_advice_for_match_on_is_a_rule_that_works() {
    let old = "{name: old, matchOn: [{cpuId: [NONE]}, {loadedKMod: [kvm], kConfig: [NO_HZ, HZ=250], \
               pciId: {class: ['0300'], vendor: [8086]}, nodename: [^node]}]}";
    let mut node =
        Node::new(&format!("{ONLY_CUSTOM}\nsources: {{custom: [{old}, {{matchOn: 1}}]}}"));
    assert_eq!(node.labels(), "");
    let log = node.log();
    let (warning, advice) = log.lines().next().unwrap().split_once("write ").unwrap();
    assert!(warning.contains("\"old\": matchOn"), "{warning}");
    node.put(CUSTOM_DIR, "new", &format!("[{advice}]"));
    assert_eq!(node.labels(), "custom-old");
}

#[test]
fn after_a_restart_unreadable_files_keep_their_published_labels() {
    let mut node = Node::new("");
    node.put(CUSTOM_DIR, "broken", "- labels: {kept: rule}");
    node.put(
        CUSTOM_DIR,
        "fine",
        "- {labels: {dropped: x}, matchFeatures: [{feature: kernel.loadedmodule}]}",
    );
    node.put(FEATURES_DIR, "huge", "file=1");
    let published = node.run();

    node.put(CUSTOM_DIR, "broken", "[");
    node.put(FEATURES_DIR, "huge", &"x".repeat(70_000));
    fs::remove_file(node.path("proc", "modules")).unwrap();
    fs::remove_dir_all(node.path("sys", "bus/pci")).unwrap();
    node.discovery = Discovery::new(Host::open(&node.root).unwrap(), "node-1", &Config::default());
    assert_eq!(node.discovery.refresh(SourceName::all()), [SourceName::Custom, SourceName::Local]);
    node.discovery.seed(&published.features, &published.labels);
    assert_eq!(node.labels(), "kernel-config.NO_HZ file=1 kept=rule");

    node.put(CUSTOM_DIR, "broken", "");
    node.put(FEATURES_DIR, "huge", "");
    assert_eq!(node.labels(), "kernel-config.NO_HZ");
}

#[test]
fn only_the_named_sources_run_and_a_new_config_keeps_their_answers() {
    let mut node = Node::new("core: {labelSources: [local, custom]}");
    node.put(
        FEATURES_DIR,
        "a",
        "a\n# +expiry-time=2001-01-01T00:00:00Z\nold\n# +expiry-time=2200-01-01T00:00:00Z\nb",
    );
    node.put(CUSTOM_DIR, "half", "- labels: {half: x}");
    node.discovery.set_unfinished(&[(SourceName::Custom, "half".into())].into());
    node.discovery.refresh([SourceName::Local, SourceName::Custom]);
    assert!(node.discovery.found()[&SourceName::Kernel].features.is_empty());
    let expiry = node.discovery.expiry().unwrap();
    assert!(expiry.expired.iter().eq(["old"]));
    assert_eq!(expiry.next, Some(SystemTime::UNIX_EPOCH + Duration::from_secs(7_258_118_400)));

    node.put(FEATURES_DIR, "a", &"x".repeat(70_000));
    node.discovery.configure(&config("core: {featureSources: [local]}"));
    assert_eq!(node.labels(), "a b");
    assert_eq!(node.run().features.names(), ["local.feature", "local.label"]);
}

#[test]
fn files_that_give_one_name_different_values_are_named_once() {
    let mut node = Node::new("core: {labelSources: [local]}");
    node.put(FEATURES_DIR, "driver", "a.io/driver=550\nsame=1\nmode=a");
    node.put(FEATURES_DIR, "trial", "a.io/driver=470\nsame=1\nmode=b");
    assert_eq!([node.labels(), node.labels()], ["a.io/driver=470 mode=b same=1"; 2]);
    let message =
        r#"trial: a.io/driver=470 overrides "550" of the file "driver", and so do 1 more"#;
    assert_eq!(node.log().matches(message).count(), 1, "{}", node.log());
}

#[test]
fn the_largest_feature_files_make_room_for_the_others() {
    let mut node = Node::new("core: {labelSources: [local]}");
    for file in 0..10 {
        let lines = (0..2700).map(|line| format!("example.com/f{file}-{line}=1\n"));
        node.put(FEATURES_DIR, &format!("big{file}"), &lines.collect::<String>());
    }
    node.put(FEATURES_DIR, "gpu", "gpu=1");
    let labels = node.run().labels;
    assert_eq!((labels["gpu"].as_str(), labels.len()), ("1", 3 * 2700 + 1));
    assert_eq!(node.log().matches("left out, as a large file").count(), 7);
}

#[test]
fn a_custom_rule_with_too_many_labels_is_left_out_alone() {
    let mut node = Node::new(ONLY_CUSTOM);
    let wordy = r#"- name: wordy
  matchFeatures: [{feature: pci.device}]
  labelsTemplate: "{{ range $i := 6000 }}example.com/job-{{ $i }}=1\n{{ end }}""#;
    node.put(CUSTOM_DIR, "a", wordy);
    node.put(CUSTOM_DIR, "b", "- {name: modest, labels: {modest: '1'}}");
    assert_eq!(node.labels(), "modest=1");
    assert!(node.log().contains(r#"custom rule "wordy": left out"#), "{}", node.log());
}
