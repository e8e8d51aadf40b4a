//! Why a call did nothing. A run that stops is a result, not an error.

use crate::gate::Gate;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option, a parameter or a file is wrong.
    Invalid,
    /// The ledger does not allow this request id to be used in this way.
    Refused,
    /// The browser, the app, the record source or the ledger cannot be reached.
    Unavailable,
    /// The caller's cancel hook ended the call.
    Canceled,
}

/// Names the cause and the fix. The call that returned it wrote nothing to the app.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    gate: Option<Gate>,
    is_in_the_set_up: bool,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The check that refused a run, if it is one that clients know by name.
    pub fn gate(&self) -> Option<Gate> {
        self.gate
    }

    pub(crate) fn within(self, child: &str) -> Self {
        Self { message: format!("in {child}, {}", self.message), ..self }
    }

    /// For a fault that is not the request's own, so that it may be tried again once that is mended.
    pub(crate) fn in_the_set_up(self) -> Self {
        Self { is_in_the_set_up: true, ..self }
    }

    pub(crate) fn is_in_the_set_up(&self) -> bool {
        self.is_in_the_set_up
    }

    pub(crate) fn may_pass(&self) -> bool {
        self.is_in_the_set_up
            || self.gate.is_some()
            || matches!(self.kind, ErrorKind::Unavailable | ErrorKind::Canceled)
    }

    pub(crate) fn at(self, gate: Gate) -> Self {
        Self { gate: Some(gate), ..self }
    }
}

pub(crate) fn invalid(cause: impl ToString) -> Error {
    Error { kind: ErrorKind::Invalid, message: cause.to_string(), gate: None, is_in_the_set_up: false }
}

pub(crate) fn unavailable(cause: impl ToString) -> Error {
    Error { kind: ErrorKind::Unavailable, message: cause.to_string(), gate: None, is_in_the_set_up: false }
}

pub(crate) fn canceled() -> Error {
    Error {
        kind: ErrorKind::Canceled,
        message: "interrupted before there was a result".to_owned(),
        gate: None,
        is_in_the_set_up: false,
    }
}

pub(crate) fn refused(refusal: oaf_engine::save::Refusal) -> Error {
    match refusal {
        oaf_engine::save::Refusal::Ledger(_) => unavailable(refusal),
        _ => Error {
            kind: ErrorKind::Refused,
            message: refusal.to_string(),
            gate: None,
            is_in_the_set_up: false,
        },
    }
}
