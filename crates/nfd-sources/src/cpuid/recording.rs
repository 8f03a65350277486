//! Registers as text, in the format of `cpuid -r -1`.
//!
//! That tool knows only x86. Other processors are one line of the same shape:
//! `arm64: hwcap=0x… hwcap2=0x… midr=0x…`. Last comes `hwcap3=0x…`, unless it is 0.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use super::hwcap::Hwcaps;
use super::registers::{Leaf, Registers};
use super::x86::{self};
use super::{Arch, Processor};

const HWCAP_ARCHES: [(&str, Arch); 5] = [
    ("arm", Arch::Arm),
    ("arm64", Arch::Arm64),
    ("ppc64le", Arch::Ppc64le),
    ("s390x", Arch::S390x),
    ("other", Arch::Other),
];

/// Why a text is no recording of a processor.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DumpError {
    #[error("line {0}: expected `0x<leaf> 0x<subleaf>: eax=0x… ebx=0x… ecx=0x… edx=0x…`")]
    Line(usize),
    #[error("no CPUID leaves; expected the output of `cpuid -r -1`")]
    Empty,
}

/// All that decoding needs of one processor.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Recording {
    Cpuid(BTreeMap<Leaf, Registers>),
    Hwcaps(Hwcaps),
}

impl Recording {
    pub(super) fn decode(&self) -> Processor {
        match self {
            Self::Cpuid(leaves) => {
                x86::decode(&|leaf| leaves.get(&leaf).copied().unwrap_or_default())
            }
            Self::Hwcaps(hwcaps) => hwcaps.decode(),
        }
    }
}

impl FromStr for Recording {
    type Err = DumpError;

    fn from_str(text: &str) -> Result<Self, DumpError> {
        let mut leaves = BTreeMap::new();
        for (number, line) in (1..).zip(text.lines()) {
            let line = line.trim();
            if line.starts_with("CPU") && !leaves.is_empty() {
                break; // Without `-1` the tool lists every CPU.
            }
            if line.is_empty() || line.starts_with("CPU") {
                continue;
            }
            if let Some(hwcaps) = parse_hwcaps(line) {
                return Ok(Self::Hwcaps(hwcaps));
            }
            let (leaf, registers) = parse_leaf(line).ok_or(DumpError::Line(number))?;
            leaves.insert(leaf, registers);
        }
        if leaves.is_empty() { Err(DumpError::Empty) } else { Ok(Self::Cpuid(leaves)) }
    }
}

fn parse_leaf(line: &str) -> Option<(Leaf, Registers)> {
    let (leaf, registers) = line.split_once(':')?;
    let [leaf, subleaf] = hex_fields(leaf, ["", ""])?;
    Some(((leaf, subleaf), hex_fields(registers, ["eax=", "ebx=", "ecx=", "edx="])?))
}

fn parse_hwcaps(line: &str) -> Option<Hwcaps> {
    let (arch, words) = line.split_once(':')?;
    let (_, arch) = HWCAP_ARCHES.into_iter().find(|(name, _)| *name == arch)?;
    let words = format!("{words} hwcap3=0x0"); // Fields past the fourth are passed over.
    let [hwcap, hwcap2, midr, hwcap3] =
        hex_fields(&words, ["hwcap=", "hwcap2=", "midr=", "hwcap3="])?;
    Some(Hwcaps { arch, words: [hwcap, hwcap2, hwcap3], midr })
}

fn hex_fields<T, const N: usize>(text: &str, prefixes: [&str; N]) -> Option<[T; N]>
where
    T: TryFrom<u64>,
{
    let numbers = text.split_whitespace().zip(prefixes).map(|(field, prefix)| {
        let digits = field.strip_prefix(prefix)?.strip_prefix("0x")?;
        u64::from_str_radix(digits, 16).ok()?.try_into().ok()
    });
    numbers.collect::<Option<Vec<T>>>()?.try_into().ok()
}

impl fmt::Display for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "CPU:")?;
        match self {
            Self::Cpuid(leaves) => leaves.iter().try_for_each(|((leaf, subleaf), [a, b, c, d])| {
                write!(f, "   {leaf:#010x} {subleaf:#04x}:")?;
                writeln!(f, " eax={a:#010x} ebx={b:#010x} ecx={c:#010x} edx={d:#010x}")
            }),
            Self::Hwcaps(Hwcaps { arch, words: [hwcap, hwcap2, hwcap3], midr }) => {
                let known = HWCAP_ARCHES.into_iter().find(|(_, known)| known == arch);
                let name = known.map_or("other", |(name, _)| name);
                write!(f, "   {name}: hwcap={hwcap:#x} hwcap2={hwcap2:#x} midr={midr:#x}")?;
                if *hwcap3 != 0 {
                    write!(f, " hwcap3={hwcap3:#x}")?;
                }
                writeln!(f)
            }
        }
    }
}
