//! What is known of a processor of any architecture.

use nfd_features::FlagSet;

pub(super) const UNKNOWN_VENDOR: &str = "VendorUnknown";

/// A processor architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arch {
    X86,
    Arm,
    Arm64,
    Ppc64le,
    S390x,
    Other,
}

/// The facts that a processor's own registers give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Processor {
    pub arch: Arch,
    pub flags: FlagSet,
    /// Those of the flags that get a label only if the config asks for it by name.
    pub unlabelled: FlagSet,
    pub avx10_version: Option<u8>,
    pub vendor: &'static str,
    pub family: u32,
    pub model: u32,
    /// What it is sold as or, on arm64, what its core is called.
    pub name: Option<String>,
    pub stepping: Option<String>,
    pub microarchitecture: Option<&'static str>,
    /// `none` on bare metal.
    pub hypervisor: String,
    /// The Resource Director capabilities, by attribute name.
    pub rdt: Vec<&'static str>,
    /// The size of all SGX enclave page caches together.
    pub sgx_epc_bytes: u64,
    /// The nominal base frequency, or 0 if the processor does not tell.
    pub base_mhz: u32,
}

impl Processor {
    pub(super) fn unknown(arch: Arch) -> Self {
        Self {
            arch,
            flags: FlagSet::default(),
            unlabelled: FlagSet::default(),
            avx10_version: None,
            vendor: UNKNOWN_VENDOR,
            family: 0,
            model: 0,
            name: None,
            stepping: None,
            microarchitecture: None,
            hypervisor: "none".into(),
            rdt: Vec::new(),
            sgx_epc_bytes: 0,
            base_mhz: 0,
        }
    }
}

/// Replaces each run of characters that a label value cannot hold with one `_`.
pub(crate) fn label_safe(text: &str) -> String {
    let allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let runs = text.as_bytes().chunk_by(|a, b| !allowed(a) && !allowed(b));
    runs.map(|run| if allowed(&run[0]) { char::from(run[0]) } else { '_' }).collect()
}
