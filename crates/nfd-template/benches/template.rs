//! Parsing and rendering typical templates, and how soon runaway ones stop.

use std::hint::black_box;

use criterion::Criterion;
use nfd_template::{Data, Template};

const TYPICAL: [(&str, &str); 3] = [
    ("labels", "{{ range .pci.device }}pci-{{ .class }}-{{ .vendor }}.present=true\n{{ end }}"),
    (
        "count",
        r#"{{ $n := 0 }}{{ range .pci.device }}{{ if eq .vendor "10de" }}{{ $n = add1 $n }}{{ end }}{{ end }}gpus={{ $n }}"#,
    ),
    (
        "regexp",
        r#"model={{ regexReplaceAll "[^a-z0-9]+" (lower (first .pci.device).device_name) "-" }}"#,
    ),
];

fn eight_gpus() -> Data {
    let gpu = [
        ("class", "0302"),
        ("device", "2330"),
        ("device_name", "GH100 [H100 SXM5 80GB]"),
        ("vendor", "10de"),
    ];
    let mut data = Data::default();
    data.add("pci", "device", [gpu; 8]);
    data
}

fn main() -> Result<(), nfd_template::Error> {
    let mut criterion = Criterion::default().configure_from_args();
    let data = eight_gpus();
    criterion.bench_function("data", |b| b.iter(eight_gpus));
    for (name, source) in TYPICAL {
        let template = Template::parse(source)?;
        template.render(&data)?;
        criterion.bench_function(&format!("parse/{name}"), |b| {
            b.iter(|| Template::parse(black_box(source)))
        });
        criterion.bench_function(&format!("render/{name}"), |b| {
            b.iter(|| template.render(black_box(&data)))
        });
    }
    for (name, source) in [
        ("until", "{{ range until 1000000000 }}{{ end }}"),
        ("empty-loop", "{{ range 1000000000 }}{{ end }}"),
        ("repeat", r#"{{ repeat 1000000000 "a" }}"#),
        ("recursion", r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#),
        ("doubling", r#"{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}"#),
        ("parentheses", &format!("{{{{ {}1{} }}}}", "(".repeat(10_000), ")".repeat(10_000))),
    ] {
        let run = || Template::parse(black_box(source))?.render(&data);
        assert!(run().is_err(), "{name} did not fail");
        criterion.bench_function(&format!("runaway/{name}"), |b| b.iter(run));
    }
    criterion.final_summary();
    Ok(())
}
