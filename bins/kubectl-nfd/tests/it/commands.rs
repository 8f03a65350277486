use serde_json::json;

use crate::{Desk, Run, object};

const NODE: &str = "kind: NodeFeature
metadata: {name: n1, labels: {nfd.node.kubernetes.io/node-name: n1}}
spec: {labels: {own: x}, features: {attributes: {kernel.version: {elements: {major: '6'}}}}}";

fn desk() -> Desk {
    let good = "- name: all
  labels: {major: '@kernel.version.major'}
  vars: {v: 'on'}
  annotations: {note: hi}
  extendedResources: {slots: 2Ki}
  taints: [{key: a.io/t, effect: NoSchedule}]
  matchFeatures: [{feature: kernel.version}]";
    let bad = "- {name: broken, matchFeatures: [{feature: kernel.version, matchName: {op: Near}}]}";
    let desk = Desk::new();
    desk.write("node.yaml", NODE)
        .write("good.yaml", object("good", good))
        .write("bad.yaml", object("bad", bad))
        .write("odd.yaml", object("odd", "- {name: r, matchFeatures: [{feature: a.b}]}"))
        .write("zone.yaml", object("zone", "- {name: r, labels: {topology.kubernetes.io/zone: a}}"))
        .write("hollow.yaml", object("hollow", ""))
        .write("master.conf", "extraLabelNs: [topology.kubernetes.io]")
        .write("garbled.yaml", "a: [");
    desk
}

#[test]
fn exit_codes() {
    let desk = desk();
    for (line, code, said) in [
        ("validate -f good.yaml --strict", 0, "Checked 1 rule in 1 object: 0 errors, 0 warnings"),
        ("validate --nodefeaturerule-file good.yaml odd.yaml", 0, "2 objects: 0 errors, 1 warning"),
        ("validate odd.yaml --strict", 1, "odd.yaml:6"),
        ("validate -f - < bad.yaml", 1, "<stdin>:6"),
        ("validate garbled.yaml good.yaml", 1, "1 object: 1 error"),
        ("validate zone.yaml", 1, "reserved"),
        ("validate zone.yaml --master-config master.conf", 0, "0 errors"),
        ("validate zone.yaml --master-config garbled.yaml", 2, "garbled.yaml:1"),
        ("validate node.yaml", 2, "holds only other kinds"),
        ("validate absent.yaml", 2, "absent.yaml: cannot be read"),
        ("validate", 2, "--nodefeaturerule-file"),
        ("dryrun --nodefeaturerule-file good.yaml --nodefeature-file node.yaml", 0, "1 of 1 rule"),
        ("dryrun -f good.yaml -n - -o yaml < node.yaml", 0, "v: \"on\""),
        ("dryrun -f good.yaml bad.yaml -n node.yaml", 1, "FAILED RULE"),
        ("dryrun -f zone.yaml -n node.yaml", 1, "REJECTED"),
        ("dryrun -f good.yaml garbled.yaml -n node.yaml", 1, "garbled.yaml:1"),
        ("dryrun -f good.yaml -n node.yaml garbled.yaml", 1, "garbled.yaml:1"),
        ("dryrun -f garbled.yaml -n node.yaml", 2, "garbled.yaml: invalid YAML"),
        ("dryrun -f good.yaml -n good.yaml", 2, "found no NodeFeature or output"),
        ("dryrun -f hollow.yaml -n node.yaml -o json", 1, "\"object\": \"hollow\""),
        ("dryrun -f - -n -", 2, "only once"),
        ("completion bash", 0, "--strict"),
    ] {
        let run = desk.run(line);
        let all = run.out + &run.err;
        assert!(run.code == code && all.contains(said), "{line} gave {}:\n{all}", run.code);
    }
}

#[test]
fn dryrun_prints_its_json_even_when_rules_fail() {
    let desk = desk();
    let mut printed =
        desk.run("dryrun -f good.yaml -f bad.yaml -f zone.yaml -n node.yaml -o json").json();
    assert!(printed["failedRules"][0]["error"].take().to_string().contains("Near"));
    assert!(printed["rejected"][0]["reason"].take().to_string().contains("reserved"));
    let expected = json!({
        "labels": {"feature.node.kubernetes.io/major": "6", "feature.node.kubernetes.io/own": "x"},
        "annotations": {"feature.node.kubernetes.io/note": "hi"},
        "extendedResources": {"feature.node.kubernetes.io/slots": "2Ki"},
        "taints": [{"key": "a.io/t", "value": "", "effect": "NoSchedule"}],
        "matched": {"major": "@kernel.version.major", "v": "on", "topology.kubernetes.io/zone": "a"},
        "failedRules": [{"object": "bad", "rule": "broken", "error": null}],
        "rejected": [{"kind": "label", "name": "topology.kubernetes.io/zone", "reason": null}],
    });
    assert_eq!(printed, expected);
}

#[test]
fn dryrun_keeps_nodes_apart() {
    let desk = desk();
    desk.write("two.yaml", format!("{NODE}\n---\n{}", NODE.replace("n1", "n2").replace('6', "5")));
    let printed = desk.run("dryrun -f good.yaml -n two.yaml -o json").json();
    let major = |node| &printed["nodes"][node]["labels"]["feature.node.kubernetes.io/major"];
    assert_eq!([major("n1"), major("n2")], ["6", "5"]);
}

