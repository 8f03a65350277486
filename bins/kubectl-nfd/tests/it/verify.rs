use serde_json::json;

use crate::{Desk, Run, object};

const RULES: &str = "- name: nvidia
  vars: {nvidia: 'true'}
  matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [10de]}}}]
- name: gpu
  labels: {gpu: 'true'}
  annotations: {note: hi}
  extendedResources: {a.io/memory: 2Ki}
  taints: [{key: a.io/gpu, value: x, effect: NoSchedule}]
  matchFeatures: [{feature: rule.matched, matchExpressions: {nvidia: {op: IsTrue}}}]";

fn node(name: &str, vendor: &str) -> String {
    let features =
        json!({"instances": {"pci.device": {"elements": [{"attributes": {"vendor": vendor}}]}}});
    let spec = json!({"labels": {"own": "1"}, "features": features});
    json!({"kind": "NodeFeature", "metadata": {"name": name}, "spec": spec}).to_string()
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("t/rules.yaml", object("site", RULES))
        .write("t/nodes/gpu.json", node("g", "10de"))
        .write("t/nodes/cpu.json", node("c", "8086"));
    desk
}

/// A suite of one case, which is on line 3.
fn suite(rules: &str, features: &str, rest: &str) -> String {
    format!("rules: [{rules}]\ncases:\n- {{name: c, features: nodes/{features}, {rest}}}\n")
}

#[track_caller]
fn assert_verifies(desk: &Desk, suite: &str, code: i32, said: &str) {
    desk.write("t/suite.yaml", suite);
    let run = desk.run("verify t/suite.yaml");
    let all = run.out + &run.err;
    assert!(run.code == code && all.contains(said), "{suite}\ngave {}:\n{all}", run.code);
}

