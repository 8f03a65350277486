//! The verb, flags, width and precision of a directive.

/// One `%` directive.
#[derive(Clone, Copy, Default)]
pub(super) struct Spec {
    pub(super) verb: char,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
    pub(super) left: bool,
    pub(super) zero: bool,
    pub(super) plus: bool,
    pub(super) space: bool,
    pub(super) alternate: bool,
    /// `%#v`.
    pub(super) go_syntax: bool,
}

impl Spec {
    pub(super) fn plain() -> Self {
        Self { verb: 'v', ..Self::default() }
    }

    pub(super) fn sign(self, negative: bool) -> &'static str {
        [(negative, "-"), (self.plus, "+"), (self.space, " ")]
            .iter()
            .find(|(on, _)| *on)
            .map_or("", |(_, sign)| sign)
    }

    /// How many digits fill the width after a sign, when it is to be filled with zeros.
    pub(super) fn zero_filled(self, sign: &str) -> usize {
        if self.zero && !self.left { self.width.saturating_sub(sign.len()) } else { 0 }
    }
}
