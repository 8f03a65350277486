//! What a run has measured, ready to print.

/// What was measured, and the result.
pub type Figures = Vec<(String, String)>;

pub fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
