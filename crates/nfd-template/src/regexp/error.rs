//! The limits on a pattern, and why one is refused.

pub(super) const MAX_PATTERN_BYTES: usize = 64 << 10;
pub(super) const MAX_COMPILED_BYTES: usize = 1 << 20;
pub(super) const MAX_NESTING: u32 = 64;
pub(super) const BUDGET_BYTES: usize = 32 << 20;

/// Why a pattern is not a [`Regexp`](super::Regexp).
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegexpError {
    /// The pattern is malformed.
    #[error("{problem}: `{fragment}`")]
    Syntax {
        /// What is wrong.
        problem: &'static str,
        /// The part of the pattern at fault.
        fragment: String,
    },
    /// The pattern or its compiled form is over the size limit.
    #[error(
        "over the regexp size limit of {} KiB as written or {} KiB compiled",
        MAX_PATTERN_BYTES >> 10,
        MAX_COMPILED_BYTES >> 10
    )]
    TooLarge,
    /// Groups and repetitions are nested too deeply.
    #[error("over the regexp nesting limit of {MAX_NESTING}")]
    TooDeep,
    /// Earlier patterns have used up the [`RegexpBudget`](super::RegexpBudget).
    #[error("over the limit of {} MiB for all compiled regexps of one object", BUDGET_BYTES >> 20)]
    TooMany,
}
