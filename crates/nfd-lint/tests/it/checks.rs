use crate::{assert_finds, brief, lint, object};

/// The lines of a table of `input => finding`, where an input alone has no finding.
fn cases(table: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = table.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| line.split_once(" => ").unwrap_or((line, "")))
}

/// `feature key: expression` as a term.
fn term(short: &str) -> String {
    let (feature, expression) = short.split_once(' ').expect("a feature and an expression");
    format!("{{feature: {feature}, matchExpressions: {{{expression}}}}}")
}

#[test]
fn expressions() {
    let table = r#"
        local.label a: {op: Gt, value: ["-1"]}
        local.label a: {op: exist} => E expression «exist» did you mean `Exists`?
        local.label a: {op: Equals, value: [b]} => E expression «Equals» did you mean `In`?
        local.label a: {op: Resembles} => E expression «Resembles» use one of In, NotIn
        local.label a: {value: [b]} => E expression «{value: [b]}» add one, such as `op: In`
        local.label a:  => E expression «a» add one, such as `op: Exists`
        local.label a: {op: In} => E expression «{op: In}» add `value
        local.label a: {op: In, value: b} => E schema «b» write a list
        local.label a: [b] => E schema «[b]» write `key: value` pairs
        local.label a: {op: IsTrue, value: ["true"]} => E expression «["true"]» remove `value`
        local.label a: {op: Gt, value: ["1", "2"]} => E expression «["1", "2"]» for a range
        local.label a: {op: GtLt, value: ["1"]} => E expression «["1"]» give the lower and the upper
        local.label a: {op: GtLt, value: ["2", "1"]} => E expression «["2", "1"]» put the lower
        local.label a: {op: GtLt, value: ["1", "2"]} => W never-matches «["1", "2"]»
        local.label a: {op: GeLe, value: ["1", "2"]}
        local.label a: {op: GeLe, value: ["6.1", "5.9"], type: version} => W never-matches
        local.label a: {op: GeLe, value: ["6.1", "6.1"], type: version}
        local.label a: {op: Gt, value: [4Gi]} => E expression «4Gi» add `type: quantity`
        local.label a: {op: Gt, value: [4GB]} => E expression «4GB» write decimal digits
        local.label a: {op: GtLt, value: ["1", "2"], type: quantity}
        local.label a: {op: Gt, value: [4GB], type: quantity} => E expression «4GB» write a number with k
        local.label a: {op: GeLe, value: [1Ti, 1T], type: quantity} => E expression «[1Ti, 1T]» put the lower
        kernel.version full: {op: GeLe, value: [5.14.0-427.el9_4.x86_64, "6.6.56+"], type: version}
        pci.device _count: {op: Lt, value: ["8"]}
        pci.device _count: {op: Lt, value: ["0"]} => W never-matches «["0"]» for none
        pci.device _count: {op: In, value: [eight]} => W never-matches «eight» write decimal digits
        node.label example.com/pool: {op: In, value: [train]}
        node.label pool=train: {op: Exists} => W never-matches «pool=train» give the key alone
        node.label feature.node.kubernetes.io/gpu: {op: Exists} => W never-matches «feature.node.kubernetes.io/gpu» test an earlier
        node.labels pool: {op: Exists} => W unknown-feature «node.labels» did you mean `node.label`?
        node.info kernelVersion: {op: Ge, value: [5.14.0-427.el9_4.x86_64], type: version}
        node.info kubeletversion: {op: Exists} => W unknown-feature «kubeletversion» did you mean `kubeletVersion`?
        pci.device _count: {op: Exists} => E expression «Exists» compare it
        cpu.cpuid _count: {op: Ge, value: ["2"]} => W expression «_count» to count its elements
        local.label a: {op: Gt, value: ["5.15"]} => E expression «"5.15"» add `type: version`
        local.label a: {op: Gt, value: [new], type: version} => E expression «new» write up to three
        local.label a: {op: Gt, value: ["1"], type: semver} => E expression «semver» write `type: version`
        local.label a: {op: In, value: ["1"], type: version} => W expression «version» remove it
        local.label a: {op: InRegexp, value: [ok, "(?=x)"]} => E expression «"(?=x)"» use Go's syntax
        local.label a: {op: InRegexp, value: ["*.x"]} => E expression «"*.x"» this is a regexp
        local.label a: {op: In, values: [b], value: [b]} => E unknown-field «values» did you mean `value`?
        local.label a: {Op: Exists} => E unknown-field «Op» write `op`
        kernel.config A: {op: In, value: [y]} => E unquoted «y» write "y"
        pci.device class: {op: In, value: [0300]} => E unquoted «0300» write "0300"
        cpu.cpuid AVX: {op: IsTrue} => W never-matches «IsTrue» write `{op: Exists}`
        cpu.cpuid AVX10_VERSION: {op: Ge, value: ["1"]}
        cpu.cpuid avx2: {op: Exists} => W unknown-feature «avx2» did you mean `AVX2`?
        kernel.loadedmodule a: {op: NotIn, value: [b]} => W never-matches «NotIn» write `{op: DoesNotExist}`
        kernel.loadedmodule vfio-pci: {op: Exists} => W unknown-feature «vfio-pci» did you mean `vfio_pci`?
        kernel.config CONFIG_A: {op: Exists} => W unknown-feature «CONFIG_A» did you mean `A`?
        kernel.config A: {op: IsTrue} => W never-matches «IsTrue»
        PCI.Device vendor: {op: In, value: [10de]}
        pci.device vendor: {op: In, value: [10de, "0x10DE"]} => W device-id «"0x10DE"» write "10de"
        pci.device vendor: {op: NotIn, value: ["10de,8086"]} => W device-id «"10de,8086"» give each id
        pci.device class: {op: In, value: ["300"]} => W device-id «"300"» write "0300"
        pci.device class: {op: In, value: ["0x030200"]} => W device-id «"0x030200"» write "0302"
        pci.device class: {op: In, value: ["03"]} => W device-id «"03"» for a whole class
        pci.device device: {op: InRegexp, value: ["^0BD"]} => W device-id «"^0BD"» write "^0bd"
        pci.device device: {op: InRegexp, value: ["(?i)^0BD"]}
        pci.device vendr: {op: Exists} => W unknown-feature «vendr» did you mean `vendor`?
        usb.device class: {op: In, value: [ff, "000E"]} => W device-id «"000E"» write "0e"
        usb.device serial: {op: In, value: [AB12]}
        pci.devices a: {op: Exists} => W unknown-feature «pci.devices» did you mean `pci.device`?
        cpu.sgx a: {op: Exists} => W unknown-feature «cpu.sgx» did you mean `cpu.security`?
        storage.disk a: {op: Exists} => W unknown-feature «storage.disk» use one of storage.block
        cpu a: {op: Exists} => E unknown-feature «cpu» use one of cpu.coprocessor
        pci/device a: {op: Exists} => E unknown-feature «pci/device» write `pci.device`
        pci_device a: {op: Exists} => E unknown-feature «pci_device» did you mean `pci.device`?
        cpu.model.family a: {op: Exists} => E unknown-feature «cpu.model.family» write `cpu.model`, and test `family`
        vendor. a: {op: Exists} => E unknown-feature
        vendor.io.gpu a: {op: Exists} => W unknown-feature
        cpu.model vendor_id: {op: In, value: [Intel, AMD, ARM, IBM_S390]}
        cpu.model vendor_id: {op: In, value: [GenuineIntel]} => W never-matches «GenuineIntel» write "Intel"
        cpu.model vendor_id: {op: NotIn, value: [amd]} => W never-matches «amd» write "AMD"
        cpu.model vendor_id: {op: InRegexp, value: [^Genuine]} => W never-matches «InRegexp» it is one of
        cpu.model id: {op: In, value: ["0x8f"]} => W never-matches «"0x8f"» write "143"
        kernel.version major: {op: In, value: ["6", "5.15"]} => W never-matches «"5.15"» write decimal
        kernel.config A: {op: In, value: ["y", m, "250"]}
        kernel.config A: {op: In, value: ["n"]} => W never-matches «"n"» an option that is off
        kernel.config A: {op: In, value: ["true"]} => W never-matches «"true"» write "y"
        cpu.security sgx.enabled: {op: IsTrue}
        cpu.security sgx.enabled: {op: IsFalse} => W never-matches «IsFalse» it is "true" or absent
        storage.block rotational: {op: IsFalse} => W never-matches «IsFalse» it is one of 0, 1
        storage.block rotational: {op: In, value: ["false"]} => W never-matches «"false"» write "0"
        network.device operstate: {op: In, value: [UP]} => W never-matches «UP» write "up"
        network.device sriov_numvfs: {op: IsTrue} => W never-matches «IsTrue» it is a number
        vendor.gpu a: {op: Exists} => W unknown-feature «vendor.gpu» check that a NodeFeature
    "#;
    for (short, expected) in cases(table) {
        let all = format!("matchFeatures: [{}]", term(short));
        for matcher in [format!("matchAny: [{{{all}}}]"), all] {
            assert_finds(&object("o", &format!("[{{name: r, {matcher}}}]")), expected);
        }
    }
}

#[test]
fn outputs_and_templates() {
    let table = r#"
        labels: {a: b, example.com/c: "", d: "@kernel.version.major", e: "@rule.matched.a"}
        labels: {kubernetes.io/a: b} => E output «kubernetes.io/a» write `a`
        labels: {a b: c} => E output «a b» write `a_b`
        labels: {a: "Xeon(R) Gold"} => E output «"Xeon(R) Gold"» write "Xeon_R__Gold"
        labels: {a: "{{ .x }}"} => E output «"{{ .x }}"» templates go in
        labels: {a: true} => E unquoted «true» write "true"
        labels: {a: } => W output «a» write "true"
        labels: {a: b, a: c} => W duplicate «a»
        labels: {a: b, feature.node.kubernetes.io/a: c} => W conflict «feature.node.kubernetes.io/a» remove one
        labels: {a: "@kernel.version"} => E output «"@kernel.version"» name an attribute
        labels: {a: "@kernel.version.mayor"} => W unknown-feature «"@kernel.version.mayor"» did you mean `major`?
        labels: {a: "@pci.device.vendor"} => W output «"@pci.device.vendor"» print the value
        annotations: {a: "any text, @ too"}
        annotations: {a: "@platform-team"}
        annotations: {a: "@cpu.model.family"} => W output «"@cpu.model.family"» only labels
        vars: {a: "@cpu.model.family"} => W output «"@cpu.model.family"» only labels
        annotations: {profile.node.kubernetes.io/a: b} => E output «profile.node.kubernetes.io/a»
        extendedResources: {a: 2GB} => E output «2GB» write a count
        taints: [{key: a, effect: NoSchedule}] => E output «a» write `feature.node.kubernetes.io/a`
        taints: [{key: a.io/b, effect: noexecute}] => E output «noexecute» write `effect: NoExecute`
        taints: [{key: a.io/b, effect: NoExecute}]
        matchAny: [{}] => E schema «{}» add `matchFeatures`
        matchAny: [{matchFeatures: [{}]}] => E schema «{}» add one, such as `feature
        matchAny: [{matchFeatures: [{feature: cpu.cpuid, matchName: {op: DoesNotExist}}]}] => W never-matches
        matchOn: [] => E unknown-field «matchOn» write it as `matchFeatures`
        labelsTemplate: "{{ range .pci.device }}{{ .vendor }}={{ (index $.pci.device 3).class }}{{ end }}"
        labelsTemplate: "a={{ nope }}" => E template «nope»
        varsTemplate: "a={{ now }}" => E template «now»
        labels: {a: "@node.label.topology.kubernetes.io/zone"}
        labels: {a: "@node.info.bootID"} => W unknown-feature
        annotationsTemplate: "a={{ nope }}" => E template «nope»
        extendedResourcesTemplate: "a" => E template «"a"» make every line
        labelsTemplate: "a={{ len .usb.device }}" => E template «.usb.device» a template sees only
        labelsTemplate: "a={{ (first .pci.device).Vendor }}" => E template
        labelsTemplate: "a" => E template «"a"» make every line
        labelsTemplate: "{{ repeat 1000000000 `a` }}" => E template
    "#;
    for (fields, expected) in cases(table) {
        let rules = format!("[{{name: r, matchFeatures: [{{feature: pci.device}}], {fields}}}]");
        assert_finds(&object("o", &rules), expected);
    }
}

