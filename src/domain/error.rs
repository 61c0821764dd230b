//! The one error type: what happened, and what to do next.

use serde::Serialize;

/// A result whose error says what to do next.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`], which decides the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// GitHub, the network, or an incomplete read or write.
    Failed,
    /// Bad usage, policy or input file.
    Invalid,
    /// The policy or a lease refused the action.
    Refused,
    /// Credentials or permissions.
    Denied,
}

/// What went wrong, with a stable code for scripts and a next step for people.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The class of the error.
    #[serde(skip)]
    pub kind: ErrorKind,
    /// A stable name in snake case, such as `rate_limited`.
    pub code: &'static str,
    /// What happened, and to which item.
    pub message: String,
    /// The next step.
    pub hint: String,
}

impl Error {
    fn new(kind: ErrorKind, code: &'static str, message: String, hint: String) -> Self {
        Self { kind, code, message, hint }
    }

    pub(crate) fn failed(
        code: &'static str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self::new(ErrorKind::Failed, code, message.into(), hint.into())
    }

    pub(crate) fn invalid(
        code: &'static str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self::new(ErrorKind::Invalid, code, message.into(), hint.into())
    }

    pub(crate) fn refused(
        code: &'static str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self::new(ErrorKind::Refused, code, message.into(), hint.into())
    }

    pub(crate) fn denied(
        code: &'static str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self::new(ErrorKind::Denied, code, message.into(), hint.into())
    }
}
