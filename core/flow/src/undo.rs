//! Taking a save back. A bundle declares how; a run's confirmed saves are then on offer, and each undo
//! runs only after a person's yes, at most once. See `docs/undo.md`.

mod approval;
mod declare;
mod offer;
mod running;

pub use declare::{Declaration, Proposed, Steps, accept, declare, propose};
pub use offer::{Offer, UndoResult, Undos};
pub use running::Setting;
