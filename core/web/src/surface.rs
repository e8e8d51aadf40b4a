//! The engine's [`Surface`] for a web page.

mod answering;
mod lent;
mod sealed;

use crate::browser::{Browser, COMMAND_LIMIT, Connection, Purpose};
use crate::cdp::{BROWSER, Failure};
use crate::gate::Gate;
use crate::input::{Mishap, perform};
use crate::page::{About, Page, check_address};
use crate::sender::REPLY_LIMIT;
use crate::tabs::Tab;
use crate::warm::{Spare, Standby};
use crate::{BrowserOptions, WebError};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chromiumoxide_cdp::cdp::browser_protocol::{browser, page, target};
use oaf_engine::fence::{Fence, Passage};
use oaf_engine::ports::{Answer, Gesture, Input, Surface, SurfaceError};
use oaf_engine::save::SavePermit;
use oaf_model::ledger::Delivery;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::Screen;
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A page that has done nothing for this long after the input is not going to save.
const IDLE_LIMIT: Duration = Duration::from_secs(5);
const BUSY_LIMIT: Duration = Duration::from_secs(30);
/// For commands that a run can do without.
const BRIEF_LIMIT: Duration = Duration::from_secs(5);

/// A Chromium tab behind the fence. Dropping it closes it.
pub struct WebSurface {
    browser: Connection,
    gate: Arc<Gate>,
    page_url: Option<String>,
    jar: Option<crate::Jar>,
    downloads: Option<std::path::PathBuf>,
    /// A tab that was open before us, and stays open.
    borrowed: Option<String>,
    /// The count of changes at the last observation.
    seen: u64,
    /// What `close` answered.
    closed: Option<bool>,
    spent_permit: bool,
    /// Where to leave the browser afterwards, how it was launched, and how many runs it has had.
    standby: Option<(Standby, BrowserOptions, u32)>,
}

impl From<Failure> for SurfaceError {
    fn from(failure: Failure) -> Self {
        Self::Broken(failure.to_string())
    }
}

impl WebSurface {
    /// Launches a browser or attaches to one. The app is not contacted until `open`.
    pub fn start(options: &BrowserOptions) -> Result<Self, WebError> {
        if let Some(policy) = oaf_outbound::policy()?.filter(|_| options.is_attached()) {
            policy.check_attach()?;
        }
        let gate = Arc::new(Gate::new(options.save_sender));
        let browser = Connection::start(options, Purpose::Run, gate.clone())?;
        if browser.launched {
            browser.new_tab()?;
        }
        Ok(Self::on(browser, gate, options))
    }

    /// The same, but with the browser that an earlier run left in `standby`, and leaves it there again.
    pub fn start_warm(options: &BrowserOptions, standby: &Standby) -> Result<Self, WebError> {
        let (mut surface, runs) =
            match options.cdp_endpoint.is_none().then(|| standby.take(options)).flatten() {
                Some(Spare { connection, gate, runs }) => (Self::on(connection, gate, options), runs),
                None => (Self::start(options)?, 0),
            };
        surface.standby = surface.browser.launched.then(|| (standby.clone(), options.clone(), runs));
        Ok(surface)
    }

    fn on(browser: Connection, gate: Arc<Gate>, options: &BrowserOptions) -> Self {
        let page_url = options.page_url.clone();
        Self {
            browser,
            gate,
            page_url,
            jar: options.session.clone(),
            downloads: options.downloads.clone(),
            borrowed: None,
            seen: 0,
            closed: None,
            spent_permit: false,
            standby: None,
        }
    }

    /// A browser is used again only if no save of this run can still be on its way.
    fn leave_warm(&mut self) -> bool {
        let in_doubt = {
            let state = self.gate.state();
            let passage = state.fence.as_ref().map(|fence| fence.disarm());
            passage == Some(Passage::Left) && !matches!(state.delivery, Some(Delivery::Sent { .. }))
        };
        let Some((standby, options, runs)) = self.standby.take().filter(|_| !in_doubt) else { return false };
        standby.keep(&options, Spare { connection: self.browser.hand_over(), gate: self.gate.clone(), runs });
        true
    }

