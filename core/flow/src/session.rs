//! Signing in once: a browser session, kept in an encrypted file.

use crate::error::{Result, invalid, unavailable};
use crate::files;
use oaf_engine::request::address;
use oaf_model::session::Session;
use oaf_web::{BrowserOptions, Jar, SignInWindow};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A closed window can no longer be asked, so it is asked this often.
const LOOK_EVERY: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SignInOptions {
    pub url: String,
    /// The file to write.
    pub session: PathBuf,
    pub headless: bool,
    /// Take the app's session from the running browser at this DevTools address.
    pub browser_cdp_endpoint: Option<String>,
}

impl SignInOptions {
    pub fn new(url: impl Into<String>, session: impl Into<PathBuf>) -> Self {
        Self { url: url.into(), session: session.into(), ..Self::default() }
    }
}

/// A browser in which a person signs in, by whatever means the app asks for.
pub struct SignIn {
    window: SignInWindow,
    file: PathBuf,
}

impl SignIn {
    pub fn start(options: &SignInOptions) -> Result<Self> {
        oaf_trust::session::check_target(&options.session, &files::env).map_err(invalid)?;
        let browser = BrowserOptions {
            headed: !options.headless,
            cdp_endpoint: options.browser_cdp_endpoint.clone(),
            ..BrowserOptions::default()
        };
        let window = SignInWindow::open(&browser, &options.url).map_err(unavailable)?;
        Ok(Self { window, file: options.session.clone() })
    }

    /// Waits until `done` says so or the person closes the browser, and writes the session.
    pub fn save_when(self, mut done: impl FnMut() -> bool) -> Result<()> {
        while self.window.look().1 && !done() {
            std::thread::sleep(LOOK_EVERY);
        }
        let (session, _) = self.window.look();
        if is_empty(&session) {
            return Err(invalid(
                "the app left no cookie or stored value, so there is no session to save; sign in before you close the window",
            ));
        }
        oaf_trust::session::write(&self.file, &session, &files::env).map_err(unavailable)
    }
}

/// A session's file, and the jar through which a browser uses it.
pub(crate) struct SavedSession {
    file: PathBuf,
    read: Session,
    pub jar: Jar,
}

impl SavedSession {
    /// A missing file is an empty session if something `can_sign_in`.
    pub fn open(file: &Path, url: &str, browser: &BrowserOptions, can_sign_in: bool) -> Result<Self> {
        if browser.cdp_endpoint.is_some() {
            return Err(invalid(
                "a running browser has its own session; leave out --session or --browser-cdp-endpoint",
            ));
        }
        let (origin, name) = (address(url).origin, file.display());
        oaf_trust::session::check_target(file, &files::env).map_err(invalid)?;
        let read = match oaf_trust::session::read(file, &files::env).map_err(invalid)? {
            Some(session) if session.origin == origin => session,
            Some(other) => {
                return Err(invalid(format!("{name} is a session of {}, not of {origin}", other.origin)));
            }
            None if can_sign_in => Session { origin, ..Session::default() },
            None => return Err(invalid(format!("there is no session at {name}; make one with `sign-in`"))),
        };
        Ok(Self { file: file.to_owned(), jar: Jar::new(read.clone()), read })
    }

    pub fn is_empty(&self) -> bool {
        is_empty(&self.read)
    }

    /// Writes the session if the app has renewed it. Returns a warning if that fails.
    pub fn keep(&self) -> Option<String> {
        let now = Some(self.jar.session()).filter(|now| *now != self.read)?;
        let failed = oaf_trust::session::write(&self.file, &now, &files::env).err()?;
        Some(format!("the session was not saved: {failed}"))
    }
}

fn is_empty(session: &Session) -> bool {
    session.cookies.is_empty() && session.local_storage.is_empty() && session.session_storage.is_empty()
}
