//! Gives one input to the page as real events. `page/input.js` guards it and tells how it landed.

mod pointer;
mod upload;

use crate::browser::frames::split;
use crate::browser::{Browser, COMMAND_LIMIT};
use crate::cdp::Failure;
use crate::keys::{NO_KEY, stroke};
use crate::page::Page;
use crate::tabs::{Landing, Tab};
use chromiumoxide_cdp::cdp::browser_protocol::input::{InsertTextParams, MouseButton};
use chromiumoxide_types::Command;
use oaf_engine::ports::{Gesture, Input};
use oaf_model::screen::Uid;
use pointer::{Point, clicks};
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// How long a page that is leaving gets to say that the input landed.
const VERDICT_WAIT: Duration = Duration::from_secs(1);
const COMMAND_KEY: &str = if cfg!(target_os = "macos") { "Meta" } else { "Control" };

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

fn untouched(why: impl ToString) -> Mishap {
    Mishap::Missed { why: why.to_string(), untouched: true }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Plan {
    missed: Option<String>,
    point: Point,
    /// Where a drag ends.
    end: Point,
    /// The script has done it all, and no events are needed.
    done: bool,
    single_line: bool,
    /// A rich-text or code editor.
    editor: bool,
    takes_files: bool,
    /// What the field held before.
    value: String,
}

/// A text field after its input.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Typed {
    /// Known only if nothing else on the page has changed.
    value: Option<String>,
    /// The page has added an ending of its own, and selected it.
    completed: bool,
}

/// The way to one element.
struct Route {
    /// Takes the events, and passes them to its frames.
    top: Page,
    /// Holds the element.
    document: Page,
    document_id: String,
    /// The documents around that one, innermost first, each with the element of its frame.
    around: Vec<(Page, Uid)>,
}

impl Route {
    fn to(browser: &Arc<Browser>, input: &Input, mut number: usize) -> Result<Self, Mishap> {
        let top = browser.look(|tabs| match tabs.active().filter(|_| !tabs.closed) {
            Some(tab) => Ok(Page::of(browser, tab).filter(|_| !tab.is_leaving())),
            None => Err(Failure::Closed),
        })?;
        let top = top.ok_or_else(|| untouched(Failure::Left))?;
        let (mut pages, mut holders, mut document_id) = (Vec::new(), Vec::new(), None);
        while let Some(index) = number.checked_sub(1) {
            let frame = browser.look(|tabs| tabs.frame_documents.get(index).cloned()).unwrap_or_default();
            pages.push(Page::at(browser, frame.place.ok_or_else(|| untouched(Failure::Left))?));
            document_id.get_or_insert(frame.document);
            let holder;
            (number, holder) = split(frame.holder);
            holders.push(holder);
        }
        let mut pages = pages.into_iter().chain([top.clone()]);
        Ok(Self {
            document: pages.next().unwrap_or_else(|| top.clone()),
            around: pages.zip(holders).collect(),
            document_id: document_id.unwrap_or_else(|| input.document.clone()),
            top,
        })
    }
}

/// Returns the point at which the input landed.
pub(crate) fn perform(browser: &Arc<Browser>, input: &Input) -> Result<[i64; 2], Mishap> {
    let route = Route::to(browser, input, split(input.uid).0)?;
    let downloads = browser.look(|tabs| tabs.files.downloads_begun);
    let (plan, typed) = attempt(&route, input)?;
    match (&input.gesture, typed.value) {
        (Gesture::SetText { .. } | Gesture::TypeKeys(_), _) if typed.completed => {
            send_all(&route.top, stroke("Delete", &[]))?;
        }
        // A mask that builds its value from key presses takes no notice of inserted text.
        (Gesture::SetText { text, .. }, Some(value))
            if !text.trim().is_empty() && value != *text && (value.is_empty() || value == plan.value) =>
        {
            let by_keys =
                Input { gesture: Gesture::TypeKeys(text.clone()), watch: Vec::new(), ..input.clone() };
            if let Err(Mishap::Failed(failure)) = attempt(&route, &by_keys) {
                return Err(failure.into());
            }
        }
        (Gesture::Download, _) => browser.await_downloads(downloads + 1)?,
        _ => {}
    }
    Ok(plan.point.map(|coordinate| coordinate.round() as i64))
}

