//! Enclaves and confidential virtual machines.

use nfd_features::AttributeSet;

use super::SECURITY;
use crate::Host;
use crate::cpuid::{Arch, Processor};
use crate::error::Result;
use crate::scan::Scan;

/// The attributes that are amounts. They are for extended resources, not for labels.
pub(super) const COUNTS: [&str; 4] =
    ["sev.asids", "sev.encrypted_state_ids", "sgx.epc", "tdx.total_keys"];

/// A KVM module, its parameter, the attribute that it sets, and the attribute for the number of
/// guests, which the misc cgroup lists under the parameter's name.
const KVM_SWITCHES: [(&str, &str, &str, Option<&str>); 4] = [
    ("kvm_amd", "sev", "sev.enabled", Some("sev.asids")),
    ("kvm_amd", "sev_es", "sev.es.enabled", Some("sev.encrypted_state_ids")),
    ("kvm_amd", "sev_snp", "sev.snp.enabled", None),
    ("kvm_intel", "tdx", "tdx.enabled", Some("tdx.total_keys")),
];

pub(super) fn read(scan: &Scan<'_>, processor: &Processor) -> AttributeSet {
    let host = scan.host;
    let mut security = scan.record(SECURITY);
    if processor.arch == Arch::S390x {
        security.set_if("se.enabled", is_on(host, "sys/firmware/uv/prot_virt_host", &['1']));
    }
    if processor.arch != Arch::X86 {
        return security.finish();
    }
    if processor.sgx_epc_bytes > 0 {
        security.put("sgx.enabled", true);
        security.put("sgx.epc", processor.sgx_epc_bytes);
    }
    security.set_if("tdx.protected", Ok(processor.flags.contains("TDX_GUEST")));
    for (module, parameter, switch, count) in KVM_SWITCHES {
        // Older kernels have the SEV parameters as integers.
        let on: &[char] = if module == "kvm_amd" { &['Y', '1'] } else { &['Y'] };
        security.set_if(
            switch,
            is_on(host, &format!("sys/module/{module}/parameters/{parameter}"), on),
        );
        if let Some(count) = count
            && security.get(switch).is_some()
        {
            security.set(count, capacity(host, parameter));
        }
    }
    security.finish()
}

fn is_on(host: &Host, path: &str, on: &[char]) -> Result<bool> {
    Ok(host.attribute(path)?.is_some_and(|value| value.starts_with(on)))
}

fn capacity(host: &Host, resource: &str) -> Result<Option<String>> {
    let table = match host.attribute("sys/fs/cgroup/misc.capacity")? {
        None => host.attribute("sys/fs/cgroup/misc/misc.capacity")?,
        cgroup_v2 => cgroup_v2,
    };
    Ok(table.and_then(|table| {
        let count =
            table.lines().find_map(|line| line.strip_prefix(resource)?.strip_prefix(' '))?;
        Some(count.trim().parse::<u64>().ok()?.to_string())
    }))
}
