use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::recording::Recording;
use super::registers::{EAX, EBX, ECX, EDX, EXTENDED, Leaf, Registers};
use super::*;

/// A register's new value.
type Edit = (Leaf, usize, u32);

fn text(word: &[u8; 4]) -> u32 {
    u32::from_le_bytes(*word)
}

/// An Intel processor of level 4 with two threads a core, after some edits.
fn x86(edits: &[Edit]) -> Processor {
    let mut leaves = BTreeMap::from([
        ((0, 0), [0x24, text(b"Genu"), text(b"ntel"), text(b"ineI")]),
        ((1, 0), [0x000806f8, 0x0010_0000, 0x7ffe_fbff, 0xbfeb_fbff]),
        ((7, 0), [2, 0xd003_0128, 0, 0]),
        ((0xb, 0), [1, 2, 0, 0]),
        ((0xd, 0), [0xe7, 0, 0, 0]),
        ((EXTENDED, 0), [EXTENDED + 0x21, 0, 0, 0]),
        ((EXTENDED + 1, 0), [0, 0, 0x21, 0x800]),
    ]);
    for &(leaf, register, value) in edits {
        leaves.entry(leaf).or_default()[register] = value;
    }
    Processor::replay(&Recording::Cpuid(leaves).to_string()).unwrap()
}

fn amd(version: u32) -> Vec<Edit> {
    let name = [(EBX, b"Auth"), (EDX, b"enti"), (ECX, b"cAMD")];
    let name = name.map(|(register, word)| ((0, 0), register, text(word)));
    [&name[..], &[((1, 0), EAX, version)]].concat()
}

#[test]
fn a_microarchitecture_follows_from_the_model_and_at_times_the_stepping() {
    let intel = |version| vec![((1, 0), EAX, version)];
    for (edits, stepping, expected) in [
        (intel(0x50654), "4", Some("skylake")),
        (intel(0x50657), "7", Some("cascadelake")),
        (intel(0x5065b), "11", Some("cooperlake")),
        (intel(0x806f8), "8", Some("sapphirerapids")),
        (intel(0xf0ff1), "1", None),
        (amd(0x800f12), "2", Some("zen")),
        (amd(0x830f10), "0", Some("zen2")),
        (amd(0xa00f11), "1", Some("zen3")),
        (amd(0xaa0f02), "2", Some("zen4")),
        (amd(0xb10f10), "0", Some("zen5")),
        (amd(0x806f8), "8", None),
    ] {
        let found = x86(&edits);
        assert_eq!(
            (found.stepping.as_deref(), found.microarchitecture),
            (Some(stepping), expected)
        );
    }
}

#[test]
fn a_name_loses_its_padding_and_what_follows_its_end() {
    let brand = b"   Acme(R) CPU    X\t1 @ 2GHz \0left over         ";
    let words = (0..).zip(brand.as_chunks().0);
    let mut edits: Vec<Edit> =
        words.map(|(at, word)| ((EXTENDED + 2 + at / 4, 0), at as usize % 4, text(word))).collect();
    assert_eq!(x86(&edits).name.as_deref(), Some("Acme(R) CPU X 1 @ 2GHz"));
    edits.push(((EXTENDED, 0), EAX, EXTENDED + 1));
    assert_eq!(x86(&edits).name, None);
}

