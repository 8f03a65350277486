//! The processors: what they say of themselves, and what the kernel says of them.

mod model;
mod power;
mod security;
mod topology;

use std::path::Path;

use nfd_features::{AttributeSet, Features, FlagSet};

use super::{attribute, attributes, true_labels};
use crate::cpuid::{self, Arch, Processor};
use crate::descriptor::Descriptor;
use crate::error::{Error, Result};
use crate::host::Node;
use crate::scan::{Scan, Source};
use crate::{Config, FeatureInfo, FeatureKind, Host, Labels, Values};

const COPROCESSOR: &str = "cpu.coprocessor";
const CPUID: &str = "cpu.cpuid";
const CSTATE: &str = "cpu.cstate";
const MODEL: &str = "cpu.model";
const PSTATE: &str = "cpu.pstate";
const RDT: &str = "cpu.rdt";
const SECURITY: &str = "cpu.security";
const SST: &str = "cpu.sst";
const TOPOLOGY: &str = "cpu.topology";

/// One entry for each CPU, online or not.
const CPUS: &str = "sys/bus/cpu/devices";
/// Where a host folder or a snapshot has its processor.
const RECORDING: &str = "cpuid.txt";

#[rustfmt::skip]
const FEATURES: &[FeatureInfo] = &[
    FeatureInfo::attributes(COPROCESSOR).of(&["nx_gzip"]).labels(&["coprocessor."]),
    FeatureInfo::new(CPUID, &[FeatureKind::Flags, FeatureKind::Attributes]).labels(&["cpuid."]),
    FeatureInfo::attributes(CSTATE).of(&["enabled"]).labels(&["cstate."]),
    FeatureInfo::attributes(MODEL)
        .of(&["family", "hypervisor", "id", "microarchitecture", "name", "stepping", "vendor_id"])
        .labels(&["model."]),
    FeatureInfo::attributes(PSTATE).of(&["scaling_governor", "status", "turbo"]).labels(&["pstate."]),
    FeatureInfo::attributes(RDT)
        .of(&["RDTCMT", "RDTL2CA", "RDTL3CA", "RDTL3CA_NUM_CLOSID", "RDTMBA", "RDTMBM", "RDTMON"]),
    FeatureInfo::attributes(SECURITY)
        .of(&[
            "se.enabled", "sev.asids", "sev.enabled", "sev.encrypted_state_ids", "sev.es.enabled",
            "sev.snp.enabled", "sgx.enabled", "sgx.epc", "tdx.enabled", "tdx.protected", "tdx.total_keys",
        ])
        .labels(&["security."]),
    FeatureInfo::attributes(SST).of(&["bf.enabled"]).labels(&["power.sst_"]),
    FeatureInfo::attributes(TOPOLOGY)
        .of(&["core_count", "cpu_atom", "cpu_core", "hardware_multithreading", "socket_count", "thread_count"])
        .labels(&["cpu_", "hardware_multithreading"]),
];

pub(crate) const DESCRIPTOR: Descriptor = Descriptor {
    name: "cpu",
    new: Some(|_| Box::<Cpu>::default()),
    features: FEATURES,
    values,
    // The parameters of the KVM modules tell of SEV and TDX.
    is_concerned: Some(|event| event.subsystem == "cpu" || event.path.starts_with("/module/kvm")),
};

fn values(feature: &str, element: &str) -> Option<Values> {
    Some(match (feature, element) {
        (MODEL, "vendor_id") => Values::OneOf(cpuid::vendor_names().chain(["IBM_S390"]).collect()),
        (MODEL, "microarchitecture") => Values::OneOf(cpuid::microarchitectures()),
        (CPUID, "AVX10_VERSION")
        | (MODEL, "id")
        | (RDT, "RDTL3CA_NUM_CLOSID")
        | (SECURITY, "sev.asids" | "sev.encrypted_state_ids" | "sgx.epc" | "tdx.total_keys")
        | (TOPOLOGY, "core_count" | "socket_count" | "thread_count") => Values::Integer,
        (CSTATE, "enabled") | (PSTATE, "turbo") | (TOPOLOGY, "hardware_multithreading") => {
            Values::boolean()
        }
        // These are absent where they are not so.
        (COPROCESSOR, "nx_gzip")
        | (RDT, "RDTCMT" | "RDTL2CA" | "RDTL3CA" | "RDTMBA" | "RDTMBM" | "RDTMON")
        | (SECURITY, "tdx.protected")
        | (TOPOLOGY, "cpu_atom" | "cpu_core") => Values::one_of(&["true"]),
        (SECURITY | SST, name) if name.ends_with(".enabled") => Values::one_of(&["true"]),
        (PSTATE, "status") => Values::one_of(&["active", "passive"]),
        _ => return None,
    })
}

