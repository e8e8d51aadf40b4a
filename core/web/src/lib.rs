//! Chromium over CDP. [`WebSurface`] runs a program behind the fence; [`Recorder`] hears a demonstration.
//!
//! This crate observes and acts, and leaves every decision to the engine. Calls are blocking, and
//! safe inside an async runtime. Read `surface.rs` first, then `sender.rs` for how a save is sent.

mod anchors;
mod browser;
mod cdp;
mod confine;
mod direct;
mod events;
mod find;
mod gate;
mod hand;
mod input;
mod keys;
mod launch;
mod page;
mod profile;
mod readback;
mod recorder;
mod relay;
mod sender;
mod sentry;
mod session;
mod surface;
mod tabs;
mod timeline;
mod transport;
mod warm;

pub use direct::Http;
pub use find::find_browser;
pub use hand::Hand;
pub use readback::PageReader;
pub use recorder::{Driver, Happening, Hold, Recorder};
pub use relay::{Relay, RelayCall};
pub use sentry::{Block, Outgoing, Sentry, SentryOptions, Sorted};
pub use session::{Jar, SignInWindow};
pub use surface::WebSurface;
pub use transport::check_endpoint;
pub use warm::Standby;

use oaf_model::config::SaveSender;

/// Which browser to use, and how.
#[derive(Clone, Debug, Default)]
pub struct BrowserOptions {
    /// Show the window of a launched browser.
    pub headed: bool,
    /// Attach to the browser at this loopback `http://` or `ws://` address instead of launching one.
    pub cdp_endpoint: Option<String>,
    /// The address of the open tab to use, when attached.
    pub page_url: Option<String>,
    /// Of a headless browser; 1280 by 800 unless given.
    pub viewport: Option<[u32; 2]>,
    pub save_sender: SaveSender,
    /// Where a launched browser keeps what it downloads. With none, downloads are refused.
    pub downloads: Option<std::path::PathBuf>,
    /// Use this tab of a host's browser instead.
    pub relay: Option<Relay>,
    /// The session that a launched browser begins with, and keeps up to date.
    pub session: Option<Jar>,
}

impl BrowserOptions {
    /// Whether the browser is someone else's.
    pub fn is_attached(&self) -> bool {
        self.cdp_endpoint.is_some() || self.relay.is_some()
    }
}

/// Names the cause and, where there is one, the fix.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct WebError(pub String);

impl From<cdp::Failure> for WebError {
    fn from(failure: cdp::Failure) -> Self {
        Self(failure.to_string())
    }
}

impl From<oaf_outbound::Error> for WebError {
    fn from(refusal: oaf_outbound::Error) -> Self {
        Self(refusal.0)
    }
}
