//! What goes wrong with registries.

use std::time::Duration;

use crate::{Fault, SpecError};

/// How much of a registry's own words a message repeats.
const QUOTED_CHARS: usize = 300;

/// Why a spec could not be fetched or attached. No message holds a credential.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The image's name is malformed.
    #[error("the image must be named as REGISTRY/REPOSITORY[:TAG][@DIGEST]: {0}")]
    Reference(String),
    /// A platform is malformed.
    #[error("{0:?} is not a platform; expected OS[/ARCH[/VARIANT]][:OS_VERSION]")]
    Platform(String),
    /// No answer came.
    #[error("cannot reach {registry}: {cause}")]
    Unreachable {
        /// The registry.
        registry: String,
        /// What happened instead.
        cause: String,
    },
    /// The time ran out.
    #[error("{registry} stalled: no complete answer within {timeout:?}")]
    Stalled {
        /// The registry.
        registry: String,
        /// How long it had.
        timeout: Duration,
    },
    /// The registry wants a login, and there is none.
    #[error("{repository} needs a login, or does not exist; {why_none}")]
    LoginNeeded {
        /// The repository, with its registry.
        repository: String,
        /// Where one was looked for.
        why_none: String,
    },
    /// The registry does not accept the login for this repository.
    #[error(
        "the login was refused for {0}: the user name, password or token is wrong, or lacks the permission"
    )]
    LoginRefused(String),
    /// The registry has no such image.
    #[error("the image {0} does not exist")]
    NoImage(String),
    /// The image is not built for a platform.
    #[error("the image has no build for {wanted}, only for {offered}")]
    NoPlatform {
        /// The platform that was asked for.
        wanted: String,
        /// Those that the image has.
        offered: String,
    },
    /// Nothing is attached to this image.
    #[error(
        "{0} has no compatibility spec. Copying an image without its referrers drops the spec; \
         `oras cp --recursive` keeps it"
    )]
    NoSpec(String),
    /// Some content is not what its digest says.
    #[error("{what} has the wrong digest: expected {expected}, got {actual}")]
    WrongDigest {
        /// The content.
        what: &'static str,
        /// The digest that it was listed under.
        expected: String,
        /// The digest that it has.
        actual: String,
    },
    /// Some content is over its size limit.
    #[error("{what} is larger than the limit of {} KiB", limit >> 10)]
    TooLarge {
        /// The content.
        what: &'static str,
        /// The limit in bytes.
        limit: usize,
    },
    /// The registry answered with an error, or with something that makes no sense.
    #[error("bad answer from the registry for {what}: {problem}")]
    BadAnswer {
        /// What was being transferred.
        what: &'static str,
        /// What is wrong with the answer.
        problem: String,
    },
    /// The spec to attach has a fault, of which this is the first.
    #[error("the spec was not attached: {0}")]
    Faulty(Box<Fault>),
    /// The attached spec cannot be used.
    #[error(transparent)]
    Spec(#[from] SpecError),
}

impl Error {
    pub(super) fn bad_answer(what: &'static str, problem: impl ToString) -> Self {
        Self::BadAnswer { what, problem: quoted(&problem.to_string()) }
    }
}

/// Text from a registry, cut short and with its control characters escaped.
pub(super) fn quoted(text: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_debug().collect() } else { String::from(c) };
    text.chars().take(QUOTED_CHARS).map(shown).collect()
}

/// The innermost cause, and never the address, whose query may be a signature.
pub(super) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(|cause| quoted(&cause.to_string())).unwrap_or_default()
}
