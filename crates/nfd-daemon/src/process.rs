//! The metrics that describe the process itself.

use std::fmt;
use std::time::SystemTime;

use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage};
use nix::sys::time::TimeValLike;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::flags::VERSION;

pub(crate) fn register(registry: &mut Registry, prefix: &str) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let started = || ConstGauge::new(now.as_secs_f64());
    registry.register("process_start_time_seconds", "When the process started", started());
    registry.sub_registry_with_label(("version".into(), VERSION.into())).register(
        format!("{prefix}_build_info"),
        "The version as a label, and the start time as the value",
        started(),
    );
    registry.register_collector(Box::new(Usage));
}

#[derive(Debug)]
struct Usage;

impl Collector for Usage {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut write = |name, help, metric: &dyn EncodeMetric| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        };
        if let Some(seconds) = cpu_seconds() {
            write("process_cpu_seconds", "CPU time used.", &ConstCounter::new(seconds))?;
        }
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let open = std::fs::read_dir("/proc/self/fd").ok().map(|entries| entries.count() as u64);
        let limit = getrlimit(Resource::RLIMIT_NOFILE).ok().map(|(soft, _)| soft as f64);
        for (name, help, value) in [
            ("process_resident_memory_bytes", "Resident memory.", bytes(&status, "VmRSS:")),
            ("process_virtual_memory_bytes", "Virtual memory.", bytes(&status, "VmSize:")),
            ("process_open_fds", "Open file descriptors.", open.map(|count| count as f64)),
            ("process_max_fds", "The limit on open file descriptors.", limit),
        ] {
            if let Some(value) = value {
                write(name, help, &ConstGauge::new(value))?;
            }
        }
        Ok(())
    }
}

fn cpu_seconds() -> Option<f64> {
    let usage = getrusage(UsageWho::RUSAGE_SELF).ok()?;
    Some((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

fn bytes(status: &str, field: &str) -> Option<f64> {
    let rest = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(rest.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}
