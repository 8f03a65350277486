//! Counting the collector's deletions.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

type ByKind = Family<[(&'static str, &'static str); 1], Counter>;

/// The collector's metrics.
#[derive(Clone)]
pub(super) struct Counters {
    deleted: ByKind,
    failed: ByKind,
}

impl Counters {
    pub(super) fn register(registry: &mut Registry, kinds: &[&'static str]) -> Self {
        let mut counter = |name, help| {
            let family = ByKind::default();
            for &kind in kinds {
                family.get_or_create_owned(&[("kind", kind)]);
            }
            registry.register(name, help, family.clone());
            family
        };
        Self {
            deleted: counter(
                "nfd_gc_objects_deleted",
                "Objects deleted because nothing needs them",
            ),
            failed: counter("nfd_gc_object_delete_failures", "Deletions that failed"),
        }
    }

    pub(super) fn count_deletion(&self, kind: &'static str) {
        self.deleted.get_or_create(&[("kind", kind)]).inc();
    }

    pub(super) fn count_failure(&self, kind: &'static str) {
        self.failed.get_or_create(&[("kind", kind)]).inc();
    }
}