    fn check_surprise(&self) -> Result<(), SurfaceError> {
        self.gate.state().surprise.take().map_or(Ok(()), |reason| Err(SurfaceError::Unexpected(reason)))
    }

    fn take_tab(&mut self, url: &str) -> Result<(), Failure> {
        if self.browser.look(|tabs| tabs.list.is_empty()) {
            let named = self.page_url.as_deref().map(|page_url| self.browser.pick_tab(url, Some(page_url)));
            let Some(tab) = named.transpose()?.flatten() else { return self.browser.new_tab() };
            self.browser.adopt(&tab.target_id)?;
            self.browser.cdp.tell(BROWSER, target::ActivateTargetParams::new(tab.target_id.clone()));
            self.borrowed = Some(tab.target_id);
        } else if self.gate.state().fence.is_none() {
            return Ok(());
        }
        // Going to the same address with a fragment would keep the old, unfenced page.
        self.browser.navigate("about:blank")
    }

    /// Waits until the fence has ruled on a save, or the page has shown that none is coming.
    fn await_passage(&self, fence: &Fence) {
        let mut last_busy = Instant::now();
        let _ = self.browser.wait(BUSY_LIMIT, |tabs| {
            if tabs.active().is_some_and(Tab::is_busy) {
                last_busy = Instant::now();
            }
            let hopeless = self.gate.state().surprise.is_some() || last_busy.elapsed() > IDLE_LIMIT;
            (hopeless || fence.passage() != Passage::Nothing).then_some(())
        });
    }

    fn spend(&mut self, permit: SavePermit, input: &Input, answer: Option<&mut Answer<'_>>) -> Delivery {
        self.spent_permit = true;
        if let Err(surprise) = self.check_surprise() {
            return Delivery::NotSent { stop: Stop::new(StopKind::Screen, surprise.to_string()) };
        }
        let Some(fence) = self.gate.state().fence.clone() else {
            return Delivery::NotSent { stop: Stop::new(StopKind::Platform, "the app was never opened") };
        };
        self.gate.state().expect(input.dialog.as_ref());
        // The answer to a save may be a receipt.
        self.downloads.iter().for_each(|folder| self.browser.keep_downloads(folder));
        if fence.sees_the_save() {
            self.save_at_the_fence(&fence, permit, input, answer)
        } else {
            self.save_at_the_input(&fence, permit, input)
        }
    }

    fn save_at_the_fence(
        &self,
        fence: &Fence,
        permit: SavePermit,
        input: &Input,
        answer: Option<&mut Answer<'_>>,
    ) -> Delivery {
        fence.arm(permit);
        let mut mishap = crate::gate::give_saving_input(&self.browser, fence, input).err();
        match answer {
            _ if mishap.is_some() => {}
            Some(answer) => mishap = self.answer_until_passage(fence, answer),
            None => self.await_passage(fence),
        }
        let passage = fence.disarm();
        if passage == Passage::Left {
            // Our sender has deadlines of its own, and may outlast the browser.
            let reply = self.browser.wait(REPLY_LIMIT + BRIEF_LIMIT, |_| self.gate.state().delivery.clone());
            crate::gate::await_clean_up(&self.browser, fence);
            return reply.unwrap_or_else(|failure| match failure {
                Failure::Late => Delivery::Unknown { why: "the save got no reply in time".into() },
                failure => Delivery::Unknown { why: format!("{failure} during the save") },
            });
        }
        // An answer proves that the fence stood all the while, and that what it failed has failed.
        if let Err(failure) = self.browser.call(BROWSER, browser::GetVersionParams::default()) {
            return Delivery::Unknown { why: format!("{failure} during the save") };
        }
        let stop = match (self.gate.state().surprise.take(), passage, mishap) {
            (Some(reason), ..) => Stop::new(StopKind::Screen, reason),
            (_, Passage::Refused(stop), _) => stop,
            (.., Some(Mishap::Missed { why, .. })) => Stop::new(StopKind::Screen, why),
            (.., Some(Mishap::Failed(failure))) => Stop::new(StopKind::Platform, failure.to_string()),
            (.., None) if fence.is_untaught() => return Delivery::Sent { status: None },
            (.., None) => match fence.held_back() {
                held if held.is_empty() => Stop::new(StopKind::Screen, "the page sent no save"),
                held => {
                    Stop::new(StopKind::Screen, "the page sent no save like the one in the demonstration")
                        .expected("the save that was demonstrated", held)
                }
            },
        };
        Delivery::NotSent { stop }
    }