#[test]
fn whole_rules_and_their_order() {
    let table = r#"
        {labels: {a: b}} => E schema «{labels: {a: b}}» add `name`
        {name: r, taints: [{key: a.io/b, effect: NoExecute}]} => W taints-all «taints»
        {name: r, taints: [{key: a.io/b, effect: NoExecute}], matchAny: [{matchFeatures: []}]} => W taints-all
        {name: r, labelsTemplate: a=b} => W template «labelsTemplate» add the terms
        {name: p, vars: {key: x}}, {name: r, READS}
        {name: r, READS}, {name: p, labels: {key: x}} => W rule-order «key» move that rule above
        {name: r, READS}, {name: p, ANY, varsTemplate: "key={{ 1 }}"} => W rule-order «key» move that
        {name: r, READS, vars: {key: x}} => W rule-order «key» a rule sees only
        {name: p, ANY, varsTemplate: "{{ `key` }}=1"}, {name: r, READS}
        {name: p, vars: {kay: x}}, {name: r, READS} => W rule-order «key» did you mean `kay`?
        {name: p, labels: {feature.node.kubernetes.io/key: x}}, {name: r, READS} => W rule-order «key» did you mean `feature.
        {name: p, labels: {a: x}}, {name: r, labels: {a: x}}
        {name: p, labels: {a: x}}, {name: r, labels: {feature.node.kubernetes.io/a: z}} => W conflict
        {name: p, extendedResources: {a: "1"}}, {name: r, extendedResources: {a: "2"}} => W conflict
    "#;
    let reads = format!("matchFeatures: [{}]", term("rule.matched key: {op: Exists}"));
    for (rules, expected) in cases(table) {
        let rules =
            rules.replace("READS", &reads).replace("ANY", "matchFeatures: [{feature: cpu.model}]");
        assert_finds(&object("o", &format!("[{rules}]")), expected);
    }

    let setter = "[{name: p, vars: {key: x}}]";
    let reader = object("m", &format!("[{{name: r, {reads}}}]"));
    assert_finds(&format!("{reader}---\n{}", object("a", setter)), "");
    assert_finds(
        &format!("{}---\n{reader}", object("z", setter)),
        "W rule-order «key» objects run in",
    );
}

#[test]
fn rules_that_exclude_each_other_do_not_conflict() {
    let table = r#"
        local.label a: {op: In, value: [p]} / local.label a: {op: In, value: [q]}
        local.label a: {op: In, value: [p]} / local.label a: {op: In, value: [p, q]} => W conflict
        local.label a: {op: In, value: [p]} / local.label b: {op: In, value: [q]} => W conflict
        local.label a: {op: NotIn, value: [p]} / local.label a: {op: In, value: [p]}
        system.name nodename: {op: InRegexp, value: [^east.*]} / system.name nodename: {op: InRegexp, value: [^west, ^north]}
        system.name nodename: {op: InRegexp, value: [^east]} / system.name nodename: {op: InRegexp, value: [^west, gpu]} => W conflict
        local.label a: {op: IsTrue} / local.label a: {op: IsFalse}
        cpu.cpuid AVX: {op: Exists} / cpu.cpuid AVX: {op: DoesNotExist}
        local.label a: {op: Lt, value: ["8"]} / local.label a: {op: Ge, value: ["8"]}
        local.label a: {op: Lt, value: ["9"]} / local.label a: {op: Gt, value: ["7"]} => W conflict
        local.label a: {op: Lt, value: ["9"]} / local.label a: {op: Lt, value: ["7"]} => W conflict
        local.label a: {op: Lt, value: ["6.1"], type: version} / local.label a: {op: Ge, value: ["6.1"], type: version}
        local.label a: {op: Lt, value: ["6.2"], type: version} / local.label a: {op: Gt, value: ["6.1"], type: version} => W conflict
        pci.device vendor: {op: In, value: [10de]} / pci.device vendor: {op: In, value: [15b3]} => W conflict
        pci.device vendor: {op: In, value: [10de]} / rule.matched tier: {op: DoesNotExist}
    "#;
    for (terms, expected) in cases(table) {
        let rules = terms.split(" / ").zip(["low", "high"]).map(|(short, value)| {
            format!("{{name: r, labels: {{tier: {value}}}, matchFeatures: [{}]}}", term(short))
        });
        assert_finds(
            &object("o", &format!("[{}]", rules.collect::<Vec<_>>().join(", "))),
            expected,
        );
    }
}

#[test]
fn a_fault_in_a_template_has_its_line_in_the_file() {
    let rules = "\n  - name: r\n    labelsTemplate: |\n      a=1\n\n      b={{ nope }}";
    for line_end in ["\n", "\r\n"] {
        let finding = lint(object("o", rules).replace('\n', line_end)).remove(0);
        assert_eq!(finding.line, Some(10));
        assert_eq!(finding.source.expect("a source line").text, "      b={{ nope }}");
        assert_eq!((finding.object, finding.rule), (Some("o".into()), Some("r".into())));
    }
}

#[test]
fn a_group_has_its_own_rule_matched() {
    let group = format!(
        "apiVersion: nfd.k8s-sigs.io/v1alpha1\nkind: NodeFeatureGroup\nmetadata: {{name: g}}\n\
         spec: {{featureGroupRules: [{{name: r, matchFeatures: [{}]}}]}}",
        term("rule.matched key: {op: Exists}")
    );
    let rules = object("a", "[{name: p, vars: {key: x}}]");
    assert_finds(&format!("{rules}---\n{group}"), "W rule-order «key» only the labels");
}

#[test]
fn rules_that_build_on_exclusive_rules_do_not_conflict() {
    for (second_vendor, expected) in [("AMD", ""), ("AMD, Intel", "W conflict")] {
        let rules = [("a", "Intel"), ("b", second_vendor)].map(|(var, vendor)| {
            let sets = term(&format!("cpu.model vendor_id: {{op: In, value: [{vendor}]}}"));
            let reads = term(&format!("rule.matched {var}: {{op: Exists}}"));
            format!(
                "{{name: p, vars: {{{var}: x}}, matchFeatures: [{sets}]}}, \
                 {{name: r, labels: {{tier: {var}}}, matchFeatures: [{reads}]}}"
            )
        });
        assert_finds(&object("o", &format!("[{}]", rules.join(", "))), expected);
    }
}

#[test]
fn a_template_that_fails_wherever_its_rule_matches_is_an_error() {
    let table = r#"
        matchFeatures: [GPU] / {{ range .pci.device }}{{ .vendor }}=1{{ end }}
        matchFeatures: [GPU] / a={{ .pci.device.vendor }} => E template
        matchFeatures: [GPU] / {{ range .pci.device }}{{ .Vendor }}=1{{ end }} => E template «.Vendor»
        matchFeatures: [GPU] / {{ range .pci.device }}{{ if gt .numa_node 0 }}a=1{{ end }}{{ end }} => E template
        matchFeatures: [GPU] / {{ range .pci.device }}{{ .vendor }}{{ end }} => E template
        matchFeatures: [GPU] / a={{ upper }} => E template
        matchFeatures: [GPU] / {{ range 2000 }}{{ range 2000 }}{{ end }}{{ end }} => E template
        matchFeatures: [GPU] / {{ range .pci.device }}{{ if ne .vendor `10de` }}{{ .nope }}{{ end }}{{ end }} => W template
        matchFeatures: [GPU] / {{ range .pci.device }}{{ if eq .vendor `10de` }}{{ continue }}{{ end }}{{ .nope }}{{ end }} => W template
        matchFeatures: [GPU] / {{ range .pci.device }}a={{ or (eq .vendor `10de`) .nope }}{{ end }} => W template
        matchFeatures: [GPU] / {{ range .pci.device }}a{{ if eq .vendor `10de` }}=1{{ end }}{{ end }} => W template
        matchFeatures: [GPU] / {{ range .pci.device }}a={{ (split `:` .address)._1 }}{{ end }}
        matchFeatures: [LINE] / {{ range .local.feature }}{{ .Value }}{{ end }} => W template
        matchAny: [{matchFeatures: [GPU]}, {matchFeatures: [LINE]}] / a={{ len .pci.device }} => W template
        matchAny: [{matchFeatures: [GPU]}, {matchFeatures: [LINE]}] / a={{ len .usb.device }} => E template
        matchAny: [{matchFeatures: [GPU]}], matchFeatures: [LINE] / a={{ len .pci.device }} => E template
        matchFeatures: [GPU, VGA] / a={{ len .pci.device }} => W template «.pci.device» put all the expressions
        matchFeatures: [GPU, VGA] / a={{ $.pci.device | len }} => W template
        matchFeatures: [GPU, VGA] / {{ range .pci.device }}{{ .vendor }}=1{{ end }}
        matchFeatures: [GPU, NIC] / a={{ len .pci.device }}
    "#;
    let terms = [
        ("GPU", "pci.device vendor: {op: In, value: [10de]}"),
        ("NIC", "pci.device vendor: {op: In, value: [15b3]}"),
        ("VGA", "pci.device class: {op: In, value: ['0300']}"),
        ("LINE", "local.feature a: {op: Exists}"),
    ];
    for (case, expected) in cases(table) {
        let (matcher, template) = case.split_once(" / ").expect("a matcher and a template");
        let matcher = terms
            .iter()
            .fold(matcher.to_owned(), |text, (name, short)| text.replace(name, &term(short)));
        let rules = format!("[{{name: r, {matcher}, labelsTemplate: \"{template}\"}}]");
        assert_finds(&object("o", &rules), expected);
    }
}

#[test]
fn rules_that_are_over_a_budget_together_are_reported_once_an_object() {
    let printing =
        |text: &str| format!("matchFeatures: [{{feature: cpu.model}}], labelsTemplate: \"{text}\"");
    let spin = printing("{{ range 450 }}{{ range 1000 }}{{ end }}{{ end }}");
    let lines = |count| printing(&r"{{ range $i := N }}a{{ $i }}=1\n{{ end }}".replace('N', count));
    let pattern = term("local.label a: {op: InRegexp, value: ['[a-z]{0,1000}[a-y]{0,1000}b']}");
    for (fields, count, expected, message) in [
        (spin.clone(), 2, "", ""),
        (
            spin.clone(),
            10,
            "W budget «name»",
            "2000000 steps for the rules of one object, and so do",
        ),
        (format!("matchFeatures: [{pattern}]"), 200, "E budget", "12 MiB of compiled regexps"),
        ("vars: {a: b}".to_owned(), 5001, "E budget", "may have 5000 rules"),
        (lines("2100"), 1, "W budget", "over limits.outputsPerNode (2000)"),
        (lines("300"), 1, "W budget", "over limits.bytesPerFleet (25165824) in a large fleet"),
    ] {
        let text =
            object("o", &format!("[{}]", vec![format!("{{name: r, {fields}}}"); count].join(", ")));
        assert_finds(&text, expected);
        assert!(lint(&text).iter().all(|finding| finding.message.contains(message)), "{message}");
    }
    let objects =
        (0..10).map(|number| object(&format!("o{number}"), &format!("[{{name: r, {spin}}}]")));
    let findings = lint(Vec::from_iter(objects).join("---\n"));
    assert!(findings[0].message.ends_with("for the rules of all objects together"), "{findings:?}");
}

#[test]
fn an_object_for_which_the_others_leave_no_room_is_an_error() {
    let rules = format!("[{}]", vec!["{name: r, vars: {a: b}}"; 4000].join(", "));
    let objects = |count| Vec::from_iter((0..count).map(|n| object(&format!("o{n}"), &rules)));
    assert_finds(&objects(2).join("---\n"), "");
    let findings = lint(objects(3).join("---\n"));
    assert_eq!(
        Vec::from_iter(findings.iter().map(brief)),
        ["E budget «name» a master reads none of them"]
    );
    assert!(findings[0].message.ends_with("of the 16384 KiB for all objects of its kind"));
}

#[test]
fn a_label_that_another_rule_gives_is_not_in_node_label() {
    let unset = term("node.label a.io/tier: {op: DoesNotExist}");
    let giver = format!("{{name: giver, labels: {{a.io/tier: low}}, matchFeatures: [{unset}]}}");
    assert_finds(&object("o", &format!("[{giver}]")), "");
    let rules = format!("[{giver}, {{name: reader, matchFeatures: [{unset}]}}]");
    assert_finds(&object("o", &rules), "W never-matches «a.io/tier» test an earlier rule's label");
}
