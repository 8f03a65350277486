//! Why a request failed.

use std::time::Duration;

use serde::Deserialize;

use crate::ApiPath;
use crate::tls_advice::with_advice;

/// A request that did not succeed. The message names the verb, the object and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {verb} {path}: {cause}")]
pub struct Error {
    verb: &'static str,
    path: Box<ApiPath>,
    cause: Cause,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{} (HTTP {})", .0.message, .0.code)]
    Refused(Status),
    #[error("no answer within {0:?}")]
    Deadline(Duration),
    #[error("{0}")]
    Transport(String),
    #[error("malformed JSON: {0}")]
    Json(String),
    #[error("the API server is back at version {now} from {seen}, as after a restore of etcd")]
    Rewound { seen: u64, now: u64 },
}

/// The API server's account of a failure.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub(crate) code: u16,
    pub(crate) message: String,
    #[serde(skip)]
    pub(crate) retry_after: Option<Duration>,
}

impl Cause {
    /// Only the innermost cause says what happened, such as "Connection refused".
    pub(crate) fn transport(error: impl std::error::Error + 'static) -> Self {
        let chain =
            std::iter::successors(Some(&error as &dyn std::error::Error), |one| one.source());
        Self::Transport(with_advice(chain.last().map(ToString::to_string).unwrap_or_default()))
    }

    pub(crate) fn json(error: impl ToString) -> Self {
        Self::Json(error.to_string())
    }

    pub(crate) fn during(self, verb: &'static str, path: &ApiPath) -> Error {
        Error { verb, path: Box::new(path.clone()), cause: self }
    }
}

impl Error {
    /// The RBAC verb of the request, such as `watch`.
    pub fn verb(&self) -> &'static str {
        self.verb
    }

    /// The HTTP status, if the API server answered with one.
    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// The object, or its whole kind, does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// A permission is missing, or an admission check refused.
    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// The authorizer refused, and not an admission check that objects to this one request.
    pub fn lacks_permission(&self) -> bool {
        let words = format!(" cannot {} resource ", self.verb);
        self.status().is_some_and(|status| status.code == 403 && status.message.contains(&words))
    }

    /// The object has changed since it was read, or exists already.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// How long the API server asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.status()?.retry_after
    }

    pub(crate) fn is_expired(&self) -> bool {
        self.code() == Some(410)
    }

    /// No API server took the request. One that is only slow does not count.
    pub(crate) fn is_unreachable(&self) -> bool {
        matches!(self.cause, Cause::Transport(_)) || matches!(self.code(), Some(502 | 503))
    }

    pub(crate) fn is_rewound(&self) -> bool {
        matches!(self.cause, Cause::Rewound { .. })
    }

    fn status(&self) -> Option<&Status> {
        match &self.cause {
            Cause::Refused(status) => Some(status),
            _ => None,
        }
    }
}
