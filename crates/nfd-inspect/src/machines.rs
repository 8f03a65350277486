//! The hardware of a whole cluster, without the bulk of its features.

use std::collections::{BTreeMap, HashMap};

use nfd_api::{Meta, MetaDecoder, NODE_FEATURES, NODES, NarrowDecoder, NodeFeatureObject};
use nfd_features::{Features, Pool};
use nfd_hardware::{Outlier, describes_machine, outliers};
use serde::Serialize;

use crate::find_master::find_master;
use crate::read::workers_namespaces;
use crate::{Error, Reader};

/// A Node, and what its worker says about the machine.
#[derive(Debug)]
#[non_exhaustive]
pub struct Machine {
    /// The Node's name.
    pub name: String,
    /// Its value of the label that was asked for.
    pub pool: Option<String>,
    /// The features that [describe the machine](describes_machine), or why they are unknown.
    pub features: Result<Features, String>,
    uid: String,
}

/// The odd nodes among those with one value of a label.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PoolOutliers {
    /// The value. Without a label, all nodes are one pool.
    pub pool: Option<String>,
    /// How many nodes were compared.
    pub node_count: usize,
    /// What is odd.
    pub outliers: Vec<Outlier>,
}

impl Machine {
    /// A machine of which only the Node is known so far.
    pub fn new(node: Meta, pool_label: Option<&str>) -> Self {
        let pool = pool_label.and_then(|label| node.labels.get(label)).map(str::to_owned);
        let features = Err("no worker has published any".into());
        Self { name: node.name, uid: node.uid, pool, features }
    }

    /// Gives each machine the report of its own worker, which is what the master tells changes of.
    pub fn fill(machines: &mut [Self], objects: Vec<NodeFeatureObject>, namespace: &str) {
        let is_workers = |one: &NodeFeatureObject| {
            *one.namespace == *namespace && one.node.as_ref() == Some(&one.name)
        };
        let own = objects.into_iter().filter(is_workers);
        let mut own: HashMap<_, _> = own.map(|object| (object.name.clone(), object)).collect();
        for machine in machines {
            let Some(object) = own.remove(machine.name.as_str()) else { continue };
            machine.features = match (object.exclusion(Some(&machine.uid), None), object.report) {
                (Some(why), _) => Err(format!("its NodeFeature {why}")),
                (None, report) => report.map(|one| one.features).map_err(|why| why.to_string()),
            };
        }
    }

    /// Compares the machines of each pool whose features are known.
    pub fn outliers(machines: &[Self]) -> Vec<PoolOutliers> {
        let mut pools: BTreeMap<&Option<String>, Vec<(&str, &Features)>> = BTreeMap::new();
        for Self { name, pool, features, .. } in machines {
            if let Ok(features) = features {
                pools.entry(pool).or_default().push((name, features));
            }
        }
        let pools = pools.into_iter().map(|(pool, members)| PoolOutliers {
            pool: pool.clone(),
            node_count: members.len(),
            outliers: outliers(&members),
        });
        pools.collect()
    }
}

impl Reader<'_> {
    /// Reads the machines whose Nodes a label selector picks, by name.
    pub async fn machines(
        &self,
        selector: Option<&str>,
        pool_label: Option<&str>,
    ) -> Result<Vec<Machine>, Error> {
        let nodes = selector.map_or(NODES, |selector| NODES.with("labelSelector", selector));
        let decoder = MetaDecoder(|node| Machine::new(node, pool_label));
        let mut machines = self.list(&nodes, decoder).await?;
        machines.sort_by(|a, b| a.name.cmp(&b.name));

        let pool = Pool::default();
        let decoder = NarrowDecoder(pool.clone(), describes_machine);
        let mut objects = self.list(&NODE_FEATURES, decoder).await?;
        // Only the master's namespace matters here, and without a master the workers' stands in.
        let likely = workers_namespaces(&objects);
        let master = find_master(self.client, self.choice, &likely, &mut Vec::new()).await?;
        objects.retain(|object| {
            machines.binary_search_by(|one| one.name.as_str().cmp(&object.name)).is_ok()
        });
        self.client.resolve(&mut objects, &pool).await?;
        Machine::fill(&mut machines, objects, &master.config.namespace);
        Ok(machines)
    }
}