#[derive(Default)]
struct Cpu {
    /// Asked once: in a virtual machine, each CPUID is a trip to the hypervisor.
    processor: Option<Processor>,
    topology: topology::Topology,
}

impl Source for Cpu {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        scan.set(TOPOLOGY, self.topology.read(scan).map(Some));
        match self.processor.take().map_or_else(|| processor(scan.host), Ok) {
            Ok(processor) => describe(scan, self.processor.insert(processor)),
            Err(error) => {
                scan.set::<FlagSet>(CPUID, Err(error));
                for name in [COPROCESSOR, CPUID, CSTATE, MODEL, PSTATE, RDT, SECURITY, SST] {
                    scan.keep::<AttributeSet>(name);
                }
            }
        }
    }

    fn labels(&self, config: &Config, features: &Features) -> Labels {
        let lists = &config.cpu.cpuid;
        let is_wanted = |flag: &str| match &lists.attribute_whitelist[..] {
            [] if self.processor.as_ref().is_some_and(|it| it.unlabelled.contains(flag)) => false,
            [] => !lists.attribute_blacklist.iter().any(|name| name == flag),
            only => only.iter().any(|name| name == flag),
        };
        let flags = features.flags.get(CPUID).into_iter().flat_map(FlagSet::iter);
        let mut labels = true_labels(flags.map(|flag| (format!("cpuid.{flag}"), is_wanted(flag))));
        for (feature, prefix) in [
            (COPROCESSOR, "coprocessor."),
            (CPUID, "cpuid."),
            (CSTATE, "cstate."),
            (MODEL, "model."),
            (PSTATE, "pstate."),
            (SECURITY, "security."),
            (SST, "power.sst_"),
        ] {
            let shown = attributes(features, feature).filter(|(name, _)| {
                !security::COUNTS.contains(name) && !model::UNLABELLED.contains(name)
            });
            labels.extend(shown.map(|(name, value)| (format!("{prefix}{name}"), value.to_owned())));
        }
        for name in ["cpu_atom", "cpu_core", "hardware_multithreading"] {
            let value = attribute(features, TOPOLOGY, name);
            labels.extend(value.map(|value| (name.to_owned(), value.to_owned())));
        }
        labels
    }
}

fn processor(host: &Host) -> Result<Processor> {
    if !host.is_live()
        && let Some(text) = host.text(RECORDING)?
    {
        return Processor::replay(&text).map_err(|problem| Error::malformed(RECORDING, problem));
    }
    host.record(|tree| tree.insert(Path::new(RECORDING), Node::File(cpuid::dump().into())));
    Ok(Processor::live())
}

/// The features that depend on the processor. Those of another architecture exist and are empty.
fn describe(scan: &mut Scan<'_>, processor: &Processor) {
    scan.set(CPUID, Ok(Some(processor.flags.clone())));
    scan.set(MODEL, model::read(scan.host, processor).map(Some));
    scan.set(SECURITY, Ok(Some(security::read(scan, processor))));
    scan.set(RDT, Ok(Some(rdt(scan, processor))));
    scan.set(COPROCESSOR, Ok(Some(coprocessor(scan, processor))));
    if processor.arch == Arch::X86 {
        let avx10 = processor.avx10_version.map(|version| ("AVX10_VERSION", version.to_string()));
        scan.set(CPUID, Ok(Some(AttributeSet::from_iter(avx10))));
        scan.set(CSTATE, power::cstate(scan.host));
        scan.set(PSTATE, power::pstate(scan).map(Some));
        scan.set(SST, power::speed_select(scan.host, processor.base_mhz).map(Some));
    } else {
        for name in [CSTATE, PSTATE, SST] {
            scan.set(name, Ok(Some(AttributeSet::default())));
        }
    }
}

fn rdt(scan: &Scan<'_>, processor: &Processor) -> AttributeSet {
    let mut rdt = scan.record(RDT);
    processor.rdt.iter().for_each(|name| rdt.put(name, true));
    if processor.rdt.contains(&"RDTL3CA") {
        let classes = scan.host.number::<u32>("sys/fs/resctrl/info/L3/num_closids");
        // The default group takes one class of service.
        let usable = |count: u32| Some(count.checked_sub(1)?.to_string());
        rdt.set("RDTL3CA_NUM_CLOSID", classes.map(|count| count.and_then(usable)));
    }
    rdt.finish()
}

fn coprocessor(scan: &Scan<'_>, processor: &Processor) -> AttributeSet {
    let mut units = scan.record(COPROCESSOR);
    if processor.arch == Arch::Ppc64le {
        units
            .set_if("nx_gzip", scan.host.exists("sys/devices/vio/ibm,compression-v1/nx_gzip_caps"));
    }
    units.finish()
}
