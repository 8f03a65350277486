//! The names of microarchitectures, by the numbers that processors give.

use std::ops::RangeInclusive;

/// The models of Intel's family 6. Where cores are mixed, the name is the whole product's.
const INTEL: &[(&str, &[u32])] = &[
    ("nehalem", &[0x1a, 0x1e, 0x1f, 0x2e]),
    ("westmere", &[0x25, 0x2c, 0x2f]),
    ("sandybridge", &[0x2a, 0x2d]),
    ("ivybridge", &[0x3a, 0x3e]),
    ("haswell", &[0x3c, 0x3f, 0x45, 0x46]),
    ("broadwell", &[0x3d, 0x47, 0x4f, 0x56]),
    ("skylake", &[0x4e, XEON_SCALABLE, 0x5e]),
    ("kabylake", &[0x8e, 0x9e]),
    ("cometlake", &[0xa5, 0xa6]),
    ("cannonlake", &[0x66]),
    ("icelake", &[0x6a, 0x6c, 0x7d, 0x7e]),
    ("lakefield", &[0x8a]),
    ("tigerlake", &[0x8c, 0x8d]),
    ("rocketlake", &[0xa7]),
    ("alderlake", &[0x97, 0x9a]),
    ("raptorlake", &[0xb7, 0xba, 0xbf]),
    ("meteorlake", &[0xaa, 0xac]),
    ("arrowlake", &[0xb5, 0xc5, 0xc6]),
    ("lunarlake", &[0xbd]),
    ("pantherlake", &[0xcc]),
    ("sapphirerapids", &[0x8f]),
    ("emeraldrapids", &[0xcf]),
    ("graniterapids", &[0xad, 0xae]),
    ("sierraforest", &[0xaf]),
    ("grandridge", &[0xb6]),
    ("clearwaterforest", &[0xdd]),
    ("bonnell", &[0x1c, 0x26, 0x27, 0x35, 0x36]),
    ("silvermont", &[0x37, 0x4a, 0x4d, 0x5a, 0x5d]),
    ("airmont", &[0x4c, 0x75]),
    ("goldmont", &[0x5c, 0x5f]),
    ("goldmont-plus", &[0x7a]),
    ("tremont", &[0x86, 0x96, 0x9c]),
    ("gracemont", &[0xbe]),
    ("knightslanding", &[0x57]),
    ("knightsmill", &[0x85]),
];

const XEON_SCALABLE: u32 = 0x55;

/// Later generations that kept a model's number: the model, and their steppings.
const INTEL_STEPPINGS: &[(&str, u32, RangeInclusive<u32>)] = &[
    ("cascadelake", XEON_SCALABLE, 5..=7),
    ("cooperlake", XEON_SCALABLE, 10..=11),
    ("coffeelake", 0x9e, 10..=13),
];

/// AMD's families, and their models.
const AMD: &[(&str, u32, &[RangeInclusive<u32>])] = &[
    ("bulldozer", 0x15, &[0x00..=0x01]),
    ("piledriver", 0x15, &[0x02..=0x02, 0x10..=0x1f]),
    ("steamroller", 0x15, &[0x30..=0x3f]),
    ("excavator", 0x15, &[0x60..=0x7f]),
    ("jaguar", 0x16, &[0x00..=0x2f]),
    ("puma", 0x16, &[0x30..=0x3f]),
    ("zen", 0x17, &[0x00..=0x2f, 0x50..=0x5f]),
    ("zen2", 0x17, &[0x30..=0x4f, 0x60..=0xaf]),
    ("zen3", 0x19, &[0x00..=0x0f, 0x20..=0x5f]),
    ("zen4", 0x19, &[0x10..=0x1f, 0x60..=0xaf]),
    ("zen5", 0x1a, &[0x00..=0x2f, 0x40..=0x4f, 0x60..=0x7f, 0xd0..=0xd7]),
    ("zen6", 0x1a, &[0x50..=0x5f, 0x80..=0xaf, 0xc0..=0xcf, 0xd8..=0xef]),
];

