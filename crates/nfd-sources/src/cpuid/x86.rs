//! From CPUID leaves to facts.

use std::collections::BTreeSet;

use super::processor::UNKNOWN_VENDOR;
use super::registers::{EAX, EBX, ECX, EDX, EXTENDED, Leaf, Registers};
use super::x86_flags::{FLAGS, LEVELS, Needs};
use super::{Arch, Processor, generations, label_safe};

/// The leaf whose EAX stands in for XCR0.
pub(super) const XSAVE_STATE: Leaf = (0xd, 0);
const HYPERVISOR: Leaf = (0x4000_0000, 0);
const HYPERV_ISOLATION: Leaf = (0x4000_000c, 0);

/// Makers of processors and of hypervisors, with the signatures they go by.
pub(super) const VENDORS: [(&str, &[&str]); 18] = [
    ("ACRN", &["ACRNACRNACRN"]),
    ("AMD", &["AuthenticAMD", "AMDisbetter!"]),
    ("Apple", &["Apple VZ"]),
    ("Bhyve", &["bhyve bhyve "]),
    ("Hygon", &["HygonGenuine"]),
    ("Intel", &["GenuineIntel"]),
    ("KVM", &["KVMKVMKVM", "Linux KVM Hv"]),
    ("MSVM", &["Microsoft Hv"]),
    ("NSC", &["Geode by NSC"]),
    ("QEMU", &["TCGTCGTCGTCG"]),
    ("QNX", &["QNXQVMBSQG"]),
    ("RDC", &["Genuine  RDC"]),
    ("SRE", &["SRESRESRESRE"]),
    ("SiS", &["SiS SiS SiS ", "Vortex86 SoC", "RiseRiseRise"]),
    ("Transmeta", &["GenuineTMx86", "TransmetaCPU"]),
    ("VIA", &["CentaurHauls", "VIA VIA VIA "]),
    ("VMware", &["VMwareVMware"]),
    ("XenHVM", &["XenVMMXenVMM"]),
];

pub(super) fn decode(cpuid: &dyn Fn(Leaf) -> Registers) -> Processor {
    let cpu = Cpu::identify(cpuid);
    let flags = cpu.flags();
    // Asked for even without the flag, so that a snapshot has it.
    let avx10_leaf = cpu.leaf((0x24, 0));
    let avx10 = if flags.contains("AVX10") { avx10_leaf } else { None };
    let stepping = cpu.leaf((1, 0)).map(|version| version[EAX] & 0xf);
    let mut processor = Processor {
        flags: flags.iter().collect(),
        avx10_version: avx10.map(|leaf| leaf[EBX] as u8).filter(|&version| version > 0),
        vendor: cpu.vendor,
        family: cpu.family,
        model: cpu.model,
        name: cpu.brand(),
        stepping: stepping.map(|stepping| stepping.to_string()),
        microarchitecture: stepping
            .and_then(|stepping| generations::of_x86(cpu.vendor, cpu.family, cpu.model, stepping)),
        rdt: cpu.rdt(),
        sgx_epc_bytes: if flags.contains("SGX") { cpu.sgx_epc_bytes() } else { 0 },
        base_mhz: cpuid((0x16, 0))[EAX],
        ..Processor::unknown(Arch::X86)
    };
    if flags.contains("HYPERVISOR") {
        processor.hypervisor = cpu.hypervisor();
    }
    processor
}

struct Cpu<'a> {
    cpuid: &'a dyn Fn(Leaf) -> Registers,
    vendor: &'static str,
    family: u32,
    model: u32,
}

impl<'a> Cpu<'a> {
    fn identify(cpuid: &'a dyn Fn(Leaf) -> Registers) -> Self {
        let vendor = vendor(&signature(cpuid((0, 0)), [EBX, EDX, ECX])).unwrap_or(UNKNOWN_VENDOR);
        let cpu = Self { cpuid, vendor, family: 0, model: 0 };
        let version = cpu.register((1, 0), EAX);
        let (family, model) = (version >> 8 & 0xf, version >> 4 & 0xf);
        let long_model = (version >> 16 & 0xf) << 4 | model;
        match family {
            0xf => Self { family: family + (version >> 20 & 0xff), model: long_model, ..cpu },
            0x6 => Self { family, model: long_model, ..cpu },
            _ => Self { family, model, ..cpu },
        }
    }

