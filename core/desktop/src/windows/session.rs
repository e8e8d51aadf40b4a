//! What Windows lets this process see and do.

use crate::{DeskError, Result};
use std::path::PathBuf;
use windows::Win32::Foundation::HANDLE;
use windows::Win32::Security::{GetTokenInformation, TOKEN_ELEVATION, TOKEN_QUERY, TokenElevation};
use windows::Win32::System::StationsAndDesktops::{
    CloseDesktop, DESKTOP_CONTROL_FLAGS, DESKTOP_READOBJECTS, OpenInputDesktop,
};
use windows::Win32::System::Threading::{
    OpenProcess, OpenProcessToken, PROCESS_NAME_WIN32, PROCESS_QUERY_LIMITED_INFORMATION,
    QueryFullProcessImageNameW,
};
use windows::Win32::UI::HiDpi::{
    DPI_AWARENESS_CONTEXT, DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE, SetThreadDpiAwarenessContext,
};
use windows::core::{Owned, PWSTR};

pub const LOCKED: &str = "the desktop is locked, disconnected or behind a permission prompt, or this is a service; \
                          sign in, and keep the session open and unlocked";

/// While it lives, this thread's coordinates are physical pixels. The process may be another's, so it is left alone.
pub struct PhysicalPixels(DPI_AWARENESS_CONTEXT);

impl PhysicalPixels {
    pub fn enter() -> Self {
        // SAFETY: the context is one of the system's constants.
        Self(unsafe { SetThreadDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE) })
    }
}

impl Drop for PhysicalPixels {
    fn drop(&mut self) {
        // SAFETY: the system gave this context, and refuses a null one.
        unsafe { SetThreadDpiAwarenessContext(self.0) };
    }
}

/// Only the system may open the desktop of the sign-in screen and of permission prompts.
pub fn check_unlocked() -> Result<()> {
    // SAFETY: the handle is closed once, and not used otherwise.
    let opened = unsafe {
        OpenInputDesktop(DESKTOP_CONTROL_FLAGS(0), false, DESKTOP_READOBJECTS).map(|it| CloseDesktop(it))
    };
    opened.map(drop).map_err(|_| DeskError::Broken(LOCKED.to_owned()))
}

/// Windows drops input to a process with more rights, and does not say so.
pub fn check_rights(process: u32) -> Result<()> {
    if is_elevated(process) == Some(true) && is_elevated(std::process::id()) == Some(false) {
        let why = "the app runs as administrator, so Windows keeps other programs from it; \
                   start it normally, or run this as administrator too";
        return Err(DeskError::Broken(why.to_owned()));
    }
    Ok(())
}

fn open(process: u32) -> Option<Owned<HANDLE>> {
    // SAFETY: the new handle is ours to close.
    unsafe { OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, false, process).ok().map(|it| Owned::new(it)) }
}

fn is_elevated(process: u32) -> Option<bool> {
    let (process, mut token) = (open(process)?, Owned::<HANDLE>::default());
    let (mut elevation, mut size) = (TOKEN_ELEVATION::default(), size_of::<TOKEN_ELEVATION>() as u32);
    // SAFETY: both handles are open, and `size` is that of `elevation`.
    unsafe {
        OpenProcessToken(*process, TOKEN_QUERY, &mut *token).ok()?;
        GetTokenInformation(*token, TokenElevation, Some((&raw mut elevation).cast()), size, &mut size)
            .ok()?;
    }
    Some(elevation.TokenIsElevated != 0)
}

pub fn executable(process: u32) -> Option<PathBuf> {
    let (process, mut path) = (open(process)?, [0; 1024]);
    let mut length = path.len() as u32;
    // SAFETY: `length` is that of the buffer.
    unsafe {
        QueryFullProcessImageNameW(*process, PROCESS_NAME_WIN32, PWSTR(path.as_mut_ptr()), &mut length)
    }
    .ok()?;
    Some(String::from_utf16_lossy(path.get(..length as usize)?).into())
}