#[test]
fn what_is_expected_is_compared_with_what_the_master_gives() {
    let desk = desk();
    let all = "labels: {gpu: true}, annotations: {note: hi}, extendedResources: {a.io/memory: 2Ki}";
    for (node, expect, difference) in [
        ("gpu", "labels: {gpu: true, own: 1}", ""),
        ("gpu", "labels: {feature.node.kubernetes.io/gpu: 'true'}", ""),
        ("gpu", "labels: {gpu: 'false'}", r#"wanted "false", got "true" from rule "gpu" of site"#),
        ("gpu", "labels: {gpu: null}", r#"gpu: wanted none, got "true""#),
        ("gpu", "labels: {b.io/gpu: true}", "No rule names b.io/gpu."),
        ("gpu", "labels: {note: hi}", r#"wanted "hi", got none"#),
        ("cpu", "labels: {gpu: null}", ""),
        ("cpu", "labels: {gpu: ''}", r#"wanted "", got none"#),
        ("cpu", "labels: {gpu: true}", r#"MISS  vendor  wants In [10de]  is "8086""#),
        ("gpu", "extendedResources: {a.io/memory: 2048}", ""),
        ("gpu", "extendedResources: {a.io/memory: 2k}", r#"wanted "2k", got "2Ki""#),
        ("gpu", "taints: {'a.io/gpu:NoSchedule': x, 'a.io/gpu:NoExecute': null}", ""),
        ("gpu", "taints: {a.io/gpu: x}", ""),
        ("gpu", "taints: {a.io/gpu: null}", "taint a.io/gpu:NoSchedule: wanted none"),
        ("gpu", "taints: [{key: a.io/gpu, value: x, effect: NoSchedule}]", ""),
        ("gpu", "taints: [{key: a.io/gpu, value: x, effect: NoExecute}]", "got none"),
        ("gpu", "taints: []", "wanted none"),
        ("cpu", "taints: []", ""),
        ("cpu", "exact: true", ""),
        ("gpu", "exact: true, labels: {gpu: true}", "annotation feature.node.kubernetes.io/note"),
        ("gpu", &format!("exact: true, {all}"), "taint a.io/gpu:NoSchedule: wanted none"),
        ("gpu", &format!("exact: true, {all}, taints: {{a.io/gpu: x}}"), ""),
    ] {
        let suite = suite("rules.yaml", &format!("{node}.json"), &format!("expect: {{{expect}}}"));
        let (code, said) = if difference.is_empty() { (0, "1 passed") } else { (1, difference) };
        assert_verifies(&desk, &suite, code, said);
    }
    let beside = suite("rules.yaml", "gpu.json", "exact: true, expect: {labels: {gpu: true}}");
    assert_verifies(&desk, &beside, 1, "wanted none");
    let both = suite("rules.yaml", "", "expect: {labels: {gpu: true}}");
    assert_verifies(&desk, &both, 1, "ok    c, node g");
}

#[test]
fn a_suite_that_checks_nothing_does_not_pass() {
    let desk = desk();
    let named = "{kind: NodeFeature, metadata: {labels: {nfd.node.kubernetes.io/node-name: m}}}";
    desk.write("t/hollow.yaml", object("hollow", "[]"))
        .write("t/garbled.yaml", "a: [")
        .write("t/slip.yaml", object("slip", "- {name: r, matchFeature: []}"))
        .write("t/nodes/slip.json", r#"{"flags": {}, "instance": {}}"#)
        .write("t/nodes/stray.yaml", format!("{}\n---\n{}", node("c", "8086"), named))
        .write("t/nodes/empty.json", "");
    let absent = "expect: {labels: {gpu: null}}";
    let with = |rest: &str| suite("rules.yaml", "cpu.json", rest);
    for (suite, said) in [
        (String::new(), "this is no suite"),
        (object("o", "[]"), "this is no suite"),
        ("rules: [".into(), "t/suite.yaml:1"),
        ("rules: [rules.yaml]".into(), "the suite has no cases"),
        ("rules: [rules.yaml]\ncases: []".into(), "t/suite.yaml:2"),
        ("rules: [rules.yaml]\ncases: [null]".into(), "`name`"),
        (with(absent).replace("cases", "case"), "did you mean `cases`"),
        (with(absent) + "---\n" + &with(absent), "a suite is one document"),
        (with(""), "`expect`"),
        (with("expect: null"), "`expect`"),
        (with("expect: {}"), "expects nothing"),
        (with("expect: {labels: {}, taints: {}, exact: false}"), "expects nothing"),
        (with("expect: {labels: {gpu: null}, taints: {}}"), "`taints` is empty"),
        (suite("rules.yaml", "stray.yaml", absent), "names no node"),
        (with("expect: {labels: {gpu: null}, taint: {}}"), "did you mean `taints`"),
        (with("expect: {labels: {gpu: true, gpu: null}}"), "duplicate key"),
        (with("expect: {labels: {gpu=true: null}}"), r#"no label can have the name "gpu=true""#),
        (with("expect: {labels: {own: yes}}"), "unquoted yes reads as"),
        (with("expect: {taints: {'a.io/gpu:NoSchedul': null}}"), "the effect \"NoSchedul\""),
        (with("expect: {taints: [{key: a.io/gpu, efect: NoExecute}]}"), "did you mean `effect`"),
        (suite("", "cpu.json", absent), "the suite has no rules"),
        (suite("rules.yaml, gone.yaml", "cpu.json", absent), "t/gone.yaml: cannot be read"),
        (suite("rules.yaml, hollow.yaml", "cpu.json", absent), "t/hollow.yaml holds no rule"),
        (suite("rules.yaml, nodes", "cpu.json", absent), "t/suite.yaml:1"),
        (suite("rules.yaml, garbled.yaml", "cpu.json", absent), "t/garbled.yaml:1"),
        (suite("rules.yaml, slip.yaml", "cpu.json", absent), "did you mean `matchFeatures`"),
        (suite("rules.yaml", "gone.json", absent), "t/suite.yaml:3"),
        (suite("rules.yaml", "empty.json", absent), "holds no NodeFeature"),
        (suite("rules.yaml", "slip.json", absent), "did you mean `instances`"),
    ] {
        assert_verifies(&desk, &suite, 1, said);
    }
    assert_verifies(&desk, &with("expect: {labels: {gup: null}}"), 0, "no rule names gup");
    assert_verifies(&desk, &with(absent), 0, r#"2 rules matched in no case: "nvidia" of site"#);
}

#[test]
fn a_rule_that_fails_or_is_refused_fails_the_case() {
    let desk = desk();
    let broken = "- {name: b, matchFeatures: [{feature: pci.device, matchName: {op: Near}}]}";
    desk.write("t/broken.yaml", object("broken", broken))
        .write("t/zone.yaml", object("zone", "- {name: z, labels: {kubernetes.io/zone: a}}"))
        .write("master.conf", "extraLabelNs: [kubernetes.io]");
    let with =
        |rules, labels| suite(rules, "cpu.json", &format!("expect: {{labels: {{{labels}}}}}"));
    assert_verifies(&desk, &with("broken.yaml", "own: 1"), 1, r#"rule "b" of broken fails"#);
    assert_verifies(&desk, &with("zone.yaml", "own: 1"), 1, "zone is rejected");
    assert_verifies(&desk, &with("zone.yaml", "kubernetes.io/zone: null"), 0, "1 passed");
    assert_verifies(&desk, &with("zone.yaml", "kubernetes.io/zone: a"), 1, "reserved");
    assert_eq!(desk.run("verify t/suite.yaml --master-config master.conf").code, 0);
}

#[test]
fn one_bad_case_suite_or_path_does_not_stop_the_others() {
    let desk = desk();
    let good = suite("rules.yaml", "gpu.json", "expect: {labels: {gpu: true}}");
    let mixed = good.replace("cases:", "cases:\n- {name: bad}").replace("gpu.json", "cpu.json");
    desk.write("t/a.yaml", "cases: [").write("t/b.yaml", mixed).write("t/c.yaml", &good);

    let run = desk.run("verify t -o json");
    let mut printed = run.json();
    assert_eq!(run.code, 1);
    assert_eq!([&printed["passed"], &printed["failed"], &printed["errors"]], [1, 1, 2]);
    let case = &mut printed["suites"][1]["cases"][0];
    assert_eq!(case["mismatches"][0]["rules"].take()[0]["verdict"], "misses");
    let mismatch = json!({
        "kind": "label", "name": "feature.node.kubernetes.io/gpu",
        "wanted": "true", "actual": null, "origin": null, "rules": null,
    });
    let expected = json!({
        "name": "c", "line": 4, "node": "c", "passed": false,
        "mismatches": [mismatch], "failedRules": [], "rejected": [],
    });
    assert_eq!(*case, expected);

    for (path, said) in [("gone.yaml", "gone.yaml: cannot be read"), ("t/nodes", "found no suite")]
    {
        let run = desk.run(&format!("verify {path} t/c.yaml"));
        assert!(run.code == 2 && run.out.contains("1 passed") && run.err.contains(said), "{path}");
    }
}

#[test]
fn a_suite_reads_the_same_however_it_is_saved_and_cannot_command_the_terminal() {
    let desk = desk();
    let plain = suite("rules.yaml", "gpu.json", "expect: {labels: {gpu: true}}");
    assert_verifies(&desk, &format!("\u{feff}{}", plain.replace('\n', "\r\n")), 0, "1 passed");
    let evil = plain.replace("name: c", r#"name: "\e[2J""#).replace("true", r#""\e[1J""#);
    assert_verifies(&desk, &evil, 1, r"FAIL  \u{1b}[2J");
    assert_verifies(&desk, &evil, 1, r#"wanted "\u{1b}[1J""#);
}

#[test]
fn the_cookbook_is_clean_and_its_suite_tries_every_rule() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
    let run = |line| Run::of(Desk::new().command(line).current_dir(examples));
    let checked = run("validate --strict cookbook");
    assert_eq!(checked.code, 0, "{}", checked.out);
    let verified = run("verify suite.yaml -o json");
    let suite = &verified.json()["suites"][0];
    assert_eq!(verified.code, 0, "{}", verified.out);
    assert_eq!((&suite["unmatchedRules"], &suite["findings"]), (&json!([]), &json!([])));
}

#[test]
fn a_case_and_the_flags_say_what_rules_see_of_the_node() {
    let terms = "[{feature: node.label, matchExpressions: {a.io/off: {op: DoesNotExist}}},
        {feature: node.info, matchExpressions: {architecture: {op: In, value: [arm64]}}}]";
    let desk = desk();
    desk.write(
        "t/arm.yaml",
        object("o", &format!("- {{name: r, labels: {{arm: x}}, matchFeatures: {terms}}}")),
    );
    let arm = "nodeInfo: {architecture: arm64}";
    for (node, code, said) in [
        (arm.to_owned(), 0, "1 passed"),
        (format!("{arm}, nodeLabels: {{a.io/off: x}}"), 1, "MISS  a.io/off"),
        ("nodeLabels: {}".into(), 1, "node.info: the node lacks this feature"),
        ("nodeInfo: {arch: arm64}".into(), 1, r#"node.info has no element "arch""#),
    ] {
        let case = format!("{node}, expect: {{labels: {{arm: x}}}}");
        assert_verifies(&desk, &suite("arm.yaml", "cpu.json", &case), code, said);
    }
    for (command, matches) in [("dryrun", "1 of 1 rule matched"), ("explain c", "of o matches")] {
        let run = |flags| desk.run(&format!("{command} -f t/arm.yaml -n t/nodes/cpu.json{flags}"));
        assert!(run(" --node-info architecture=arm64").out.contains(matches));
        assert!(
            !run(" --node-info architecture=arm64 --node-label a.io/off=x").out.contains(matches)
        );
        assert!(run("").err.contains("give --node-label"));
        assert_eq!(run(" --node-info arch=arm64").code, 2);
    }
}