#[test]
fn x86_flags_follow_their_conditions() {
    let avx10 = [((7, 1), EDX, 1 << 19 | 1 << 21), ((0x24, 0), EBX, 0x6_0002)];
    let tdx =
        [(EBX, b"Inte"), (EDX, b"lTDX"), (ECX, b"    ")].map(|(r, w)| ((0x21, 0), r, text(w)));
    let last_leaf = |leaf| [((0, 0), EAX, leaf)];
    let sev = [((EXTENDED + 0x1f, 0), EAX, 0b1_0010)];
    let no_smt_level = [((0xb, 0), EBX, 0)];
    let cases: &[(&[&[Edit]], &str, &str)] = &[
        (&[], "X86_64_V1 X86_64_V4 AVX512F HTT", "AVXSLOW TDX_GUEST TSA_L1_NO AVX10"),
        (&[&[((0xd, 0), EAX, 0x7)]], "AVX2 X86_64_V3", "AVX512F X86_64_V4"),
        (&[&[((0xd, 0), EAX, 0x3)]], "FMA3 BMI2 X86_64_V2", "AVX AVX2 X86_64_V3"),
        (&[&[((1, 0), EDX, 0)]], "AVX512F", "X86_64_V1 X86_64_V4 HTT"),
        (&[&[((1, 0), ECX, 1 << 28 | 1 << 12 | 1)]], "XSAVE OSXSAVE", "AVX FMA3 AVX512F"),
        (&[&avx10], "AVX10 AVX10_256 AVX10_512 APX_F", "AVX10_128"),
        (&[&avx10, &last_leaf(0x23)], "AVX10", "AVX10_512"),
        (&[&[((7, 1), EAX, 1 << 17), ((0xd, 0), EAX, 0x7)]], "FRED", "HRESET"),
        (&[&[((7, 1), EAX, !(1 << 17))]], "HRESET", "FRED"),
        (&[&tdx], "TDX_GUEST", ""),
        (&[&tdx, &last_leaf(0x20)], "", "TDX_GUEST"),
        (&[&[((0x4000_000c, 0), EBX, 0xbe3)]], "TDX_GUEST", ""),
        (&[&[((7, 0), ECX, 1 << 23), ((0x19, 0), EBX, 5)]], "KEYLOCKERW", ""),
        (&[&[((7, 0), ECX, 1 << 23), ((0x19, 0), EBX, 4)]], "KEYLOCKER", "KEYLOCKERW"),
        (&[&[((1, 0), EAX, 0x306a9)]], "AVXSLOW", ""),
        (&[&[((0xb, 0), EBX, 1)]], "", "HTT"),
        (&[&last_leaf(0xa), &[((4, 0), EAX, 7 << 26)]], "HTT", ""),
        (&[&last_leaf(0xa), &[((4, 0), EAX, 15 << 26)]], "", "HTT"),
        (&[&sev], "", "SEV"),
        (&[&amd(0xa10f11), &sev], "SEV SEV_SNP", "SEV_ES TSA_L1_NO AVXSLOW"),
        (&[&amd(0x800f12)], "AVXSLOW TSA_L1_NO TSA_SQ_NO", ""),
        (&[&amd(0xb00f21)], "TSA_L1_NO", "AVXSLOW"),
        (&[&amd(0xb50f00)], "", "TSA_L1_NO"),
        (&[&amd(0x830f10), &no_smt_level], "", "HTT"),
        (&[&amd(0x830f10), &no_smt_level, &[((EXTENDED + 0x1e, 0), EBX, 0x100)]], "HTT", ""),
        (
            &[&[((0xa, 0), EAX, 4), ((0xa, 0), EDX, 3)]],
            "PMU_FIXEDCOUNTER_REFCYCLES",
            "PMU_FIXEDCOUNTER_TOPDOWN_SLOTS",
        ),
        (
            &[&[((0xa, 0), EAX, 1), ((0xa, 0), EBX, 4)]],
            "PMU_FIXEDCOUNTER_TOPDOWN_SLOTS",
            "PMU_FIXEDCOUNTER_REFCYCLES",
        ),
    ];
    for (edits, present, absent) in cases {
        let flags = x86(&edits.concat()).flags;
        assert!(
            present.split_whitespace().all(|flag| flags.contains(flag)),
            "{present}: {flags:?}"
        );
        assert!(!absent.split_whitespace().any(|flag| flags.contains(flag)), "{absent}: {flags:?}");
    }
    assert_eq!(x86(&avx10).avx10_version, Some(2));
    assert_eq!(x86(&avx10[1..]).avx10_version, None);
}

#[test]
fn x86_model_and_hypervisor() {
    let model = |processor: Processor| (processor.vendor, processor.family, processor.model);
    assert_eq!(model(x86(&[])), ("Intel", 6, 143));
    assert_eq!(model(x86(&amd(0xa10f11))), ("AMD", 25, 17));
    assert_eq!(model(x86(&[((0, 0), EBX, 1), ((1, 0), EAX, 0x107b0)])), ("VendorUnknown", 7, 11));

    assert_eq!(x86(&[]).hypervisor, "none");
    for (signature, name) in [
        (b"KVMKVMKVM\0\0\0", "kvm"),
        (b"Microsoft Hv", "msvm"),
        (b"Jail  house\xff", "Jail_house_"),
        (&[0; 12], "unknown"),
    ] {
        let words = signature.as_chunks().0.iter().zip([EBX, ECX, EDX]);
        let mut edits: Vec<Edit> =
            words.map(|(word, r)| ((0x4000_0000, 0), r, text(word))).collect();
        edits.push(((1, 0), ECX, 1 << 31));
        assert_eq!(x86(&edits).hypervisor, name);
    }
}

