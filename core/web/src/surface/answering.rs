//! A page may ask for a confirmation between the input that saves and its request.

use super::{BUSY_LIMIT, IDLE_LIMIT, WebSurface};
use crate::gate::give_saving_input;
use crate::input::Mishap;
use oaf_engine::fence::{Fence, Passage};
use oaf_engine::ports::Answer;
use std::time::{Duration, Instant};

const LOOK_AGAIN: Duration = Duration::from_millis(100);

impl WebSurface {
    /// As `await_passage`, and meanwhile gives the page each input that `answer` has for it.
    pub(super) fn answer_until_passage(&self, fence: &Fence, answer: &mut Answer<'_>) -> Option<Mishap> {
        let is_over = || self.gate.state().surprise.is_some() || fence.passage() != Passage::Nothing;
        let (began, mut last_busy, mut missed) = (Instant::now(), Instant::now(), false);
        while self.browser.wait(LOOK_AGAIN, |_| is_over().then_some(())).is_err()
            && last_busy.elapsed() < IDLE_LIMIT
            && began.elapsed() < BUSY_LIMIT
        {
            let asked = Instant::now();
            let screen = match self.browser.read_settled(|page| page.observe()) {
                Ok(screen) => screen,
                Err(failure) => return Some(failure.into()),
            };
            // Reading waits for the page's own requests.
            if screen.busy || asked.elapsed() > IDLE_LIMIT / 2 {
                last_busy = Instant::now();
            }
            if is_over() {
                break;
            }
            let Some(input) = answer(&screen, std::mem::take(&mut missed)) else { continue };
            self.gate.state().expect(input.dialog.as_ref());
            match give_saving_input(&self.browser, fence, &input) {
                Ok(()) => last_busy = Instant::now(),
                Err(Mishap::Missed { untouched: true, .. }) => missed = true,
                Err(mishap) => return Some(mishap),
            }
        }
        None
    }
}
