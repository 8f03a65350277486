//! One look at the machine and its kubelet.

use std::collections::BTreeSet;

use nfd_sources::Host;

use crate::kubelet::{Books, TopologyManager};
use crate::object::{Named, Topology};
use crate::{Config, Error, Settings, numa, pod_fingerprint, zones};

pub(crate) const FINGERPRINT: &str = "nodeTopologyPodsFingerprint";

pub(crate) struct Scanner {
    host: Host,
    reported: BTreeSet<(String, i64)>,
}

impl Scanner {
    pub(crate) fn new(host: Host) -> Self {
        Self { host, reported: BTreeSet::new() }
    }

    pub(crate) async fn scan(
        &mut self,
        settings: &Settings,
        config: &Config,
        manager: &TopologyManager,
    ) -> Result<Topology, Error> {
        let machine = numa::read(&self.host)?;
        let Books { allocatable, pods } = Books::read(&settings.socket).await?;
        for (resource, node) in zones::misplaced(&machine, &allocatable) {
            if self.reported.insert((resource.clone(), node)) {
                tracing::warn!("leaving out {resource} on NUMA node {node}, which does not exist");
            }
        }

        let counts = |namespace: &String| {
            settings.only_namespace.as_ref().is_none_or(|only| only == namespace)
        };
        let counted = pods.iter().filter(|pod| counts(&pod.namespace));
        let containers: Vec<_> = counted.flat_map(|pod| &pod.containers).collect();
        let is_excluded = |resource: &str| config.excludes(&settings.node, resource);

        let mut attributes = vec![
            ("topologyManagerPolicy", manager.policy().to_owned()),
            ("topologyManagerScope", manager.scope().to_owned()),
        ];
        attributes.extend(numa::core_kinds(&self.host)?);
        if settings.fingerprint {
            let names = pods.iter().map(|pod| (pod.namespace.as_str(), pod.name.as_str()));
            attributes.push((FINGERPRINT, pod_fingerprint(names)));
        }
        Ok(Topology {
            topology_policies: vec![manager.legacy_name()],
            attributes: attributes
                .into_iter()
                .map(|(name, value)| Named { name: name.into(), value })
                .collect(),
            zones: zones::zones(&machine, &allocatable, &containers, is_excluded),
        })
    }
}