    /// A leaf, if the processor has it. Past the last one, Intel repeats that one's answer.
    fn leaf(&self, leaf: Leaf) -> Option<Registers> {
        let last = (self.cpuid)((leaf.0 & EXTENDED, 0))[EAX];
        (leaf.0 <= last).then(|| (self.cpuid)(leaf))
    }

    fn register(&self, leaf: Leaf, register: usize) -> u32 {
        self.leaf(leaf).map_or(0, |registers| registers[register])
    }

    /// Whether the kernel saves all of these XCR0 register sets.
    fn saves(&self, state: u32) -> bool {
        let xsave_enabled = 0b11 << 26;
        all_set(self.register((1, 0), ECX), xsave_enabled)
            && all_set((self.cpuid)(XSAVE_STATE)[EAX], state)
    }

    fn flags(&self) -> BTreeSet<&'static str> {
        let mut flags = BTreeSet::new();
        if self.leaf((1, 0)).is_none() {
            return flags;
        }
        for group in FLAGS {
            let applies = match group.needs {
                Needs::Nothing => true,
                Needs::Flag(flag) => flags.contains(flag),
                Needs::Bit(bit) => all_set(self.register(group.leaf, group.register), 1 << bit),
                Needs::Amd => self.vendor == "AMD",
                Needs::Saved(state) => self.saves(state),
            };
            let value = if applies { self.register(group.leaf, group.register) } else { 0 };
            let set = group.bits.iter().filter(|(bit, _)| value >> bit & 1 == 1);
            flags.extend(set.map(|(_, name)| name));
        }
        let derived = self.derived_flags(&flags).into_iter().chain(self.fixed_counters());
        flags.extend(derived.filter_map(|(name, present)| present.then_some(name)));

