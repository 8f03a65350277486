//! Sizes and speeds as people say them.

/// Memory in binary units, as `503 GiB`.
pub fn memory_size(bytes: u64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB"])
}

/// A disk's size in decimal units, as it is sold: `3.84 TB`.
pub fn disk_size(bytes: u64) -> String {
    scaled(bytes, 1000.0, &["B", "kB", "MB", "GB", "TB", "PB"])
}

pub(crate) fn speed(megabits: u64) -> String {
    scaled(megabits, 1000.0, &["Mbit/s", "Gbit/s", "Tbit/s"])
}

/// To three digits, which tells apart any two amounts that differ by more than 1 %.
fn scaled(amount: u64, step: f64, units: &[&str]) -> String {
    let (mut number, mut unit) = (amount as f64, 0);
    while number >= step && unit + 1 < units.len() {
        (number, unit) = (number / step, unit + 1);
    }
    let precision = match number {
        ..10.0 => 100.0,
        ..100.0 => 10.0,
        _ => 1.0,
    };
    format!("{} {}", (number * precision).round() / precision, units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_have_three_digits() {
        assert_eq!(
            [0, 16 << 30, 540_000_000_000, u64::MAX].map(memory_size),
            ["0 B", "16 GiB", "503 GiB", "16384 PiB"]
        );
        assert_eq!([3_840_755_982_336, 15_360_950_534_144].map(disk_size), ["3.84 TB", "15.4 TB"]);
        assert_eq!([100, 2500, 400_000].map(speed), ["100 Mbit/s", "2.5 Gbit/s", "400 Gbit/s"]);
    }
}
