//! Reads parameters from a PDF, a fax or a mail, and says where each came from.
//!
//! `read` turns bytes into a [`Document`] of placed phrases. `pairs` finds each label with its value, `owners` says
//! whose it is, and [`extract`] takes a value only where nothing speaks against it.

pub mod agent;
mod dates;
mod document;
mod extract;
mod labels;
mod limits;
mod owners;
mod pairs;
pub mod provenance;
mod read;
mod scanned;
mod values;

pub use dates::DateOrder;
pub use document::Document;
pub use extract::{Field, extract};
pub use limits::MOST_BYTES;
pub use read::{Parsed, parse};
pub use values::{Converted, Spec};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Damaged, or of a kind that is not read.
    #[error("{0}")]
    Unreadable(String),
    #[error("it has more than {0}, which is the limit; send only the pages that are needed")]
    TooMuch(String),
    /// This computer lacks the OCR models. The document may be fine.
    #[error("{0}")]
    NoOcr(String),
}

pub type Result<T> = std::result::Result<T, Error>;
