//! The alerts under promtool, and the dashboard on a real Prometheus.

use std::collections::BTreeSet;

use nfd_tests::tools::{PROMETHEUS, PROMTOOL};
use nfd_tests::{Daemon, Process, Role, free_port, http_get, until_eq};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::*;

const CASES: &str = include_str!("alerts.test.yaml");
const JOB: &str = "ns/r";

/// The chart's PrometheusRule, as a rule file.
fn rule_file(values: Value) -> Value {
    render(values).object("PrometheusRule", "")["spec"].clone()
}

fn alerts(file: &Value) -> &[Value] {
    items(&file["groups"][0]["rules"])
}

#[test]
fn each_alert_fires_when_it_should_and_only_then() {
    let rules = json!({"enable": true, "selector": format!("job={JOB:?}")});
    let file = rule_file(json!({"namespaceOverride": "ns", "prometheus": {"rules": rules}}));
    for name in alerts(&file).iter().map(|alert| text(&alert["alert"])) {
        assert!(CASES.contains(name), "no case has {name} fire");
    }
    let files = Scratch::new().unwrap();
    files.write("rules.json", file.to_string());
    let mut promtool = Command::new(PROMTOOL.path().unwrap());
    promtool.args(["test", "rules"]).arg(files.write("cases.yaml", CASES));
    output(promtool.env("TMPDIR", files.path())).unwrap();
}