/// arm64's cores: the implementer, the part number, the core's name and its microarchitecture.
const ARM: &[(u8, u16, &str, &str)] = &[
    (0x41, 0xd03, "Cortex-A53", "cortex-a53"),
    (0x41, 0xd04, "Cortex-A35", "cortex-a35"),
    (0x41, 0xd05, "Cortex-A55", "cortex-a55"),
    (0x41, 0xd07, "Cortex-A57", "cortex-a57"),
    (0x41, 0xd08, "Cortex-A72", "cortex-a72"),
    (0x41, 0xd09, "Cortex-A73", "cortex-a73"),
    (0x41, 0xd0a, "Cortex-A75", "cortex-a75"),
    (0x41, 0xd0b, "Cortex-A76", "cortex-a76"),
    (0x41, 0xd0c, "Neoverse-N1", "neoverse-n1"),
    (0x41, 0xd0d, "Cortex-A77", "cortex-a77"),
    (0x41, 0xd40, "Neoverse-V1", "neoverse-v1"),
    (0x41, 0xd41, "Cortex-A78", "cortex-a78"),
    (0x41, 0xd42, "Cortex-A78AE", "cortex-a78ae"),
    (0x41, 0xd44, "Cortex-X1", "cortex-x1"),
    (0x41, 0xd46, "Cortex-A510", "cortex-a510"),
    (0x41, 0xd47, "Cortex-A710", "cortex-a710"),
    (0x41, 0xd49, "Neoverse-N2", "neoverse-n2"),
    (0x41, 0xd4d, "Cortex-A715", "cortex-a715"),
    (0x41, 0xd4f, "Neoverse-V2", "neoverse-v2"),
    (0x41, 0xd80, "Cortex-A520", "cortex-a520"),
    (0x41, 0xd81, "Cortex-A720", "cortex-a720"),
    (0x41, 0xd83, "Neoverse-V3AE", "neoverse-v3ae"),
    (0x41, 0xd84, "Neoverse-V3", "neoverse-v3"),
    (0x41, 0xd85, "Cortex-X925", "cortex-x925"),
    (0x41, 0xd87, "Cortex-A725", "cortex-a725"),
    (0x41, 0xd8e, "Neoverse-N3", "neoverse-n3"),
    (0x43, 0x0a1, "ThunderX", "thunderx"),
    (0x43, 0x0af, "ThunderX2", "thunderx2"),
    (0x46, 0x001, "A64FX", "a64fx"),
    (0x48, 0xd01, "TaiShan-v110", "tsv110"),
    (0x4e, 0x004, "Carmel", "carmel"),
    (0x4e, 0x010, "Olympus", "olympus"),
    (0x6d, 0xd49, "Azure-Cobalt-100", "neoverse-n2"),
    (0xc0, 0xac3, "Ampere-1", "ampere1"),
    (0xc0, 0xac4, "Ampere-1a", "ampere1a"),
];

pub(super) fn of_x86(vendor: &str, family: u32, model: u32, stepping: u32) -> Option<&'static str> {
    match (vendor, family) {
        ("Intel", 6) => {
            let later = (INTEL_STEPPINGS.iter())
                .find(|(_, own, steppings)| *own == model && steppings.contains(&stepping));
            let first = INTEL.iter().find(|(_, models)| models.contains(&model));
            later.map(|(name, ..)| *name).or(first.map(|(name, _)| *name))
        }
        ("AMD", _) => {
            let mut own = AMD.iter().filter(|(_, own, _)| *own == family);
            let found = own.find(|(.., models)| models.iter().any(|some| some.contains(&model)));
            found.map(|(name, ..)| *name)
        }
        _ => None,
    }
}

/// The core's name and its microarchitecture.
pub(super) fn of_arm(implementer: u8, part: u16) -> Option<(&'static str, &'static str)> {
    let found = ARM.iter().find(|core| (core.0, core.1) == (implementer, part));
    found.map(|&(.., name, microarchitecture)| (name, microarchitecture))
}

/// Every name that a microarchitecture is given, in order.
pub(crate) fn microarchitectures() -> Vec<&'static str> {
    let mut names: Vec<_> = (INTEL.iter().map(|row| row.0))
        .chain(INTEL_STEPPINGS.iter().map(|row| row.0))
        .chain(AMD.iter().map(|row| row.0))
        .chain(ARM.iter().map(|row| row.3))
        .collect();
    names.sort_unstable();
    names.dedup();
    names
}
