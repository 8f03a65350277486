//! Compact NodeFeatures in files, and the NodeFeatureSets beside them.

use std::collections::BTreeMap;

use nfd_features::Pool;
use nfd_features::compact::{Partial, is_compact};
use nfd_policy::FeatureReport;

use crate::finding::{clip, error};
use crate::objects::Place;
use crate::{Check, Finding};

const HELP: &str = "save the sets with it: kubectl get nodefeatures,nodefeaturesets --output yaml";

/// What the files hold of the compact form.
#[derive(Debug, Default)]
pub(crate) struct SetFiles {
    /// The data of the sets, by name. Namespaces do not matter, since the name fixes the content.
    sets: BTreeMap<String, Vec<String>>,
    /// By namespace and name, where each compact object is.
    places: BTreeMap<(String, String), Finding>,
}

fn key(report: &FeatureReport) -> (String, String) {
    (report.namespace.to_string(), report.name.to_string())
}

impl SetFiles {
    pub(crate) fn add_set(&mut self, place: Place<'_>) {
        let data = place.get("spec").get("data").text();
        self.sets.entry(place.object_name().into()).or_default().push(data.into());
    }

    pub(crate) fn note(&mut self, report: &FeatureReport, place: Place<'_>) {
        if is_compact(&report.features) {
            self.places.insert(key(report), place.finding(error(Check::Object, "", HELP)));
        }
    }

    /// Makes a node's reports plain. If that fails, its features are unknown.
    pub(crate) fn complete(
        &self,
        node: &str,
        reports: &mut [FeatureReport],
        pool: &Pool,
    ) -> Result<(), Box<Finding>> {
        for report in reports {
            let Some(place) = self.places.get(&key(report)) else { continue };
            self.fill(report, pool).map_err(|why| {
                let message = format_args!(
                    "node {node} is left out, since its features are compact and {why}"
                );
                Finding { message: clip(message), ..place.clone() }
            })?;
        }
        Ok(())
    }

    fn fill(&self, report: &mut FeatureReport, pool: &Pool) -> Result<(), String> {
        let features = std::mem::take(&mut report.features);
        let mut partial = Partial::new(features).map_err(|fault| fault.to_string())?;
        let mut lacks = Vec::new();
        partial.fill(pool).map_err(|fault| fault.to_string())?;
        for set in partial.missing().to_vec() {
            let copies = self.sets.get(&set.id.to_string()).into_iter().flatten();
            let unpacked = copies.map(|data| pool.unpack(set.id, data)).reduce(Result::or);
            let why = match unpacked {
                Some(Ok(_in_use)) => {
                    partial.fill(pool).map_err(|fault| fault.to_string())?;
                    continue;
                }
                Some(Err(fault)) => format!(": {fault}"),
                None => String::new(),
            };
            lacks.push(format!("{} (NodeFeatureSet {}{why})", set.feature, set.id));
        }
        if !lacks.is_empty() {
            return Err(format!("the files lack {}", lacks.join(", ")));
        }
        report.features = partial.into_known();
        Ok(())
    }
}
