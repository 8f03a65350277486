//! `inventory`, `outliers` and `compare` on a cluster.

use nfd_tests::{Cluster, repository};
use serde_json::json;

use super::*;
use crate::server::{Server, TRAINER};

const WEB: Server<'_> = Server { product: "Acme W1", gpus: 0, ..TRAINER };

/// The fleet of the manual's examples.
fn add_fleet(cluster: &Cluster) {
    for number in 1..=8 {
        let server = match number {
            3 => Server { gpus: 7, ..TRAINER },
            5 => Server { lanes: 8, ..TRAINER },
            8 => Server { bios: "1.9", firmware: "28.36.1010", ..TRAINER },
            _ => TRAINER,
        };
        server.add(cluster, &format!("gpu-{number}"), "train");
    }
    (1..=3).for_each(|number| WEB.add(cluster, &format!("web-{number}"), "web"));
}

/// It has the permissions that the manual names.
fn plugin(cluster: &Cluster) -> Plugin {
    let plugin = Plugin::with_features_only(cluster);
    plugin.user.grant(json!([
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]},
        {"apiGroups": [nfd_api::GROUP], "resources": ["nodefeaturesets"], "verbs": ["get"]},
    ]));
    plugin
}

#[test]
fn the_manual_and_the_readme_show_what_is_printed() {
    let cluster = Cluster::take();
    let plugin = plugin(&cluster);
    add_fleet(&cluster);
    let pages = ["README.md", "docs/hardware.md"];
    let pages =
        pages.map(|page| std::fs::read_to_string(repository().join(page)).unwrap()).concat();
    let transcripts = pages.split("```").filter_map(|block| {
        let (line, shown) = block.strip_prefix("console\n$ kubectl nfd ")?.split_once('\n')?;
        let words = Vec::from_iter(line.split(' '));
        ["inventory", "outliers", "compare"].contains(&words[0]).then_some((words, shown))
    });
    let transcripts = Vec::from_iter(transcripts);
    assert!(transcripts.len() >= 4);
    for (words, shown) in transcripts {
        let Run { out, err, .. } = plugin.run(&words);
        assert!(format!("{err}{out}") == shown, "{words:?} prints:\n{err}{out}");
    }
}

#[test]
fn the_inventory_has_a_row_for_each_node_in_each_format() {
    let cluster = Cluster::take();
    let plugin = plugin(&cluster);
    Server { product: "=1+1", bios: "a,\"b\"\n@c", ..TRAINER }.add(&cluster, "a", "train");
    WEB.add(&cluster, "b", "web");
    cluster.add_node("c");
    cluster.add_features_in("default", "a", "a", TRAINER.spec());

    plugin.run(&["inventory"]).shows(0, &[
        "NODE MODEL CPU MEMORY ACCELERATORS NICS DISKS KERNEL BIOS",
        "b Acme W1 2 × AMD EPYC 9654 1.48 TiB - 1 × Mellanox ConnectX-7 2 × 3.84 TB 6.8.0-45 2.1 c - -",
        "3 nodes, 768 CPU threads, 2.95 TiB of memory, 15.4 TB on 4 disks 8 accelerators:",
        "no features are known of 1 node: c",
    ]);
    let csv = plugin.run(&["inventory", "-o", "csv", "--columns", "bios,model,accelerators"]).out;
    assert_eq!(
        Vec::from_iter(csv.lines()),
        [
            "NODE,BIOS,MODEL,ACCELERATORS",
            r#"a,"a,""b""\n@c",'=1+1,8 x NVIDIA H100"#,
            "b,2.1,Acme W1,",
            "c,,,"
        ]
    );

    let all = plugin.json(&["inventory", "-l", "pool!=web"]);
    let gpus = json!([{"vendor": "10de", "device": "2330", "name": "NVIDIA H100", "count": 8}]);
    assert_eq!(
        (&all["nodes"][0]["model"], &all["totals"]["accelerators"]),
        (&json!("=1+1"), &gpus)
    );
    assert_eq!(all["nodes"][0]["memoryBytes"], 1_622_000_000_000_u64);
    assert!(all["nodes"][1]["name"] == "c" && all["nodes"][1]["unknown"].is_string(), "{all}");
    let yaml = plugin.run(&["inventory", "-l", "pool!=web", "-o", "yaml"]).out;
    assert_eq!(nfd_yaml::Yaml::parse("out", yaml).unwrap().read::<Value>().unwrap().value, all);
    plugin.run(&["inventory", "-l", "pool in"]).shows(2, &["error:"]);
}

#[test]
fn outliers_are_judged_within_their_pool_and_a_bad_object_hides_no_other() {
    let cluster = Cluster::take();
    let plugin = plugin(&cluster);
    add_fleet(&cluster);
    cluster.add_node("unlabelled");
    TRAINER.add(&cluster, "unresolved", "train");
    let references = json!({"nfd.shared": {"elements": {"instances/usb.device": "0".repeat(32)}}});
    let path = format!("{}/unresolved", nfd_tests::FEATURES);
    cluster.patch(&path, json!({"spec": {"features": {"attributes": references}}}));

    let run = plugin.run(&["outliers", "--by", "pool"]);
    run.shows(1, &["3 of 11 nodes in 2 pools", "of 2 nodes: unlabelled, unresolved"]).lacks("web");
    assert_eq!(
        plugin.json(&["outliers", "--by", "pool"])[0]["outliers"][0],
        json!({
            "subject": "accelerators", "value": "7 × NVIDIA H100", "nodes": ["gpu-3"],
            "usual": "8 × NVIDIA H100", "usualCount": 7, "nodeCount": 8,
        })
    );
    for (arguments, code, phrase) in [
        (&[][..], 1, "web-1, web-2, web-3 model Acme W1 Acme T8 (8 of 11)"),
        (&["-l", "pool=web"], 0, "0 of 3 nodes in 1 pool"),
        (&["--by", "kubernetes.io/hostname"], 0, "11 pools too small to tell"),
        (&["--by", "pol"], 2, "no node has the label pol"),
        (&["-l", "pool=none"], 2, "no node whose features are known"),
    ] {
        plugin.run(&[&["outliers"], arguments].concat()).shows(code, &[phrase]);
    }
}

#[test]
fn yesterdays_file_says_what_changed() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    ["a", "b"].iter().for_each(|name| TRAINER.add(&cluster, name, "train"));
    cluster.add_node("bare");
    let export = plugin.file("a.json", plugin.json(&["features", "a"]));
    let dump = plugin.file("fleet.json", cluster.get(nfd_tests::FEATURES));
    for other in [&export, &dump, "node/b"] {
        plugin.run(&["compare", other, "a", "--all"]).shows(0, &["No difference"]);
    }

    Server { gpus: 7, kernel: "6.9", ..TRAINER }.report(&cluster, "a");
    for other in [&export, &dump, "b"] {
        let changes = "kernel 6.8.0-45 6.9 accelerator 0000:18:00.0 NVIDIA H100 (10de:2330) -";
        plugin.run(&["compare", other, "a"]).shows(1, &[changes]);
    }
    plugin.run(&["compare", "a", "bare"]).shows(2, &["no worker has published"]);
    plugin.run(&["compare", "a", "absent"]).shows(2, &[r#"node "absent" not found"#]);
}