fn attempt(route: &Route, input: &Input) -> Result<(Plan, Typed), Mishap> {
    let browser = &route.top.browser;
    let token = browser.update(|tabs| {
        tabs.landing = Landing { token: tabs.landing.token + 1, ..Landing::default() };
        tabs.landing.token
    });
    let plan = prepare(route, input, token)?;
    if !plan.done {
        match send_events(route, input, &plan, token) {
            // The input may have closed its own tab.
            Ok(()) | Err(Failure::Left | Failure::Refused(_)) => {}
            Err(failure) => return Err(failure.into()),
        }
    }
    let finish =
        |page: &Page| page.call_unless::<Typed>("finish", &token.into(), COMMAND_LIMIT, Tab::is_leaving);
    let typed = match finish(&route.document) {
        Err(Failure::Left) => {
            let told = |landing: &Landing| landing.landed || landing.touched || landing.missed.is_some();
            let _ = browser.wait(VERDICT_WAIT, |tabs| told(&tabs.landing).then_some(()));
            Typed::default()
        }
        typed => typed?,
    };
    route.around.iter().for_each(|(page, _)| drop(finish(page)));
    match browser.look(|tabs| tabs.landing.clone()) {
        Landing { missed: Some(why), touched, .. } => Err(Mishap::Missed { why, untouched: !touched }),
        Landing { landed: true, .. } | Landing { touched: true, .. } => Ok((plan, typed)),
        // Seeing no event proves nothing: it may have gone to a frame that we cannot hear.
        _ => Err(Mishap::Missed { why: "the input did not reach the element".into(), untouched: false }),
    }
}

fn prepare(route: &Route, input: &Input, token: u64) -> Result<Plan, Mishap> {
    let browser = &route.top.browser;
    let (number, uid) = split(input.uid);
    let mut watched: BTreeMap<usize, Vec<Uid>> = BTreeMap::new();
    input
        .watch
        .iter()
        .map(|uid| split(*uid))
        .for_each(|(number, uid)| watched.entry(number).or_default().push(uid));
    let mut request = match &input.gesture {
        Gesture::Click | Gesture::DoubleClick | Gesture::Download => json!({"gesture": "click"}),
        Gesture::RightClick => json!({"gesture": "right_click"}),
        Gesture::SetText { text, secret } => json!({"gesture": "text", "text": text, "secret": secret}),
        Gesture::TypeKeys(text) => json!({"gesture": "text", "text": text}),
        Gesture::Choose(value) => json!({"gesture": "choose", "values": [value]}),
        Gesture::ChooseAll(values) => json!({"gesture": "choose", "values": values}),
        Gesture::Upload(_) => json!({"gesture": "upload"}),
        Gesture::Hover => json!({"gesture": "hover"}),
        Gesture::DragOnto(onto) if split(*onto).0 == number => {
            json!({"gesture": "drag", "onto": split(*onto).1})
        }
        Gesture::DragOnto(_) => return Err(untouched("a drag cannot go from one site's frame to another's")),
        Gesture::ScrollTo(top) => json!({"gesture": "scroll", "top": top}),
        Gesture::Press { .. } => json!({"gesture": "press"}),
        Gesture::Approach => json!({"gesture": "approach"}),
    };
    let by_pointer = !matches!(request["gesture"].as_str(), Some("text" | "press"));
    (request["token"], request["uid"]) = (token.into(), uid.into());
    request["document"] = route.document_id.as_str().into();
    request["watch"] = watched.remove(&number).unwrap_or_default().into();
    let unless_left =
        |failure: Failure| if failure == Failure::Left { untouched(failure) } else { failure.into() };
    let check_elsewhere = || {
        watched.iter().try_for_each(|(number, uids)| {
            let page = Route::to(browser, input, *number)?.document;
            let change: Option<String> = page.call("changeAmong", &json!(uids)).map_err(unless_left)?;
            change.map_or(Ok(()), |why| Err(untouched(why)))
        })
    };
    check_elsewhere()?;
    let mut plan: Plan = match route.document.call("prepare", &request) {
        Err(Failure::Left) if browser.look(|tabs| tabs.landing.landed) => {
            Plan { done: true, ..Plan::default() }
        }
        plan => plan.map_err(unless_left)?,
    };
    if let Some(why) = plan.missed.take() {
        return Err(untouched(why));
    }
    if by_pointer && !plan.done && !plan.takes_files && !route.around.is_empty() {
        for (page, frame) in &route.around {
            let outer: Plan = page
                .call("passThrough", &json!({"token": token, "uid": frame, "point": plan.point}))
                .map_err(unless_left)?;
            outer.missed.map_or(Ok(()), |why| Err(untouched(why)))?;
            plan.end = [0, 1].map(|axis| plan.end[axis] + outer.point[axis] - plan.point[axis]);
            plan.point = outer.point;
        }
        check_elsewhere()?;
    }
    Ok(plan)
}

