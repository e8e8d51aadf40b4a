//! Works a recorded page for an agent, and lets the recorder's owner decide each request.

use super::{Hold, Recorder};
use crate::WebError;
use crate::browser::Browser;
use crate::hand::DIALOG_WINDOW;
use crate::input::{Mishap, perform};
use crate::sender::{Save, refusal};
use crate::timeline::Timeline;
use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide_cdp::cdp::browser_protocol::network::ErrorReason;
use chromiumoxide_cdp::cdp::browser_protocol::page::CaptureScreenshotParams;
use oaf_engine::ports::{Input, SurfaceError};
use oaf_engine::save::SavePermit;
use oaf_model::ledger::Delivery;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{Screen, Uid};
use serde_json::Value;
use std::sync::{Arc, mpsc};
use std::time::Instant;

/// Another thread must be taking the recorder's happenings.
#[derive(Clone)]
pub struct Driver {
    browser: Arc<Browser>,
    timeline: Arc<Timeline>,
    languages: Vec<String>,
}

impl Recorder {
    pub fn driver(&self) -> Driver {
        let languages = self.start.languages.clone();
        Driver { browser: self.browser.clone(), timeline: self.timeline.clone(), languages }
    }
}

impl Driver {
    pub fn observe(&self) -> Result<Screen, WebError> {
        Ok(self.browser.read_settled(|page| page.observe())?)
    }

    /// Observe again before the next input.
    pub fn focused(&self) -> Result<Option<Uid>, WebError> {
        let found: Screen = self.browser.read_settled(|page| page.call("find", &Value::Null))?;
        Ok(found.nodes.first().map(|node| node.uid))
    }

    /// What a CSS selector matches, or what is at the point `[x, y]`. Observe again before the next input.
    pub fn find(&self, what: &Value) -> Result<Screen, WebError> {
        Ok(self.browser.read_settled(|page| page.call("find", what))?)
    }

    /// Left, top, right and bottom of each, as fractions of the window.
    pub fn share_of_view(&self, uids: &[Uid]) -> Result<Vec<[f64; 4]>, WebError> {
        Ok(self.browser.read_settled(|page| page.call("shareOfView", &uids.into()))?)
    }

    /// A person takes over, and answers the page's dialogs.
    pub fn let_go(&self) {
        self.timeline.state().driven_until = None;
    }

    pub fn act(&self, input: &Input) -> Result<(), SurfaceError> {
        self.timeline.state().driven_until = Some(Instant::now() + DIALOG_WINDOW);
        perform(&self.browser, input).map(drop).map_err(|mishap| match mishap {
            Mishap::Missed { why, .. } => SurfaceError::Missed(why),
            Mishap::Failed(failure) => failure.into(),
        })
    }

    /// A PNG.
    pub fn screenshot(&self) -> Option<Vec<u8>> {
        let session = self.browser.look(|tabs| tabs.active().map(|tab| tab.session.clone()))?;
        let reply = self.browser.call(&session, CaptureScreenshotParams::default()).ok()?;
        BASE64_STANDARD.decode(reply["data"].as_str()?).ok()
    }

    /// Fails the request. False if it had gone on already, while the first page loaded.
    pub fn refuse(&self, mut hold: Hold) -> bool {
        let Some((held, paused)) = hold.0.take().zip(hold.1.take()) else { return false };
        self.browser.cdp.tell(&held.1, refusal(&paused, ErrorReason::BlockedByClient));
        true
    }

    /// Takes the request out of the browser's hands, and then sends it once if `permit` gives one.
    pub fn send_once(&self, mut hold: Hold, permit: impl FnOnce() -> Result<SavePermit, Stop>) -> Delivery {
        let (body, whole) =
            hold.1.as_ref().map(|paused| self.browser.whole_body(&paused.request)).unwrap_or_default();
        let Some(paused) = hold.1.take_if(|_| whole && hold.0.is_some()) else {
            self.refuse(hold);
            let stop = Stop::new(StopKind::Platform, "the browser does not show the whole body of the save");
            return Delivery::NotSent { stop };
        };
        hold.0 = None;
        let (tell, paused_again) = mpsc::channel();
        self.timeline.state().sending = Some((paused.request_id.clone(), tell));
        let (page_url, in_main_frame) = self.browser.look(|tabs| {
            (tabs.active().map(|tab| tab.url.clone()).unwrap_or_default(), tabs.has_target(&paused.frame_id))
        });
        let save = Save { paused: *paused, body, page_url, in_main_frame, languages: self.languages.clone() };
        save.send_if(&self.browser, &paused_again, || permit().map(drop))
    }
}
