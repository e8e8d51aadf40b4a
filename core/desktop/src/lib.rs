//! A computer's windows, pointer and keyboard, behind one trait. Nothing here decides what to do.

mod desk;
pub mod element;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(windows, target_os = "macos"))]
mod native;
pub mod relay;
mod types;
#[cfg(windows)]
mod windows;

pub use desk::{Desk, DeskError, Result, would_reach};
pub use types::{Button, Deed, Frame, Heard, Placed, Point, Rect, Stroke, View, Window, WindowId};

/// This computer's desktop.
pub fn local() -> Result<Box<dyn Desk>> {
    #[cfg(windows)]
    return Ok(Box::new(windows::Windows::open()?));
    #[cfg(target_os = "macos")]
    return Ok(Box::new(macos::MacOs::open()?));
    #[cfg(target_os = "linux")]
    return Ok(Box::new(linux::LinuxDesk::open()?));
    #[cfg(not(any(windows, target_os = "macos", target_os = "linux")))]
    Err(DeskError::Broken("desktop apps can be driven on Linux, Windows and macOS only".to_owned()))
}
