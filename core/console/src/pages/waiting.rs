//! A card for each save that waits for a yes.

use super::{asking, empty, fields};
use crate::App;
use crate::index::Folder;
use jiff::Timestamp;
use maud::{Markup, html};
use oaf_store::view::value;
use openadapt_flow::trust::{Field, Request, Status};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

/// The oldest are shown, and the rest follow as those are answered.
const MAX_CARDS: usize = 100;
/// A request stays open for four hours at most.
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 3600);
const DECLINES: [(&str, &str); 3] = [
    ("wrong_record", "It is the wrong record"),
    ("wrong_values", "A value is wrong"),
    ("screen_problem", "The screen looks wrong"),
];

/// Oldest first.
pub fn open_requests(app: &App) -> Vec<(Arc<Folder>, Request)> {
    let mut open = Vec::new();
    for folder in app.index.folders() {
        let is_recent = folder.asked.is_some_and(|at| at.elapsed().unwrap_or_default() < LONGEST_WAIT);
        if is_recent && folder.all_answered.get().is_none() {
            let mut requests = Request::list(&folder.path);
            let were_read = !requests.is_empty();
            requests.retain(|request| request.status == Status::Waiting);
            if were_read && requests.is_empty() {
                let _ = folder.all_answered.set(());
            }
            open.extend(requests.into_iter().map(|request| (Arc::clone(&folder), request)));
        }
    }
    open.sort_by(|(_, a), (_, b)| (&a.created_at, &a.request_id).cmp(&(&b.created_at, &b.request_id)));
    open
}

pub fn list(app: &App) -> Value {
    let item = |(folder, request): &(Arc<Folder>, Request)| {
        let key = format!("{} {}", folder.id, request.request_sha256);
        json!({"key": key, "html": card(app, folder, request).into_string()})
    };
    let items: Vec<_> = open_requests(app).iter().take(MAX_CARDS).map(item).collect();
    let none = empty("Nothing is waiting", html! { "A save that needs your yes appears here by itself." });
    json!({"items": items, "empty": none.into_string()})
}

/// The picture that the request with this digest names, and no other.
pub fn screenshot(folder: &Folder, digest: &str) -> Result<Vec<u8>, String> {
    let request = Request::list(&folder.path).into_iter().find(|request| request.request_sha256 == digest);
    let request = request.ok_or("the request has changed since it was shown")?;
    if request.screenshot.is_symlink() {
        return Err("the screenshot is a link to another file".to_owned());
    }
    request.screenshot_png().map_err(|why| why.message)
}

fn card(app: &App, folder: &Folder, request: &Request) -> Markup {
    let ends: Timestamp = request.expires_at.parse().unwrap_or_default();
    let sent =
        fields(&[("run", &folder.id), ("request", &request.request_id), ("digest", &request.request_sha256)]);
    html! {
        section.card data-fields=(sent) data-seconds-left=(ends.duration_since(Timestamp::now()).as_secs()) {
            div {
                div.top { h2 { (value(&request.workflow_name)) } span.tag.plain.left { "…" } }
                p.quiet.small {
                    @if request.problems.is_empty() { "Each save of this task needs a yes. " }
                    "Step: " (value(&request.step_intent)) "."
                    @if let Some(starter) = &request.started_by { " Started by " (value(starter)) "." }
                }
            }
            div.facts { (facts(request)) }
            button.shot type="button" { img alt="The filled form, just before the save"; span { "Loading…" } }
            div.answer {
                div.choices { @if app.options.person.is_ok() { (choices(request)) } }
                // The link is away from Approve, so that a double press does not follow it.
                p.result { span role="status" {} a href={ "#run?run=" (folder.id) } { "See how it ended" } }
            }
        }
    }
}

fn facts(request: &Request) -> Markup {
    let note = |tone, title, lines: &[String]| {
        html! {
            @if !lines.is_empty() { div.note.(tone) { h3 { (title) } @for line in lines { p { (value(line)) } } } }
        }
    };
    html! {
        (note("safe", "Why you are asked", &request.problems))
        (note("bad", "The screen holds text that reads like an order to the agent", &request.instruction_like))
        (record(request))
        @if !request.fields.is_empty() { div { h3 { "Will be saved" } @for each in &request.fields { (field(each)) } } }
        (note("plain", "Note", &request.notes))
        (note("", "The agent's own words, not checked", request.reason.as_slice()))
    }
}

fn record(request: &Request) -> Markup {
    html! {
        @if !request.record.is_empty() {
            div {
                h3 { "Record" }
                dl.record {
                    @for (label, text) in &request.record {
                        dt { @if !label.is_empty() { (value(label)) } } dd { (value(text)) }
                    }
                }
            }
        } @else if let Some(text) = &request.seen_text {
            div { h3 { "On the screen" } p { (value(text)) } }
        }
    }
}

fn field(field: &Field) -> Markup {
    html! {
        dl.field {
            dt { (value(&field.label)) }
            dd {
                @if let Some(before) = &field.before { small { "Before" } del { (value(before)) } small { "After" } }
                @if let Some(after) = &field.after { ins { (value(after)) } }
            }
        }
    }
}

fn choices(request: &Request) -> Markup {
    html! {
        (asking("Decline", "Why do you decline?", html! {
            (record(request))
            p.quiet { "The save will not be made." }
            @for (reason, words) in DECLINES { button.grave data-decline=(reason) { (words) } }
        }))
        button.primary type="button" data-approve disabled { "Approve" }
    }
}