        if flags.contains("SYSCALL") || flags.contains("SYSEE") {
            let met = |needed: &str| needed.split_whitespace().all(|flag| flags.contains(flag));
            let reached = LEVELS.iter().take_while(|(_, needed)| met(needed)).count();
            flags.extend(LEVELS[..reached].iter().map(|(level, _)| level));
        }
        flags
    }

    /// The flags that are more than one bit of one register.
    fn derived_flags(&self, flags: &BTreeSet<&str>) -> [(&'static str, bool); 7] {
        let (slow_avx, immune_to_tsa) = match (self.vendor, self.family, self.model) {
            ("Intel", 6, ..0x3c) => (true, false), // before Haswell
            ("AMD", ..0x17, _) | ("AMD", 0x17, ..0x31) => (true, true), // before Zen 2
            ("AMD", ..=0x18, _) | ("AMD", 0x1a, ..0x50 | 0x60..0x80) => (false, true),
            _ => (false, false),
        };
        let key_locker = |leaf| all_set(self.register(leaf, EBX), 0b101);
        let sgx_functions = |leaf| (self.cpuid)(leaf)[EAX];
        [
            ("AVXSLOW", slow_avx && flags.contains("AVX")),
            ("TSA_L1_NO", immune_to_tsa),
            ("TSA_SQ_NO", immune_to_tsa),
            ("HTT", all_set(self.register((1, 0), EDX), 1 << 28) && self.threads_per_core() > 1),
            ("KEYLOCKERW", flags.contains("KEYLOCKER") && key_locker((0x19, 0))),
            ("SGXPQC", flags.contains("SGX") && all_set(sgx_functions((0x12, 0)), 1 << 12)),
            ("TDX_GUEST", self.is_tdx_guest()),
        ]
    }

    fn threads_per_core(&self) -> u32 {
        let at_smt_level = self.leaf((0xb, 0)).map(|topology| topology[EBX] & 0xffff);
        match (self.vendor, at_smt_level) {
            ("AMD", Some(0)) if self.family >= 0x17 => {
                self.leaf((EXTENDED + 0x1e, 0)).map_or(2, |core| (core[EBX] >> 8 & 0xff) + 1)
            }
            ("Intel" | "AMD", Some(threads)) => threads,
            ("Intel", None) => self.leaf((4, 0)).map_or(1, |cache| {
                (self.register((1, 0), EBX) >> 16 & 0xff) / ((cache[EAX] >> 26) + 1)
            }),
            _ => 1,
        }
    }

    fn is_tdx_guest(&self) -> bool {
        let identity = self.leaf((0x21, 0)).map(|leaf| signature(leaf, [EBX, EDX, ECX]));
        // Hyper-V hides that leaf, and names the kind of isolation in one of its own.
        identity.as_deref() == Some("IntelTDX    ")
            || self.leaf((0x20, 0)).is_some() && (self.cpuid)(HYPERV_ISOLATION)[EBX] == 0xbe3
    }

    fn fixed_counters(&self) -> [(&'static str, bool); 4] {
        let [eax, unavailable, _, edx] = self.leaf((0xa, 0)).unwrap_or_default();
        let available = match (eax & 0xff, unavailable, edx & 0x1f) {
            (1.., 1.., _) => !unavailable,
            (2.., 0, count @ (3 | 4)) => (1 << count) - 1,
            _ => 0,
        };
        [
            ("PMU_FIXEDCOUNTER_INSTRUCTIONS", all_set(available, 1)),
            ("PMU_FIXEDCOUNTER_CYCLES", all_set(available, 2)),
            ("PMU_FIXEDCOUNTER_REFCYCLES", all_set(available, 4)),
            ("PMU_FIXEDCOUNTER_TOPDOWN_SLOTS", all_set(available, 8)),
        ]
    }

    /// Without the spaces that makers pad it with, inside too.
    fn brand(&self) -> Option<String> {
        let registers = (2..=4).filter_map(|part| self.leaf((EXTENDED + part, 0))).flatten();
        let bytes = registers.flat_map(u32::to_le_bytes).take_while(|&byte| byte != 0);
        let text: String = bytes.map(char::from).collect();
        let words = text.split(|c: char| !c.is_ascii_graphic()).filter(|word| !word.is_empty());
        Some(words.collect::<Vec<_>>().join(" ")).filter(|brand| !brand.is_empty())
    }

    fn hypervisor(&self) -> String {
        let signature = signature((self.cpuid)(HYPERVISOR), [EBX, ECX, EDX]);
        match vendor(&signature) {
            Some(name) => name.to_lowercase(),
            None if signature.is_empty() => "unknown".into(),
            None => label_safe(&signature),
        }
    }

    fn rdt(&self) -> Vec<&'static str> {
        let has = |leaf, register: usize, mask| all_set((self.cpuid)(leaf)[register], mask);
        let monitors = has((7, 0), EBX, 1 << 12) && has((0xf, 0), EDX, 0b10);
        let allocates = has((7, 0), EBX, 1 << 15);
        let capabilities = [
            ("RDTMON", monitors),
            ("RDTCMT", monitors && has((0xf, 1), EDX, 0b001)),
            ("RDTMBM", monitors && has((0xf, 1), EDX, 0b110)),
            ("RDTL3CA", allocates && has((0x10, 0), EBX, 0b0010)),
            ("RDTL2CA", allocates && has((0x10, 0), EBX, 0b0100)),
            ("RDTMBA", allocates && has((0x10, 0), EBX, 0b1000)),
        ];
        capabilities.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()
    }

    fn sgx_epc_bytes(&self) -> u64 {
        let sections = (2..10).map(|subleaf| (self.cpuid)((0x12, subleaf)));
        sections
            .take_while(|section| section[EAX] & 0xf != 0)
            .filter(|section| section[EAX] & 0xf == 1)
            .map(|[.., low, high]| u64::from(high & 0xf_ffff) << 32 | u64::from(low & !0xfff))
            .sum()
    }
}

fn all_set(value: u32, mask: u32) -> bool {
    value & mask == mask
}

fn signature(registers: Registers, order: [usize; 3]) -> String {
    let bytes = order.into_iter().flat_map(|register| registers[register].to_le_bytes());
    bytes.take_while(|&byte| byte != 0).map(char::from).collect()
}

fn vendor(signature: &str) -> Option<&'static str> {
    VENDORS.iter().find(|(_, signatures)| signatures.contains(&signature)).map(|(name, _)| *name)
}
