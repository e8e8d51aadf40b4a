//! What macOS lets this process see and do. No check here shows a prompt.

use super::toplevel::{Dictionary, entry};
use crate::{DeskError, Result};
use core_foundation::base::TCFType;
use core_foundation::boolean::CFBoolean;
use core_foundation::dictionary::CFDictionaryRef;

#[link(name = "CoreGraphics", kind = "framework")]
unsafe extern "C" {
    safe fn CGPreflightListenEventAccess() -> bool;
    safe fn CGPreflightScreenCaptureAccess() -> bool;
    safe fn CGSessionCopyCurrentDictionary() -> CFDictionaryRef;
}

pub fn missing(permission: &str) -> DeskError {
    DeskError::Broken(format!(
        "the {permission} permission is missing; in System Settings > Privacy & Security > {permission}, \
         turn on the app that runs this (such as Terminal), then start that app again"
    ))
}

pub fn check_accessibility() -> Result<()> {
    // SAFETY: it has no preconditions.
    if unsafe { accessibility_sys::AXIsProcessTrusted() } { Ok(()) } else { Err(missing("Accessibility")) }
}

/// Without it a capture succeeds, and shows the wallpaper.
pub fn check_screen_recording() -> Result<()> {
    if CGPreflightScreenCaptureAccess() { Ok(()) } else { Err(missing("Screen Recording")) }
}

/// Without it a tap may be made, and hear no keys.
pub fn check_input_monitoring() -> Result<()> {
    if CGPreflightListenEventAccess() { Ok(()) } else { Err(missing("Input Monitoring")) }
}

pub fn check_unlocked() -> Result<()> {
    let session = CGSessionCopyCurrentDictionary();
    // SAFETY: a copy is ours to release. It is null outside a desktop session.
    let session = (!session.is_null()).then(|| unsafe { Dictionary::wrap_under_create_rule(session) });
    let flag = |key| entry::<CFBoolean>(session.as_ref()?, key).map(bool::from);
    if session.is_none()
        || flag("kCGSSessionOnConsoleKey") == Some(false)
        || flag("CGSSessionScreenIsLocked") == Some(true)
    {
        let why =
            "the screen is locked, or this is no desktop session; sign in, and keep the screen unlocked";
        return Err(DeskError::Broken(why.to_owned()));
    }
    Ok(())
}
