//! A master and a worker inside another program, on that program's own client.

use std::sync::Arc;

use kube::config::Kubeconfig;
use nfd_agent::{Identity, NodeFeaturePublisher, Worker};
use nfd_api::Client;
use nfd_controller::{Controller, Settings};
use nfd_sources::{FEATURES_DIR, Host};
use nfd_tests::{Cluster, NAMESPACE, Scratch, until_eq};
use tokio::runtime::Runtime;
use tokio::sync::watch;

#[test]
fn an_operator_labels_a_node_through_its_own_kube_client() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let root = Scratch::new().unwrap();
    root.write(&format!(".{FEATURES_DIR}/gpu"), "example.com/gpu=8");

    Runtime::new().unwrap().block_on(async {
        let file = Kubeconfig::read_from(cluster.admin_kubeconfig()).unwrap();
        let config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap();
        let client = Client::over(kube::Client::try_from(config).unwrap());

        let mut identity = Identity::default();
        (identity.node, identity.namespace) = ("n1".into(), NAMESPACE.into());
        let publisher = NodeFeaturePublisher::with_client(identity, client.clone());
        let (_reload, config) = watch::channel(Arc::default());
        let host = Host::open(root.path()).unwrap();
        let worker = Worker::new(host, "n1", config, publisher, &mut Default::default());
        worker.run_once().await.unwrap();

        let mut config = nfd_policy::Config::default();
        config.namespace = NAMESPACE.into();
        let (_reload, config) = watch::channel(Arc::new(config));
        let master = Controller::new(client, config, Settings::default(), &mut Default::default());
        let labelled = tokio::task::spawn_blocking(move || {
            until_eq(|| cluster.label("n1", "example.com/gpu"), Some("8".to_owned()));
            cluster
        });
        tokio::select! {
            _ = master.run(watch::Sender::new(false), Default::default()) => panic!("it stopped"),
            outcome = labelled => outcome.unwrap(),
        }
    });
}