#[test]
fn a_folder_gives_each_data_file_once() {
    let desk = Desk::new();
    desk.write("d/a.yaml", object("a", "[]"))
        .write("d/sub/b.YML", object("b", "[]"))
        .write("d/.git/c.yaml", "[")
        .write("d/README.md", "[");
    std::os::unix::fs::symlink("..", desk.0.path().join("d/sub/loop")).expect("a link");
    let expected = json!({"errors": 0, "warnings": 0, "objects": 2, "rules": 0, "findings": []});
    assert_eq!(desk.run("validate d d/a.yaml -o json").json(), expected);
}

#[test]
fn files_cannot_command_the_terminal() {
    let desk = desk();
    let rule =
        "- {name: \"\\e[2J\", labels: {\"a\\x9b\": b\u{202e}}, annotations: {a: \"\\e]0;\\a\"}}";
    desk.write("evil\u{1b}[1m.yaml", object("evil", rule));
    for (command, shown) in [("validate", "[1m.yaml"), ("dryrun -n node.yaml", "]0;")] {
        for format in ["text", "json", "yaml"] {
            let run = desk.run(&format!("{command} -f evil\u{1b}[1m.yaml -o {format}"));
            let all = run.out + &run.err;
            assert!(all.contains(shown), "{all}");
            assert!(!all.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{all:?}");
            // To YAML, a change of writing direction is printable.
            assert!(format == "yaml" || !all.contains('\u{202e}'), "{all:?}");
        }
    }
}

#[test]
fn no_color_beats_a_terminal() {
    let desk = desk();
    let mut command = desk.command("validate bad.yaml");
    command.env("CLICOLOR_FORCE", "1");
    assert!(Run::of(&mut command).out.contains('\u{1b}'));
    assert!(!Run::of(command.env("NO_COLOR", "1")).out.contains('\u{1b}'));
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let desk = desk();
    let (reader, writer) = std::io::pipe().expect("a pipe");
    drop(reader);
    let run = Run::of(desk.command("validate bad.yaml").stdout(writer));
    assert_eq!((run.code, &*run.err), (1, ""));

    let full = std::fs::File::options().write(true).open("/dev/full").expect("/dev/full");
    let run = Run::of(desk.command("validate good.yaml").stdout(full));
    assert!(run.code == 2 && run.err.contains("cannot write"), "{}", run.err);
}

#[test]
fn dryrun_says_which_groups_a_node_is_in() {
    let desk = desk();
    let group = |metadata: &str, op: &str| {
        let term = format!("{{feature: kernel.version, matchExpressions: {{major: {op}}}}}");
        format!(
            "apiVersion: nfd.k8s-sigs.io/v1alpha1\nkind: NodeFeatureGroup\nmetadata: {{{metadata}}}
spec: {{featureGroupRules: [{{name: r, matchFeatures: [{term}]}}]}}\n---\n"
        )
    };
    let groups = group("name: new, namespace: a", "{op: In, value: ['5']}")
        + &group("name: new, namespace: a", "{op: In, value: ['6']}")
        + &group("name: old", "{op: Lt, value: ['6']}");
    desk.write("groups.yaml", &groups).write("odd.yaml", group("name: odd", "{op: Near}"));

    let run = desk.run("dryrun -f groups.yaml -n node.yaml -o json");
    assert_eq!((run.code, &run.json()["groups"]), (0, &json!({"a/new": true, "old": false})));
    let run = desk.run("dryrun -f groups.yaml good.yaml -n node.yaml");
    assert!(run.out.contains("GROUP  MEMBER\na/new  yes\nold    no\n"), "{}", run.out);
    let run = desk.run("dryrun -f odd.yaml -n node.yaml -o json");
    assert_eq!((run.code, &run.json()["failedRules"][0]["object"]), (1, &json!("odd")));
}

#[test]
fn a_snapshot_stands_for_its_machine() {
    use nfd_sources::{CONFIG_FILE, Host, Scanner, Snapshot, SourceName};

    let desk = desk();
    let config = "core: {featureSources: [kernel], labelWhiteList: major}";
    desk.write("host/proc/sys/kernel/osrelease", "7.1.0\n")
        .write(&format!("host{CONFIG_FILE}"), config);
    let snapshot = Snapshot::of(&Host::open(desk.0.path().join("host")).expect("a host"));
    snapshot.host().read(CONFIG_FILE, 100).expect("the config");
    let mut kernel = Scanner::new(SourceName::Kernel, snapshot.host(), "").expect("a source");
    kernel.scan(&Default::default());
    let mut bytes = Vec::new();
    snapshot.write(&mut bytes).expect("an archive");
    desk.write("nodes/a.tar.gz", &bytes).write("cut.tar.gz", &bytes[..bytes.len() - 9]);

    let labels = json!({
        "feature.node.kubernetes.io/kernel-version.major": "7",
        "feature.node.kubernetes.io/major": "7",
    });
    for path in ["nodes/a.tar.gz", "nodes", "- < nodes/a.tar.gz"] {
        assert_eq!(
            desk.run(&format!("dryrun -o json -f good.yaml -n {path}")).json()["labels"],
            labels
        );
    }
    let run = desk.run("dryrun -f good.yaml -n cut.tar.gz nodes");
    assert!(run.code == 1 && run.err.contains("cut.tar.gz") && run.out.contains("1 of 1 rule"));

    let case = "{name: c, features: nodes, expect: {labels: {major: 7}}}";
    desk.write("suite.yaml", format!("rules: [good.yaml]\ncases: [{case}]"));
    assert_eq!(desk.run("verify suite.yaml").code, 0);
}
