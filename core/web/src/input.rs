//! Gives one input to the page as real events. `page/input.js` guards it and tells how it landed.

use crate::browser::{Browser, COMMAND_LIMIT};
use crate::cdp::Failure;
use crate::keys::{NO_KEY, stroke};
use crate::page::Page;
use crate::tabs::{Landing, Tab};
use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType, InsertTextParams, MouseButton,
};
use chromiumoxide_types::Command;
use oaf_engine::ports::{Gesture, Input};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

/// How long a page that is leaving gets to say that the input landed.
const VERDICT_WAIT: Duration = Duration::from_secs(1);

pub(crate) enum Mishap {
    /// `untouched`: it is proven that the page got no part of the input.
    Missed {
        why: String,
        untouched: bool,
    },
    Failed(Failure),
}

impl From<Failure> for Mishap {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Plan {
    missed: Option<String>,
    point: [f64; 2],
    /// The script has done it all, and no events are needed.
    done: bool,
    single_line: bool,
    /// What the field held before.
    value: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Typing {
    AtOnce,
    KeyByKey,
}

/// Returns the point at which the input landed.
pub(crate) fn perform(browser: &Arc<Browser>, input: &Input) -> Result<[i64; 2], Mishap> {
    let page = browser.look(|tabs| match tabs.active().filter(|_| !tabs.closed) {
        Some(tab) => Ok(Page::of(browser, tab).filter(|_| !tab.is_leaving())),
        None => Err(Failure::Closed),
    })?;
    let page = page.ok_or_else(|| Mishap::Missed { why: Failure::Left.to_string(), untouched: true })?;
    let (plan, value) = attempt(&page, input, Typing::AtOnce)?;
    if let (Gesture::SetText { text, .. }, Some(value)) = (&input.gesture, value) {
        // A mask that builds its value from key presses takes no notice of inserted text.
        if !text.trim().is_empty() && value != *text && (value.is_empty() || value == plan.value) {
            attempt(&page, &Input { watch: Vec::new(), ..input.clone() }, Typing::KeyByKey)
                .map(drop)
                .or_else(
                    |mishap| if matches!(mishap, Mishap::Missed { .. }) { Ok(()) } else { Err(mishap) },
                )?;
        }
    }
    Ok(plan.point.map(|coordinate| coordinate.round() as i64))
}

/// Also returns what a text field holds afterwards, if nothing else on the page has changed.
fn attempt(page: &Page, input: &Input, typing: Typing) -> Result<(Plan, Option<String>), Mishap> {
    let browser = &page.browser;
    let token = browser.update(|tabs| {
        tabs.landing = Landing { token: tabs.landing.token + 1, ..Landing::default() };
        tabs.landing.token
    });
    let (gesture, text, secret) = match &input.gesture {
        Gesture::Click | Gesture::DoubleClick => ("click", "", false),
        Gesture::SetText { text, secret } => ("text", text.as_str(), *secret),
        Gesture::Choose(value) => ("choose", value.as_str(), false),
        Gesture::Press { .. } => ("press", "", false),
        Gesture::Approach => ("approach", "", false),
    };
    let request = json!({
        "token": token, "document": input.document, "uid": input.uid, "watch": input.watch,
        "gesture": gesture, "text": text, "secret": secret,
    });
    let plan: Plan = match page.call("prepare", &request) {
        Err(Failure::Left) if browser.look(|tabs| tabs.landing.landed) => {
            Plan { done: true, ..Plan::default() }
        }
        Err(Failure::Left) => return Err(Mishap::Missed { why: Failure::Left.to_string(), untouched: true }),
        plan => plan?,
    };
    if let Some(why) = plan.missed {
        return Err(Mishap::Missed { why, untouched: true });
    }
    if !plan.done {
        match send_events(page, &input.gesture, &plan, typing) {
            // The input may have closed its own tab.
            Ok(()) | Err(Failure::Left | Failure::Refused(_)) => {}
            Err(failure) => return Err(failure.into()),
        }
    }
    let value = match page.call_unless("finish", &token.into(), COMMAND_LIMIT, Tab::is_leaving) {
        Err(Failure::Left) => {
            let told = |landing: &Landing| landing.landed || landing.touched || landing.missed.is_some();
            let _ = browser.wait(VERDICT_WAIT, |tabs| told(&tabs.landing).then_some(()));
            None
        }
        value => value?,
    };
    match browser.look(|tabs| tabs.landing.clone()) {
        Landing { missed: Some(why), touched, .. } => Err(Mishap::Missed { why, untouched: !touched }),
        Landing { landed: true, .. } | Landing { touched: true, .. } => Ok((plan, value)),
        // Seeing no event proves nothing: it may have gone to a frame that we cannot hear.
        _ => Err(Mishap::Missed { why: "the input did not reach the element".into(), untouched: false }),
    }
}

fn send_events(page: &Page, gesture: &Gesture, plan: &Plan, typing: Typing) -> Result<(), Failure> {
    let press = |key: &str, modifiers: &[String]| send_all(page, stroke(key, modifiers));
    match gesture {
        Gesture::Click => send_all(page, clicks(plan.point, 1)),
        Gesture::DoubleClick => send_all(page, clicks(plan.point, 2)),
        Gesture::Press { key, modifiers } => press(key, modifiers),
        Gesture::SetText { text, .. } if text.is_empty() => press("Delete", &[]),
        Gesture::SetText { text, .. } => {
            // A line break in a one-line field would submit its form.
            let line_break = if plan.single_line { " " } else { "\n" };
            let text = text.replace("\r\n", "\n").replace(['\r', '\n'], line_break);
            let insert = |text: &str| send_all(page, [InsertTextParams::new(text)]);
            if typing == Typing::KeyByKey {
                press("Delete", &[])?;
                return text.chars().try_for_each(|c| {
                    if c.is_control() { insert(&c.to_string()) } else { press(&c.to_string(), &[]) }
                });
            }
            // Keys and text reach the page by different routes, so each is waited for.
            let [down, up] = stroke(NO_KEY, &[]);
            send_all(page, [down])?;
            insert(&text)?;
            send_all(page, [up])
        }
        Gesture::Choose(_) | Gesture::Approach => Ok(()),
    }
}

/// Sends the events together, and returns when the page has handled the last.
fn send_all(page: &Page, events: impl IntoIterator<Item = impl Command>) -> Result<(), Failure> {
    let mut events = events.into_iter().peekable();
    while let Some(event) = events.next() {
        if events.peek().is_none() {
            return page.browser.call(&page.session, event).map(drop);
        }
        page.browser.cdp.tell(&page.session, event);
    }
    Ok(())
}

fn clicks([x, y]: [f64; 2], count: i64) -> Vec<DispatchMouseEventParams> {
    let button = |kind, buttons, nth| DispatchMouseEventParams {
        button: Some(MouseButton::Left),
        buttons: Some(buttons),
        click_count: Some(nth),
        ..DispatchMouseEventParams::new(kind, x, y)
    };
    let mut events = vec![DispatchMouseEventParams::new(DispatchMouseEventType::MouseMoved, x, y)];
    for nth in 1..=count {
        events.push(button(DispatchMouseEventType::MousePressed, 1, nth));
        events.push(button(DispatchMouseEventType::MouseReleased, 0, nth));
    }
    events
}
