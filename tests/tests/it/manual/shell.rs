//! An administrator's shell at the root of the checkout, with the real helm and kubectl.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use nfd_tests::tools::{HELM, KUBECTL};
use nfd_tests::{Cluster, NAMESPACE, Role, Scratch, binary, items, output, repository, text};
use serde_json::{Value, json};

use super::section;

/// The image's repository, as `$REPOSITORY`.
pub const REPOSITORY: &str = "images.example/nfd";

pub struct Shell<'a> {
    cluster: &'a Cluster,
    pub home: Scratch,
}

/// The commands in a text's code blocks.
pub fn blocks(text: &str) -> Vec<&str> {
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("sh\n")).collect()
}

impl<'a> Shell<'a> {
    pub fn on(cluster: &'a Cluster) -> Self {
        let home = Scratch::new().unwrap();
        home.write(".kube/config", std::fs::read(cluster.admin_kubeconfig()).unwrap());
        let tools = [HELM, KUBECTL].map(|tool| (tool.name, tool.path().unwrap()));
        let ours = ["nfd-master", "kubectl-nfd"].map(|name| (name, binary(name)));
        for (name, program) in tools.into_iter().chain(ours) {
            std::os::unix::fs::symlink(program, home.path().join(name)).unwrap();
        }
        Self { cluster, home }
    }

    /// Runs each code block of a section, and returns all that they print.
    #[track_caller]
    pub fn follow(&self, page: &str, heading: &str) -> String {
        self.run(&blocks(&section(page, heading)).concat())
    }

    /// Runs the block of a section that has this number.
    #[track_caller]
    pub fn follow_block(&self, page: &str, heading: &str, number: usize) -> String {
        self.run(blocks(&section(page, heading))[number])
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        match self.try_run(script) {
            Ok(printed) => printed,
            Err(error) => panic!("{script}\n{error:#}"),
        }
    }

    pub fn try_run(&self, script: &str) -> Result<String> {
        let home = self.home.path();
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(repository()).env_clear();
        bash.env("PATH", format!("{}:{}", home.display(), std::env::var("PATH")?));
        bash.env("HOME", home).env("REPOSITORY", REPOSITORY);
        bash.env("NODE", "n1").env("RULE", "all").env("REVISION", "1");
        std::thread::scope(|scope| {
            let running = scope.spawn(|| output(&mut bash));
            while !running.is_finished() {
                self.run_jobs();
                std::thread::sleep(Duration::from_millis(100));
            }
            running.join().unwrap()
        })
    }

    /// Stands in for the Job controller and a kubelet, which commands that prune wait for.
    fn run_jobs(&self) {
        let jobs = format!("/apis/batch/v1/namespaces/{NAMESPACE}/jobs");
        for job in self.cluster.list(&jobs) {
            if job["status"]["succeeded"].is_null() {
                self.run_pod(&job["spec"]["template"]["spec"]);
                let now = jiff::Timestamp::now().to_string();
                let conditions = ["SuccessCriteriaMet", "Complete"]
                    .map(|condition| json!({"type": condition, "status": "True"}));
                let status = json!({
                    "startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions,
                });
                let path = format!("{jobs}/{}/status", text(&job["metadata"]["name"]));
                self.cluster.patch(&path, json!({"status": status}));
            }
        }
    }

    fn run_pod(&self, pod: &Value) {
        let container = &pod["containers"][0];
        assert!(text(&container["image"]).starts_with(REPOSITORY), "{container}");
        let launch = self.cluster.launch(text(&container["command"][0]), Role::Prune);
        assert!(launch.args(items(&container["args"]).iter().map(text)).spawn().wait().success());
    }
}
