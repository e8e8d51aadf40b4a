//! The input that saves, and what the page is given time for afterwards.

use crate::browser::Browser;
use crate::input::{Mishap, perform};
use crate::tabs::Tab;
use oaf_engine::fence::{Fence, Passage};
use oaf_engine::ports::{Gesture, Input};
use std::sync::Arc;
use std::time::Duration;

const CLEAN_UP_LIMIT: Duration = Duration::from_secs(5);

/// A page with no Save button may wait for the focus to leave the field.
pub(crate) fn give_saving_input(browser: &Arc<Browser>, fence: &Fence, input: &Input) -> Result<(), Mishap> {
    perform(browser, input)?;
    if matches!(input.gesture, Gesture::SetText { .. }) && fence.passage() == Passage::Nothing {
        let gesture = Gesture::Press { key: "Tab".to_owned(), modifiers: Vec::new() };
        // The field may be gone, because the page has saved and moved on.
        let _ = perform(browser, &Input { gesture, watch: Vec::new(), ..input.clone() });
    }
    Ok(())
}

/// Lets the page take its draft away before it is closed.
pub(crate) fn await_clean_up(browser: &Browser, fence: &Fence) {
    if fence.let_a_draft_out() {
        let _ = browser.wait(CLEAN_UP_LIMIT, |tabs| {
            (!fence.awaits_clean_up() && !tabs.active().is_some_and(Tab::is_working)).then_some(())
        });
    }
}
