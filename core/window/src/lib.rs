//! One window of any [`Desk`](oaf_desktop::Desk), with its own dialogs and menus: the engine's surface, and the recorder.

mod bound;
mod dress;
mod led;
mod recorder;
mod surface;
mod title;

pub use bound::choose;
pub use led::LedWindow;
pub use recorder::{Demonstration, WindowRecorder};
pub use surface::WindowSurface;