#[test]
fn x86_rdt_and_sgx() {
    let processor = x86(&[
        ((7, 0), EBX, 1 << 2 | 1 << 12 | 1 << 15),
        ((0xf, 0), EDX, 0b10),
        ((0xf, 1), EDX, 0b011),
        ((0x10, 0), EBX, 0b1010),
        ((0x12, 2), EAX, 1),
        ((0x12, 2), ECX, 0x1000_0001),
        ((0x12, 3), EAX, 1),
        ((0x12, 3), EDX, 1),
        ((0x12, 5), EAX, 1),
        ((0x12, 5), EDX, 1),
    ]);
    assert_eq!(processor.rdt, ["RDTMON", "RDTCMT", "RDTL3CA", "RDTMBA"]);
    assert_eq!(processor.sgx_epc_bytes, 0x1_1000_0000);
}

#[test]
fn hwcap_words_decode_on_every_architecture() {
    for (line, flags) in [
        ("arm: hwcap=0x201001 hwcap2=0x30 midr=0x0", "CRC32 EVTSTRM NEON SB SWP"),
        ("arm: hwcap=0x18400000 hwcap2=0xc0 midr=0x0", "FPHP I8MM SSBS"),
        ("arm64: hwcap=0x1800100000000 hwcap2=0x0 midr=0x0", "GCS SMESMOP4"),
        ("arm64: hwcap=0x0 hwcap2=0x8000182400000000 midr=0x0", "CSSC HBC MOPS POE SME2"),
        ("arm64: hwcap=0x0 hwcap2=0x0 midr=0x0 hwcap3=0x1805", "LSFE MTEFAR SVELUT6"),
        ("arm64: hwcap=0x80400003 hwcap2=0x200000002 midr=0x0", "ASIMD FP PACG SVE SVE2 SVEEBF16"),
        ("ppc64le: hwcap=0x800000be hwcap2=0x80020001 midr=0x0", "ARCH_2_07 MMA PPC32 TRUE_LE VSX"),
        ("s390x: hwcap=0xc00882 hwcap2=0xff midr=0x0", "EDAT SIE VX ZARCH"),
        ("other: hwcap=0xff hwcap2=0xff midr=0x0", ""),
    ] {
        let recording: Recording = line.parse().unwrap();
        assert_eq!(recording.decode().flags, flags.split_whitespace().collect());
        assert_eq!(recording.to_string(), format!("CPU:\n   {line}\n"));
    }
    let neoverse = Processor::replay("arm64: hwcap=0x0 hwcap2=0x0 midr=0x413fd0c1").unwrap();
    assert_eq!((neoverse.vendor, neoverse.family, neoverse.model), ("ARM", 63, 53441));
    assert_eq!(neoverse.hypervisor, "none");
}

#[test]
fn this_processor_decodes_as_its_dump_does() {
    let live = Processor::live();
    assert_eq!(Processor::replay(&dump()).as_ref(), Ok(&live));
    #[cfg(target_arch = "x86_64")]
    assert_eq!(live.flags.contains("AVX2"), is_x86_feature_detected!("avx2"));
}

#[test]
fn only_the_first_cpu_of_a_dump_counts_and_damage_is_named() {
    let leaf = |mhz| format!("   0x00000016 0x00: eax={mhz:#x} ebx=0x0 ecx=0x0 edx=0x0\r\n");
    let two = format!("\u{feff}CPU 0:\r\n{}CPU 1:\r\n{}", leaf(2100), leaf(900));
    assert_eq!(Processor::replay(&crate::host::decode(two.into())).unwrap().base_mhz, 2100);
    assert_eq!(Processor::replay("CPU:\n"), Err(DumpError::Empty));
    assert_eq!(Processor::replay("CPU:\n 0x0 0x0: eax=0x1 ebx="), Err(DumpError::Line(2)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn any_registers_decode_and_survive_the_text_form(answers in any::<[Registers; 32]>()) {
        let leaves = (0..).zip(answers).flat_map(|(n, answer)| [((n, 0), answer), ((EXTENDED + n, 0), answer)]);
        let recording = Recording::Cpuid(leaves.collect());
        prop_assert_eq!(Processor::replay(&recording.to_string()), Ok(recording.decode()));
    }
}
