//! What workers report.

use std::borrow::Cow;

use fastrand::Rng;
use nfd_policy::names::{FEATURE_PREFIX, NODE_NAME, WORKER_VERSION};
use nfd_tests::NAMESPACE;
use serde_json::{Value, json};

use crate::node_name;

/// A label that every node's worker asks for.
pub const WORKER_LABEL: &str = "kernel-config.PREEMPT";

const KERNELS: usize = 4;
const MODELS: usize = 6;
/// About as many as a distribution's kernel has.
const KERNEL_OPTIONS: usize = 6400;
const SUBSYSTEMS: [&str; 8] =
    ["NET_SCH", "SND_SOC", "CRYPTO", "SENSORS", "USB_SERIAL", "DRM", "NF_CONNTRACK", "SCSI"];

/// Makes NodeFeatures.
pub struct Machines {
    /// Empty if no two nodes share a kernel config or their devices.
    shared_kernels: Vec<Kernel>,
}

/// Parts of an object's JSON, which are too large to build anew for each node.
#[derive(Clone)]
struct Kernel {
    config: String,
    managed_fields: String,
}

impl Kernel {
    fn new(seed: usize) -> Self {
        let mut rng = Rng::with_seed(seed as u64);
        let mut options = vec!["HZ_1000".to_owned(), "PREEMPT".to_owned(), "VFIO_PCI".to_owned()];
        options.extend((0..KERNEL_OPTIONS).map(|number| {
            let chip = rng.u32(..1 << 16);
            format!("{}_{number}_{chip:X}", SUBSYSTEMS[number % SUBSYSTEMS.len()])
        }));
        options.sort();
        let values = options.iter().map(|name| (name, if rng.bool() { "y" } else { "m" }));
        let config = values.collect::<Value>().to_string();
        let fields: Value = options.iter().map(|name| (format!("f:{name}"), json!({}))).collect();
        Self { config, managed_fields: fields.to_string() }
    }
}

impl Machines {
    /// With `unique`, every node has a kernel config and devices of its own.
    pub fn new(unique: bool) -> Self {
        let count = if unique { 0 } else { KERNELS };
        Self { shared_kernels: (0..count).map(Kernel::new).collect() }
    }

    /// A node's NodeFeature, as its worker sends it.
    pub fn node_feature(&self, index: usize) -> String {
        self.object(index, false)
    }

    /// The same as the API server returns it: `managedFields` makes it about twice as large.
    pub fn stored_node_feature(&self, index: usize) -> String {
        self.object(index, true)
    }

    /// A small NodeFeature in which each `serial` gives other sets, other labels and other values.
    pub fn passing_node_feature(index: usize, serial: usize) -> String {
        let gpu = json!({"class": "0302", "vendor": "10de", "device": format!("{serial:04x}")});
        let features = json!({
            "flags": {"cpu.cpuid": flags([format!("AVX{serial}")])},
            "attributes": {"kernel.version": {"elements": {"full": format!("6.9.{serial}")}}},
            "instances": {"pci.device": instances([gpu].into_iter())},
        });
        let spec = json!({"labels": {"serial": serial.to_string()}, "features": features});
        envelope(index, spec).to_string()
    }

    fn object(&self, index: usize, is_stored: bool) -> String {
        let (kernel, devices_seed) = match self.shared_kernels.get(index % KERNELS) {
            Some(kernel) => (Cow::Borrowed(kernel), index % MODELS),
            None => (Cow::Owned(Kernel::new(index)), index),
        };
        let mut object = envelope(index, spec(index, devices_seed));
        if is_stored {
            object["metadata"]["resourceVersion"] = json!("1");
            object["metadata"]["managedFields"] = json!([{"fieldsV1": "<fields>"}]);
        }
        (object.to_string().replacen("\"<config>\"", &kernel.config, 1)).replacen(
            "\"<fields>\"",
            &kernel.managed_fields,
            1,
        )
    }
}

fn envelope(index: usize, spec: Value) -> Value {
    let name = node_name(index);
    json!({
        "apiVersion": nfd_api::API_VERSION,
        "kind": "NodeFeature",
        "metadata": {
            "name": name,
            "namespace": NAMESPACE,
            "labels": {NODE_NAME: name},
            "annotations": {WORKER_VERSION: "v0.19.0"},
        },
        "spec": spec,
    })
}

fn spec(index: usize, devices_seed: usize) -> Value {
    let (model, minor) = (index % MODELS, (6 + 2 * (index % KERNELS)).to_string());
    let known = ["AESNI", "AVX", "AVX2", "AVX512F", "AVX512VNNI", "SHA"].map(str::to_owned);
    let extensions = (0..64 + 3 * model).map(|number| format!("EXTENSION{number}"));
    let cpuid: Vec<String> = known.into_iter().chain(extensions).collect();
    let modules = |count| {
        let drivers = (0..count).map(|number| format!("driver_{minor}_{number}"));
        flags(drivers.chain(["overlay".to_owned()]))
    };
    let labels = cpuid[..50].iter().map(|flag| format!("cpu-cpuid.{flag}"));
    let labels = labels.chain([WORKER_LABEL.to_owned()]);
    let version = json!({"full": format!("6.{minor}.12"), "major": "6", "minor": minor});
    let cpu = json!({"vendor_id": "Intel", "family": "6", "id": (100 + model).to_string()});
    let interfaces = (0..16).map(|pod| {
        json!({"name": format!("cali{index:05x}{pod:02x}"), "mtu": "1450", "operstate": "up"})
    });
    json!({
        "labels": labels.map(|name| (format!("{FEATURE_PREFIX}{name}"), "true")).collect::<Value>(),
        "features": {
            "flags": {
                "cpu.cpuid": flags(cpuid),
                "kernel.enabledmodule": modules(400),
                "kernel.loadedmodule": modules(140),
            },
            "attributes": {
                "cpu.model": {"elements": cpu},
                "kernel.config": {"elements": "<config>"},
                "kernel.version": {"elements": version},
                "system.name": {"elements": {"nodename": node_name(index)}},
            },
            "instances": {
                "network.virtual": instances(interfaces),
                "pci.device": instances(devices(devices_seed)),
            },
        },
    })
}

/// Mostly bridges and the like, then two network cards and, in one machine of three, eight GPUs.
fn devices(seed: usize) -> impl Iterator<Item = Value> {
    let mut rng = Rng::with_seed(seed as u64);
    (0..120).map(move |slot| {
        let (class, vendor, device) = match slot {
            118.. => ("0200", "15b3", 0x1021),
            110.. if seed.is_multiple_of(3) => ("0302", "10de", 0x2335),
            _ => (["0604", "0880", "0c03"][slot % 3], "8086", rng.u16(..)),
        };
        json!({
            "class": class,
            "vendor": vendor,
            "device": format!("{device:04x}"),
            "subsystem_vendor": "15d9",
            "subsystem_device": format!("{:04x}", rng.u16(..)),
        })
    })
}

fn flags(names: impl IntoIterator<Item = String>) -> Value {
    json!({"elements": names.into_iter().map(|name| (name, json!({}))).collect::<Value>()})
}

fn instances(attributes: impl Iterator<Item = Value>) -> Value {
    json!({"elements": attributes.map(|one| json!({"attributes": one})).collect::<Value>()})
}