    fn save_at_the_input(&self, fence: &Fence, permit: SavePermit, input: &Input) -> Delivery {
        fence.arm(permit);
        if let Passage::Refused(stop) = fence.disarm() {
            return Delivery::NotSent { stop };
        }
        self.gate.state().saved_unseen = true;
        match crate::gate::give_saving_input(&self.browser, fence, input) {
            Err(Mishap::Missed { why, untouched: true }) => {
                self.gate.state().saved_unseen = false;
                Delivery::NotSent { stop: Stop::new(StopKind::Screen, why) }
            }
            Err(Mishap::Failed(failure)) => Delivery::Unknown { why: format!("{failure} during the save") },
            Ok(_) | Err(Mishap::Missed { .. }) => {
                let _ = self.browser.settled();
                Delivery::Sent { status: None }
            }
        }
    }

    /// Empties a tab of someone else's browser, so that nothing of the page is left to run.
    fn discard(&self, target: &str, session: &str, page: Option<Page>) -> Result<(), Failure> {
        let call = |command| self.browser.call_unless(session, command, BRIEF_LIMIT, |_| false);
        let _ = self.browser.call_unless(session, page::StopLoadingParams::default(), BRIEF_LIMIT, |_| false);
        if let Some(page) = page {
            let _ = page.call_unless::<Value>("discard", &Value::Null, BRIEF_LIMIT, |_| false);
        }
        let blanked = call(page::NavigateParams::new("about:blank")).and_then(|_| {
            let blank = |tab: &Tab| tab.url == "about:blank" && !tab.is_navigating();
            self.browser.wait(BRIEF_LIMIT, |tabs| tabs.by_session(session).is_none_or(blank).then_some(()))
        });
        if self.borrowed.as_deref() == Some(target) {
            // The Back button would bring the filled form to life again.
            return blanked
                .and_then(|()| self.browser.call(session, page::ResetNavigationHistoryParams {}))
                .map(drop);
        }
        self.browser.cdp.tell(BROWSER, target::CloseTargetParams::new(target.to_owned()));
        self.browser.wait(COMMAND_LIMIT, |tabs| (!tabs.has_target(target)).then_some(()))
    }

    fn discard_all(&self) -> Result<(), Failure> {
        let tabs: Vec<_> = self.browser.look(|tabs| {
            let describe =
                |tab: &Tab| (tab.target.clone(), tab.session.clone(), Page::of(&self.browser, tab));
            tabs.list.iter().rev().map(describe).collect()
        });
        let mut all = Ok(());
        for (target, session, page) in tabs {
            all = self.discard(&target, &session, page).and(all);
        }
        // Once this is answered, every request that was paused has been failed.
        all.and(self.browser.call(BROWSER, browser::GetVersionParams::default()).map(drop))
    }
}

impl Surface for WebSurface {
    fn open(&mut self, url: &str, fence: Arc<Fence>) -> Result<(), SurfaceError> {
        check_address(url)?;
        if let Some(tab) = self.browser.lent.clone() {
            return Ok(self.open_lent(tab, url, fence)?);
        }
        self.take_tab(url)?;
        let origins = if self.browser.launched { Vec::new() } else { fence.origins() };
        {
            let mut state = self.gate.state();
            *state = Default::default();
            state.fence = Some(fence);
        }
        self.browser.call(BROWSER, Browser::intercept(&origins))?;
        self.browser.navigate_with(self.jar.as_ref(), url)?;
        let about: About = self.browser.read_settled(|page| page.call("about", &Value::Null))?;
        self.gate.state().languages = about.languages;
        Ok(self.browser.check_answered(true)?)
    }

