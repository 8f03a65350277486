//! Processors without CPUID, whose abilities the kernel reports in `AT_HWCAP` to `AT_HWCAP3`.

use nfd_features::FlagSet;

use super::processor::UNKNOWN_VENDOR;
use super::{Arch, Processor, generations};

/// The names of one word's bits from bit 0 up, with `-` for a bit that has none.
type BitNames = &'static str;

/// The names of one architecture's bits.
struct Table {
    names: [BitNames; 3],
    /// The bits that upstream knows too. Only those get a label by default.
    labelled: [u64; 3],
}

impl Table {
    fn flags(&self, words: [u64; 3]) -> FlagSet {
        let set = self.names.into_iter().zip(words).flat_map(|(names, word)| {
            let bits = names.split_whitespace().enumerate();
            bits.filter(move |&(bit, name)| word >> bit & 1 == 1 && name != "-")
        });
        set.map(|(_, name)| name).collect()
    }
}

const fn lowest(bits: u32) -> u64 {
    (1 << bits) - 1
}

const ARM: Table = Table {
    names: [
        "SWP HALF THUMB 26BIT FASTMUL FPA VFP EDSP \
         JAVA IWMMXT CRUNCH THUMBEE NEON VFPv3 VFPv3D16 TLS \
         VFPv4 IDIVA IDIVT VFPD32 LPAE EVTSTRM FPHP ASIMDHP \
         ASIMDDP ASIMDFHM ASIMDBF16 I8MM",
        "AES PMULL SHA1 SHA2 CRC32 SB SSBS",
        "",
    ],
    labelled: [lowest(22), lowest(5), 0],
};

const ARM64: Table = Table {
    names: [
        "FP ASIMD EVTSTRM AES PMULL SHA1 SHA2 CRC32 \
         ATOMICS FPHP ASIMDHP CPUID ASIMDRDM JSCVT FCMA LRCPC \
         DCPOP SHA3 SM3 SM4 ASIMDDP SHA512 SVE ASIMDFHM \
         DIT USCAT ILRCPC FLAGM SSBS SB PACA PACG \
         GCS CMPBR FPRCVT F8MM8 F8MM4 SVEF16MM SVEELTPERM SVEAES2 \
         SVEBFSCALE SVE2P2 SME2P2 SMESBITPERM SMEAES SMESFEXPA SMESTMOP SMESMOP4",
        "DCPODP SVE2 SVEAES SVEPMULL SVEBITPERM SVESHA3 SVESM4 FLAGM2 \
         FRINT SVEI8MM SVEF32MM SVEF64MM SVEBF16 I8MM BF16 DGH \
         RNG BTI MTE ECV AFP RPRES MTE3 SME \
         SMEI16I64 SMEF64F64 SMEI8I32 SMEF16F32 SMEB16F32 SMEF32F32 SMEFA64 WFXT \
         EBF16 SVEEBF16 CSSC RPRFM SVE2P1 SME2 SME2P1 SMEI16I32 \
         SMEBI32I32 SMEB16B16 SMEF16F16 MOPS HBC SVEB16B16 LRCPC3 LSE128 \
         FPMR LUT FAMINMAX F8CVT F8FMA F8DP4 F8DP2 F8E4M3 \
         F8E5M2 SMELUTV2 SMEF8F16 SMEF8F32 SMESF8FMA SMESF8DP4 SMESF8DP2 POE",
        "MTEFAR MTESTOREONLY LSFE LS64 SVEB16MM SVE2P3 SMELUT6 SME2P3 \
         F16MM F16F32DOT F16F32MM SVELUT6",
    ],
    labelled: [lowest(32), lowest(34), 0],
};

const PPC64LE: Table = Table {
    names: [
        "PPCLE TRUE_LE - - - - ARCHPMU VSX \
         ARCH_2_06 POWER6X DFP PA6T ARCH_2_05 IC_SNOOP SMT BOOKE \
         CELLBE POWER5+ POWER5 POWER4 NOTB EFPDOUBLE EFPFLOAT SPE \
         UCACHE 4xxMAC MMU FPU ALTIVEC PPC601 PPC64 PPC32",
        "- - - - - - - - \
         - - - - - - - - \
         - MMA ARCH_3_1 HTM-NO-SUSPEND SCV DARN IEEE128 ARCH_3_00 \
         HTM-NOSC VCRYPTO TAR ISEL EBB DSCR HTM ARCH_2_07",
        "",
    ],
    labelled: [lowest(32), lowest(32) - lowest(17), 0],
};

const S390X: Table = Table {
    names: [
        "ESAN3 ZARCH STFLE MSA LDISP EIMM DFP EDAT \
         ETF3EH HIGHGPRS TE VX VXD VXE GS VXE2 \
         VXP SORT DFLT VXP2 NNPA PCIMIO SIE",
        "",
        "",
    ],
    labelled: [lowest(23), 0, 0],
};

/// The implementer codes of Arm's main ID register.
pub(super) const IMPLEMENTERS: [(u8, &str); 13] = [
    (0x41, "ARM"),
    (0x42, "Broadcom"),
    (0x43, "Cavium"),
    (0x44, "DEC"),
    (0x46, "Fujitsu"),
    (0x49, "Infineon"),
    (0x4d, "Motorola"),
    (0x4e, "NVIDIA"),
    (0x50, "AMCC"),
    (0x51, "Qualcomm"),
    (0x56, "Marvell"),
    (0x69, "Intel"),
    (0xc0, "Ampere"),
];

/// What the kernel reports of a processor that is no x86.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Hwcaps {
    pub arch: Arch,
    pub words: [u64; 3],
    /// arm64's main ID register, and 0 elsewhere.
    pub midr: u64,
}

impl Hwcaps {
    pub(super) fn decode(self) -> Processor {
        let table = match self.arch {
            Arch::Arm => ARM,
            Arch::Arm64 => ARM64,
            Arch::Ppc64le => PPC64LE,
            Arch::S390x => S390X,
            Arch::X86 | Arch::Other => Table { names: [""; 3], labelled: [0; 3] },
        };
        let unlabelled = std::array::from_fn(|word| self.words[word] & !table.labelled[word]);
        let [.., implementer, variant_and_architecture, part, revision] = self.midr.to_be_bytes();
        let vendor = IMPLEMENTERS.iter().find(|(code, _)| *code == implementer);
        let core = generations::of_arm(implementer, u16::from_be_bytes([part, revision]) >> 4);
        let stepping = format!("r{}p{}", variant_and_architecture >> 4, revision & 0xf);
        Processor {
            name: core.map(|(name, _)| name.to_owned()),
            stepping: (self.midr != 0).then_some(stepping),
            microarchitecture: core.map(|(_, microarchitecture)| microarchitecture),
            flags: table.flags(self.words),
            unlabelled: table.flags(unlabelled),
            vendor: vendor.map_or(UNKNOWN_VENDOR, |(_, name)| name),
            family: variant_and_architecture.into(),
            model: u16::from_be_bytes([part, revision]).into(),
            ..Processor::unknown(self.arch)
        }
    }
}
