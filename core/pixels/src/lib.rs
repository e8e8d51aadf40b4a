//! Reads a window that shows only pixels, such as a remote desktop's.

mod desk;
mod error;
pub mod image;
pub mod ocr;
pub mod paper;
pub mod phash;
pub mod template;

pub use desk::PixelDesk;
pub use error::{PixelError, Result};
