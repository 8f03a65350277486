//! Intel's idle states, frequency scaling and Speed Select.

use std::path::Path;

use nfd_features::AttributeSet;

use super::{CPUS, PSTATE};
use crate::Host;
use crate::error::Result;
use crate::scan::Scan;

pub(super) fn cstate(host: &Host) -> Result<Option<AttributeSet>> {
    let folder = Path::new("sys/devices/system/cpu");
    if !host.exists(folder.join("cpuidle"))? {
        return Ok(host.exists(folder)?.then(AttributeSet::default));
    }
    Ok(match host.attribute(folder.join("cpuidle/current_driver"))?.as_deref() {
        None => None,
        Some("intel_idle") => host
            .number::<i64>("sys/module/intel_idle/parameters/max_cstate")?
            .map(|deepest| AttributeSet::from_iter([("enabled", (deepest > 0).to_string())])),
        Some(_) => Some(AttributeSet::default()),
    })
}

pub(super) fn pstate(scan: &Scan<'_>) -> Result<AttributeSet> {
    let folder = Path::new("sys/devices/system/cpu/intel_pstate");
    let mut pstate = scan.record(PSTATE);
    if let Some(status) = scan.host.attribute(folder.join("status"))?.filter(|is| is != "off") {
        let turbo = |no_turbo: String| no_turbo.starts_with('0').to_string();
        pstate.set("turbo", scan.host.attribute(folder.join("no_turbo")).map(|no| no.map(turbo)));
        if status == "active" {
            pstate.set("scaling_governor", common_governor(scan.host));
        }
        pstate.put("status", status);
    }
    Ok(pstate.finish())
}

/// The governor of all policies that have CPUs, if they agree.
fn common_governor(host: &Host) -> Result<Option<String>> {
    let folder = Path::new("sys/devices/system/cpu/cpufreq");
    let mut common = None;
    for entry in host.list(folder)?.unwrap_or_default() {
        let policy = folder.join(entry.name);
        let governor = host.attribute(policy.join("scaling_governor"))?;
        // Whether a policy has CPUs matters only if it would change the answer.
        if governor.as_ref().is_none_or(String::is_empty)
            || governor == common
            || host.attribute(policy.join("affected_cpus"))?.is_none_or(|cpus| cpus.is_empty())
        {
            continue;
        }
        if common.is_some() {
            return Ok(None);
        }
        common = governor;
    }
    Ok(common)
}

/// SST-BF shows as a CPU whose base frequency is above the processor's nominal one.
pub(super) fn speed_select(host: &Host, nominal_mhz: u32) -> Result<AttributeSet> {
    let cpus = if nominal_mhz == 0 { None } else { host.list(CPUS)? };
    for cpu in cpus.unwrap_or_default() {
        let khz =
            host.number::<u64>(Path::new(CPUS).join(cpu.name).join("cpufreq/base_frequency"))?;
        if khz.is_some_and(|khz| khz / 1000 > u64::from(nominal_mhz)) {
            return Ok(AttributeSet::from_iter([("bf.enabled", "true")]));
        }
    }
    Ok(AttributeSet::default())
}