#[test]
fn the_alerts_follow_the_monitor_and_the_values() {
    let rules =
        json!({"enable": true, "disabled": ["NFDLossHeld"], "alertLabels": {"severity": "info"}});
    let prometheus = json!({"enable": true, "labels": {"release": "p"}, "rules": rules});
    let all = render(json!({"prometheus": prometheus}));
    let (rule, monitor) = (all.object("PrometheusRule", ""), all.object("PodMonitor", ""));
    assert_eq!(rule["metadata"], monitor["metadata"]);
    let job = format!(r#"job="{NAMESPACE}/{}""#, text(&monitor["metadata"]["name"]));
    for alert in alerts(&rule["spec"]) {
        let expression = text(&alert["expr"]);
        assert_eq!(expression.matches(&job).count(), expression.matches('{').count(), "{alert}");
        assert_eq!(alert["labels"], json!({"severity": "info", "namespace": NAMESPACE}));
        assert_ne!(alert["alert"], "NFDLossHeld");
    }

    let has_no_leader = |file: &Value| alerts(file).iter().any(|one| one["alert"] == "NFDNoLeader");
    let workers_only = rule_file(json!({"prometheus": prometheus, "master": {"enable": false}}));
    assert!(has_no_leader(&rule["spec"]) && !has_no_leader(&workers_only));
}

struct Prometheus {
    address: String,
    _process: Process,
    _files: Scratch,
}

impl Prometheus {
    fn scraping(daemons: &[Daemon]) -> Self {
        let targets = Value::from_iter(daemons.iter().map(|one| format!("127.0.0.1:{}", one.port)));
        let job = json!({"job_name": JOB, "scrape_interval": "1s", "static_configs": [{"targets": targets}]});
        let (files, address) = (Scratch::new().unwrap(), format!("127.0.0.1:{}", free_port()));
        files.write("prometheus.yml", json!({"scrape_configs": [job]}).to_string());
        let mut command = Command::new(PROMETHEUS.path().unwrap());
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address={address}")).current_dir(files.path());
        let process = Process::spawn(command, files.path()).unwrap();
        let ready = format!("http://{address}/-/ready");
        process.until_up(|| http_get(&ready).is_ok_and(|reply| reply.status == 200)).unwrap();
        Self { address, _process: process, _files: files }
    }

    /// The numbers that a query gives now, with Grafana's variables filled in.
    #[track_caller]
    fn query(&self, query: &str) -> Vec<f64> {
        let query = query.replace("$job", JOB).replace("$__rate_interval", "1m");
        let encoded = utf8_percent_encode(&query, NON_ALPHANUMERIC);
        let reply = http_get(&format!("http://{}/api/v1/query?query={encoded}", self.address));
        let answer = reply.unwrap().json().unwrap_or_else(|error| panic!("{query}: {error}"));
        let numbers = items(&answer["data"]["result"]).iter().map(|series| &series["value"][1]);
        numbers
            .map(|number| text(number).parse().unwrap())
            .filter(|n: &f64| n.is_finite())
            .collect()
    }
}

fn queries(panel: &Value) -> impl Iterator<Item = &str> {
    items(&panel["targets"]).iter().map(|target| text(&target["expr"]))
}

/// All four daemons, with a rule and two nodes, of which one has no worker.
fn start_daemons(cluster: &Cluster) -> [Daemon; 4] {
    cluster.add_node("n1");
    cluster.add_node("n2");
    cluster.add_rules("all", json!([{"name": "always", "labels": {"here": "yes"}}]));
    let often = r#"-options={"core": {"sleepInterval": "1s"}}"#;
    let worker = cluster.worker("n1").args(["-feature-sources=fake", "-label-sources=fake", often]);
    let files = cluster.files().path().display();
    let updater = cluster.launch("nfd-topology-updater", Role::TopologyUpdater).args([
        format!("-podresources-socket={files}/no-kubelet"),
        format!("-kubelet-config-uri=file://{files}/no-kubelet"),
        "-kubelet-state-dir=".to_owned(),
    ]);
    [cluster.master(), worker, cluster.gc(), updater.env("NODE_NAME", "n1")].map(|one| one.spawn())
}

#[test]
fn every_query_of_the_dashboard_has_an_answer_and_every_alert_its_metrics() {
    let on = json!({"enable": true});
    let all = render(json!({"prometheus": {"enable": true, "rules": on, "dashboard": on}}));
    let map = all.object("ConfigMap", "-dashboard");
    assert_eq!(map["metadata"]["labels"]["grafana_dashboard"], "1");
    let dashboard: Value =
        serde_json::from_str(text(&map["data"]["node-feature-discovery.json"])).unwrap();
    let panels = items(&dashboard["panels"]);

    let cluster = Cluster::take();
    let daemons = start_daemons(&cluster);
    let prometheus = Prometheus::scraping(&daemons);
    for query in panels.iter().flat_map(queries) {
        until(&format!("{query} has an answer"), || !prometheus.query(query).is_empty());
    }
    let shown = |title: &str| {
        let panel = panels.iter().find(|panel| panel["title"] == title).unwrap();
        Vec::from_iter(queries(panel).flat_map(|query| prometheus.query(query)))
    };
    let titles = ["Leaders", "Nodes", "Loss held", "Configs refused"];
    until_eq(|| titles.map(shown).concat(), [1.0, 2.0, 0.0, 0.0]);
    until_eq(|| shown("Reports")[..2].to_vec(), [2.0, 1.0]);

    let jobs = text(&dashboard["templating"]["list"][1]["query"]);
    let programs = jobs.strip_prefix("label_values(").and_then(|rest| rest.strip_suffix(", job)"));
    assert_eq!(prometheus.query(programs.unwrap()).len(), daemons.len());

    // An alert on a misspelt metric is silent, and so is a query that falls back on 0.
    let of_alerts = alerts(&all.object("PrometheusRule", "")["spec"]).iter();
    let expressions =
        of_alerts.map(|one| text(&one["expr"])).chain(panels.iter().flat_map(queries));
    let words = expressions.flat_map(|one| one.split([' ', '(', '{', '"']));
    for name in
        BTreeSet::from_iter(words.filter(|word| word.starts_with("nfd_") && *word != "nfd_"))
    {
        let series = prometheus.query(&format!("{{__name__=~{name:?}}}"));
        assert!(!series.is_empty(), "no daemon serves {name}");
    }
}
