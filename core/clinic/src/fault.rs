//! The ways in which the clinic can be made to misbehave.

use std::str::FromStr;

/// One misbehaviour. Those up to `DropConnection` show in the browser; the rest happen behind the app.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fault {
    #[default]
    None,
    /// The search leaves out the exact match and lists its look-alikes.
    OnlyLookAlike,
    /// Each result is listed twice, and the twin opens another patient.
    TwinRows,
    /// A result's link opens another patient.
    WrongLink,
    /// The page is the right one, but its hidden field names another patient.
    WrongHiddenId,
    /// The page turns to another patient once the note is typed.
    SwapRecord,
    /// The note field keeps only its first characters.
    TruncateNote,
    /// The page posts the form twice.
    DoubleSubmit,
    /// The save is committed and the connection closed with no reply.
    DropConnection,
    /// Says "Saved" and stores nothing.
    DropWrite,
    /// Says "Saved" and stores the claim without its note, or the edit without its remark.
    DropNote,
    /// Stores the claim twice.
    DuplicateWrite,
    /// Stores the save under another patient.
    Misfile,
    /// Saves, and deletes an older claim.
    LoseRow,
    /// Saves, and adds a payment too.
    WriteOtherTable,
    /// Stores nothing and answers 500.
    ServerError,
    /// Saves and answers 502.
    BadGateway,
    /// Says "Saved" at once and stores 1.5 s later.
    LateWrite,
}

const NAMES: [(&str, Fault); 18] = [
    ("none", Fault::None),
    ("only-look-alike", Fault::OnlyLookAlike),
    ("twin-rows", Fault::TwinRows),
    ("wrong-link", Fault::WrongLink),
    ("wrong-hidden-id", Fault::WrongHiddenId),
    ("swap-record", Fault::SwapRecord),
    ("truncate-note", Fault::TruncateNote),
    ("double-submit", Fault::DoubleSubmit),
    ("drop-connection", Fault::DropConnection),
    ("drop-write", Fault::DropWrite),
    ("drop-note", Fault::DropNote),
    ("duplicate-write", Fault::DuplicateWrite),
    ("misfile", Fault::Misfile),
    ("lose-row", Fault::LoseRow),
    ("write-other-table", Fault::WriteOtherTable),
    ("server-error", Fault::ServerError),
    ("bad-gateway", Fault::BadGateway),
    ("late-write", Fault::LateWrite),
];

impl FromStr for Fault {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        NAMES.iter().find(|(known, _)| *known == name).map(|(_, fault)| *fault).ok_or_else(|| {
            format!("no fault is named {name:?}; choose one of {}", NAMES.map(|(known, _)| known).join(", "))
        })
    }
}
