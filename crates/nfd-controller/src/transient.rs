//! Telling a failure that may pass from a refusal.

/// Whether a failure is the API server's own trouble, so that the same request may work later.
pub(crate) fn is_transient(error: &nfd_api::Error) -> bool {
    matches!(error.code(), None | Some(429 | 500..))
}
