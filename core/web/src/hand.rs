//! Works a recorded page in a person's place.

use crate::WebError;
use crate::browser::Browser;
use crate::input::{Mishap, perform};
use crate::timeline::Timeline;
use oaf_engine::ports::{Gesture, Input};
use oaf_engine::text::{quoted, tidy};
use oaf_model::screen::{Node, Screen};
use std::sync::Arc;
use std::time::{Duration, Instant};

const FIND_LIMIT: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(100);
/// How long after an input's start a dialog is taken to be its doing, and accepted.
pub(crate) const DIALOG_WINDOW: Duration = Duration::from_secs(60);

/// Drives the page with real input events. Another thread must be taking the recorder's happenings.
///
/// Each call waits for exactly one visible match, and afterwards for the page load that it starts.
#[derive(Clone)]
pub struct Hand {
    browser: Arc<Browser>,
    timeline: Arc<Timeline>,
}

impl Hand {
    pub(crate) fn new(browser: Arc<Browser>, timeline: Arc<Timeline>) -> Self {
        Self { browser, timeline }
    }

    pub fn click(&self, css: &str) -> Result<(), WebError> {
        self.work(Some(css), |_| Ok(Gesture::Click))
    }

    /// Replaces the field's value.
    pub fn type_text(&self, css: &str, text: &str) -> Result<(), WebError> {
        self.work(Some(css), |_| Ok(Gesture::SetText { text: text.to_owned(), secret: false }))
    }

    /// Chooses a select's option by its label or, failing that, its value.
    pub fn choose(&self, css: &str, option: &str) -> Result<(), WebError> {
        self.work(Some(css), |node| {
            let options = || node.control.iter().flat_map(|control| &control.options);
            let found = options().find(|one| tidy(&one.label) == tidy(option));
            let found = found.or_else(|| options().find(|one| one.value == option));
            found
                .map(|one| Gesture::Choose(one.value.clone()))
                .ok_or(format!("it has no option {}", quoted(option)))
        })
    }

    /// Presses a key where the focus is, such as `Enter` or `Control+s`.
    pub fn press(&self, key: &str) -> Result<(), WebError> {
        let (mut key, mut modifiers) = (key, Vec::new());
        while let Some((modifier, rest)) = key.split_once('+').filter(|(_, rest)| !rest.is_empty()) {
            modifiers.push(modifier.to_owned());
            key = rest;
        }
        self.work(None, |_| Ok(Gesture::Press { key: key.to_owned(), modifiers: modifiers.clone() }))
    }

    /// Returns once the page has loaded and every input so far has been heard, whoever made it.
    pub fn settle(&self) -> Result<(), WebError> {
        let heard = self.browser.read_settled(|page| page.call::<serde_json::Value>("about", &().into()));
        if self.browser.look(|tabs| tabs.list.is_empty()) { Ok(()) } else { Ok(heard.map(drop)?) }
    }

    fn work(
        &self,
        css: Option<&str>,
        gesture: impl Fn(&Node) -> Result<Gesture, String>,
    ) -> Result<(), WebError> {
        self.timeline.state().driven_until = Some(Instant::now() + DIALOG_WINDOW);
        let deadline = Instant::now() + FIND_LIMIT;
        loop {
            let found: Screen = self.browser.read_settled(|page| page.call("find", &css.into()))?;
            let seen = self.browser.look(|tabs| tabs.changes);
            let input = match found.nodes.as_slice() {
                [node] => gesture(node).map(|gesture| Input {
                    document: found.document.clone(),
                    uid: node.uid,
                    gesture,
                    watch: Vec::new(),
                    dialog: None,
                }),
                [] => Err("nothing visible matches it".to_owned()),
                _ => Err("several visible elements match it".to_owned()),
            };
            let why = match input.map(|input| perform(&self.browser, &input)) {
                Ok(Ok(_)) => {
                    // The input may have closed the last tab, and has been made all the same.
                    let settled = self.browser.settled().map(drop);
                    return if self.browser.look(|tabs| tabs.list.is_empty()) {
                        Ok(())
                    } else {
                        Ok(settled?)
                    };
                }
                Ok(Err(Mishap::Failed(failure))) => return Err(failure.into()),
                Ok(Err(Mishap::Missed { why, .. })) | Err(why) => why,
            };
            if Instant::now() > deadline {
                return Err(WebError(format!(
                    "{} could not be used: {why}",
                    css.unwrap_or("the focused element")
                )));
            }
            let _ = self.browser.wait(LOOK_AGAIN, |tabs| (tabs.changes != seen).then_some(()));
        }
    }
}