fn send_events(route: &Route, input: &Input, plan: &Plan, token: u64) -> Result<(), Failure> {
    let top = &route.top;
    let click = |button, count| send_all(top, clicks(plan.point, &button, count));
    match &input.gesture {
        Gesture::Click | Gesture::Download => click(MouseButton::Left, 1),
        Gesture::DoubleClick => click(MouseButton::Left, 2),
        Gesture::RightClick => click(MouseButton::Right, 1),
        Gesture::Hover => send_all(top, [pointer::moved(plan.point)]),
        Gesture::DragOnto(_) => pointer::drag(top, &route.document, plan.point, plan.end),
        Gesture::Press { key, modifiers } => send_all(top, stroke(key, modifiers)),
        Gesture::SetText { text, .. } => write(route, plan, text, Some(token)),
        Gesture::TypeKeys(text) => write(route, plan, text, None),
        Gesture::Upload(path) if plan.takes_files => {
            upload::to_field(&route.document, split(input.uid).1, path)
        }
        Gesture::Upload(path) => upload::to_chooser(&route.document, path, || click(MouseButton::Left, 1)),
        Gesture::Choose(_) | Gesture::ChooseAll(_) | Gesture::ScrollTo(_) | Gesture::Approach => Ok(()),
    }
}

/// Replaces the selected text: at once under the guard that has this token, or else key by key.
fn write(route: &Route, plan: &Plan, text: &str, at_once: Option<u64>) -> Result<(), Failure> {
    let top = &route.top;
    let press = |key: &str| send_all(top, stroke(key, &[]));
    let insert = |text: &str| send_all(top, [InsertTextParams::new(text)]);
    if plan.editor {
        // An editor keeps a selection of its own, and may draw only part of its text.
        send_all(top, stroke("a", &[COMMAND_KEY.to_owned()]))?;
    }
    // A line break in a one-line field would submit its form.
    let text = text.replace("\r\n", "\n").replace(['\r', '\n'], if plan.single_line { " " } else { "\n" });
    let Some(token) = at_once.filter(|_| !text.is_empty()) else {
        press("Delete")?;
        // A mask that keeps its own text gives it up one key at a time.
        let mut left = String::new();
        for _ in plan.value.chars().filter(|_| plan.single_line) {
            let held: String = route.document.call("held", &json!(null))?;
            if held.is_empty() || held == std::mem::replace(&mut left, held.clone()) {
                break;
            }
            press("Backspace")?;
        }
        return text.chars().try_for_each(|c| match c {
            '\n' if plan.editor => press("Enter"),
            c if c.is_control() => insert(&c.to_string()),
            c => press(&c.to_string()),
        });
    };
    if plan.editor
        && text.contains('\n')
        && route.document.call("paste", &json!({"token": token, "text": text}))?
    {
        return Ok(());
    }
    // An editor would take an unnamed key for the start of a composition.
    if plan.editor {
        return insert(&text);
    }
    // Keys and text reach the page by different routes, so each is waited for.
    let [down, up] = stroke(NO_KEY, &[]);
    send_all(top, [down])?;
    insert(&text)?;
    send_all(top, [up])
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
