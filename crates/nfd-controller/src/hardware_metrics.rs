//! The metrics of the fleet's hardware.

use std::sync::{Arc, Mutex, PoisonError};

use nfd_hardware::{Cards, ModelCount, Reason};
use prometheus_client::encoding::{EncodeMetric, MetricEncoder};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::events::Cause;

/// Ids are whatever a NodeFeature says, so the number of series needs a cap.
const MOST_MODELS: usize = 50;
const LONGEST_LABEL: usize = 80;
const OTHER: &str = "other";

#[derive(Clone, Default)]
pub(crate) struct HardwareMetrics {
    pub(crate) stopped_workers: Gauge,
    accelerators: ByModel,
    nics: ByModel,
    changes: Family<[(&'static str, String); 1], Counter>,
}

impl HardwareMetrics {
    pub(crate) fn register(&self, registry: &mut Registry) {
        let help = "Nodes whose worker's pod is gone, while its NodeFeature lives on";
        registry.register("nodes_with_stopped_worker", help, self.stopped_workers.clone());
        let help = "Accelerators in the fleet, by model";
        registry.register("accelerators", help, self.accelerators.clone());
        registry.register("nics", "NICs in the fleet, by model", self.nics.clone());
        let help = "Reports in which a node's hardware, kernel or drivers had changed";
        registry.register("hardware_changes", help, self.changes.clone());

        // A rate needs a series to exist before its first rise.
        Reason::ALL.iter().for_each(|reason| self.add_changes(*reason, 0));
    }

    pub(crate) fn count_change(&self, reason: Reason) {
        self.add_changes(reason, 1);
    }

    fn add_changes(&self, reason: Reason, count: u64) {
        self.changes.get_or_create(&[("reason", Cause::from(reason).reason())]).inc_by(count);
    }

    pub(crate) fn show(&self, cards: &Cards) {
        self.accelerators.set(&cards.accelerators());
        self.nics.set(&cards.nics());
    }
}

type Series = ([(&'static str, String); 3], i64);

/// Unlike a `Family`, it changes in one step: a scrape from the other thread never sees it half filled.
#[derive(Clone, Debug)]
struct ByModel(Arc<Mutex<Vec<Series>>>);

impl Default for ByModel {
    fn default() -> Self {
        let this = Self(Arc::default());
        this.set(&[]);
        this
    }
}

impl ByModel {
    fn set(&self, commonest_first: &[ModelCount]) {
        let labels = |[vendor, device, model]: [&str; 3]| {
            [("vendor", vendor), ("device", device), ("model", model)]
                .map(|(name, value)| (name, label_value(value)))
        };
        let (mut series, mut others) = (Vec::<Series>::new(), 0);
        for one in commonest_first {
            let are_ids = [&one.vendor, &one.device]
                .iter()
                .all(|id| id.len() == 4 && id.bytes().all(|digit| digit.is_ascii_hexdigit()));
            if are_ids && series.len() < MOST_MODELS {
                series.push((labels([&one.vendor, &one.device, &one.model()]), one.count as i64));
            } else {
                others += one.count as i64;
            }
        }
        series.push((labels([OTHER; 3]), others));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = series;
    }
}

impl EncodeMetric for ByModel {
    fn encode(&self, mut encoder: MetricEncoder<'_>) -> std::fmt::Result {
        let series = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        series
            .iter()
            .try_for_each(|(labels, count)| encoder.encode_family(labels)?.encode_gauge(count))
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Gauge
    }
}

/// One node's odd text must not spoil the page.
fn label_value(text: &str) -> String {
    let plain = text.chars().filter(|c| !c.is_control() && !matches!(c, '"' | '\\'));
    plain.take(LONGEST_LABEL).collect()
}
