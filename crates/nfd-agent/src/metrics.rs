//! The worker's metrics.

use nfd_sources::SourceName;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

pub(crate) struct Metrics {
    pub discovery_seconds: Histogram,
    pub empty_mounts: Gauge,
    pub publish_errors: Counter,
    source_errors: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Metrics {
    pub(crate) fn register(registry: &mut Registry, node: &str) -> Self {
        let metrics = Self {
            discovery_seconds: Histogram::new([0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0]),
            empty_mounts: Gauge::default(),
            publish_errors: Counter::default(),
            source_errors: Family::default(),
        };
        registry.sub_registry_with_label(("node".into(), node.to_owned().into())).register(
            "nfd_worker_feature_discovery_duration_seconds",
            "How long a discovery of all sources takes",
            metrics.discovery_seconds.clone(),
        );
        registry.register(
            "nfd_worker_empty_mounts",
            "Mounts of the host that are empty, for which the last good answer is kept",
            metrics.empty_mounts.clone(),
        );
        registry.register(
            "nfd_worker_publish_errors",
            "Attempts to publish that failed",
            metrics.publish_errors.clone(),
        );
        registry.register(
            "nfd_worker_source_errors",
            "Reads that failed, after which the last good answer was kept",
            metrics.source_errors.clone(),
        );
        // A counter that appears only with its first error shows no increase.
        SourceName::all().for_each(|source| drop(metrics.errors_of(source)));
        metrics
    }

    pub(crate) fn errors_of(&self, source: SourceName) -> Counter {
        self.source_errors.get_or_create_owned(&[("source", source.as_str())])
    }
}