    fn observe(&mut self) -> Result<Screen, SurfaceError> {
        self.check_surprise()?;
        let (mut screen, seen): (Screen, _) = self.browser.read_settled(|page| {
            let seen = page.browser.look(|tabs| tabs.changes);
            Ok((page.observe()?, seen))
        })?;
        self.seen = seen;
        self.check_surprise()?;
        let has_saved = self.gate.state().has_saved();
        self.browser.check_answered(!has_saved)?;
        screen.busy |= self.browser.look(|tabs| tabs.active().is_some_and(Tab::is_busy));
        Ok(screen)
    }

    fn wait_for_change(&mut self, limit: Duration) {
        let _ = self.browser.wait(limit, |tabs| (tabs.changes != self.seen).then_some(()));
    }

    fn act(&mut self, input: &Input) -> Result<[i64; 2], SurfaceError> {
        self.check_surprise()?;
        self.mute_sockets()?;
        self.gate.state().expect(input.dialog.as_ref());
        if input.gesture == Gesture::Download {
            self.downloads.iter().for_each(|folder| self.browser.keep_downloads(folder));
        }
        perform(&self.browser, input).map_err(|mishap| match mishap {
            Mishap::Missed { why, .. } => SurfaceError::Missed(why),
            Mishap::Failed(failure) => failure.into(),
        })
    }

    fn save(&mut self, permit: SavePermit, input: &Input) -> Delivery {
        self.spend(permit, input, None)
    }

    fn save_and_answer(&mut self, permit: SavePermit, input: &Input, answer: &mut Answer<'_>) -> Delivery {
        self.spend(permit, input, Some(answer))
    }

    fn anchors(&mut self) -> Option<&mut dyn oaf_engine::anchored::Anchors> {
        Some(&mut self.browser)
    }

    fn screenshot(&mut self) -> Option<Vec<u8>> {
        let session = self.browser.look(|tabs| tabs.active().map(|tab| tab.session.clone()))?;
        let capture = page::CaptureScreenshotParams::builder().optimize_for_speed(true).build();
        let reply = self.browser.call_unless(&session, capture, 2 * BRIEF_LIMIT, |_| false).ok()?;
        BASE64_STANDARD.decode(reply["data"].as_str()?).ok()
    }

    fn next_fence(&mut self, fence: Arc<Fence>) -> Result<(), SurfaceError> {
        let origins = if self.browser.launched { Vec::new() } else { fence.origins() };
        {
            let mut state = self.gate.state();
            (state.fence, state.delivery, state.saved_unseen) = (Some(fence), None, false);
        }
        Ok(self.browser.call(BROWSER, Browser::intercept(&origins)).map(drop)?)
    }

    fn keeps_a_session(&self) -> bool {
        self.jar.is_some()
    }

    fn signed_in(&mut self) {
        self.jar.iter().for_each(|jar| jar.note_all(&self.browser));
    }

    fn detach(&mut self) -> Option<Box<dyn Surface + Send>> {
        Some(Box::new(self.hand_over()?))
    }

    fn close(&mut self) -> bool {
        if let Some(discarded) = self.closed {
            return discarded;
        }
        if self.downloads.is_some() && self.browser.launched && self.gate.state().has_saved() {
            let _ = self.browser.await_downloads(0);
        }
        if let Some(jar) = &self.jar {
            jar.note_cookies(&self.browser);
        }
        let discarded = self.browser.launched || self.give_back() || self.discard_all().is_ok();
        if !self.leave_warm() {
            self.browser.end();
        }
        *self.closed.insert(discarded)
    }
}

impl Drop for WebSurface {
    fn drop(&mut self) {
        self.close();
    }
}
