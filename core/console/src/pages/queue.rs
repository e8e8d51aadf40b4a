//! The Needs Attention queue, with what a person may do about each run.

use super::{asking, empty, fields, inputs, paged, rows, runs, time};
use crate::App;
use crate::actions::Progress;
use crate::index::Folder;
use maud::{Markup, html};
use oaf_store::view::{self, value};
use openadapt_flow::attended::{self, Action};
use openadapt_flow::attention::{Category, Item};
use serde_json::Value;

/// One button, and the question that it asks before anything is done.
struct Choice {
    action: Action,
    finding: &'static str,
    label: &'static str,
    question: &'static str,
    meaning: &'static str,
    is_final: bool,
}

const CHOICES: [Choice; 8] = [
    Choice {
        action: Action::Continue,
        finding: "",
        label: "Check and continue",
        question: "Continue this run?",
        meaning: "The app's records are read first. If you made the entry yourself, it is checked and not made \
            again. If it is not there, the task is done again, with the same checks and approvals.",
        is_final: false,
    },
    Choice {
        action: Action::Reconcile,
        finding: "",
        label: "Read the records again",
        question: "Read the app's records again?",
        meaning: "This looks once more for the save that was sent. Nothing is written to the app.",
        is_final: false,
    },
    Choice {
        action: Action::Reconcile,
        finding: "saved",
        label: "I looked: it is saved",
        question: "Sign that the entry is saved?",
        meaning: "You have opened the record in the app, and the entry is there. It will not be entered again.",
        is_final: true,
    },
    Choice {
        action: Action::Reconcile,
        finding: "not_saved",
        label: "I looked: it is not saved",
        question: "Sign that the entry is not saved?",
        meaning: "You have opened the record in the app, the entry is not there, and it will not arrive late. It \
            may then be entered again, so a mistake here makes a double entry.",
        is_final: true,
    },
    Choice {
        action: Action::Skip,
        finding: "",
        label: "Skip this save",
        question: "Skip the save that stopped?",
        meaning: "The record held this save's values already. The run goes on without it, and makes its other saves.",
        is_final: false,
    },
    Choice {
        action: Action::Teach,
        finding: "",
        label: "Mark for teaching",
        question: "Mark this task to be shown again?",
        meaning: "This notes that the task needs a new demonstration. The run stays in the queue.",
        is_final: false,
    },
    Choice {
        action: Action::Escalate,
        finding: "",
        label: "Escalate",
        question: "Leave this run to someone else?",
        meaning: "The run stays in the queue, marked as escalated. No message is sent.",
        is_final: false,
    },
    Choice {
        action: Action::Reject,
        finding: "",
        label: "Reject",
        question: "End this run for good?",
        meaning: "It leaves the queue and cannot be continued. Nothing more is written to the app.",
        is_final: true,
    },
];

pub fn list(app: &App, page: usize) -> Value {
    let all =
        app.index.newest(|folder| folder.needs_attention() || app.actions.progress(&folder.id).is_some());
    let (shown, pager) = paged(&all, page, "queue");
    let none =
        empty("Nothing needs attention", html! { "A run that stops is listed here, with what you can do." });
    rows(shown.iter().filter_map(|folder| entry(app, folder)).chain(pager), none)
}

fn entry(app: &App, folder: &Folder) -> Option<Markup> {
    let (item, run) = (folder.item(), folder.summary());
    let elsewhere = item.is_some() && attended::is_under_way(&folder.path);
    let progress = if elsewhere { Some(Progress::UnderWay) } else { app.actions.progress(&folder.id) };
    if item.is_none() && progress.is_none() {
        return None;
    }
    let may_act = app.operator().is_ok() && !matches!(progress, Some(Progress::UnderWay));
    Some(html! {
        section.stopped {
            div.top {
                p.quiet.small.inputs {
                    b { (value(&run.map_or_else(|| folder.name(), |run| run.name.clone()))) }
                    (time(&folder.began().to_string()))
                }
                @if let Some(run) = run { (runs::outcome(run)) }
            }
            @if let Some(item) = &item { h2 { (item.headline) } }
            @if let Some(run) = run {
                @if item.is_some() { p { (value(&run.sentence)) } }
                (inputs(&run.inputs))
                @if run.saves.len() > 1 { (view::save_list(&run.saves)) }
            }
            (standing(progress.as_ref(), item.as_ref()))
            div.buttons {
                @if let Some(item) = item.as_ref().filter(|_| may_act) { (buttons(folder, item, app.key().is_some())) }
                @if run.is_some_and(|run| run.outcome.is_ok()) { a.link href={ "#run?run=" (folder.id) } { "Open the report" } }
            }
        }
    })
}

fn standing(progress: Option<&Progress>, item: Option<&Item>) -> Markup {
    let decided = item.and_then(|item| item.last_decision.as_deref());
    html! {
        @match progress {
            Some(Progress::UnderWay) => p.note.plain role="status" {
                "Working on it. If a save needs a yes, it appears under " a href="#waiting" { "Approvals" } "."
            },
            Some(Progress::Done(words)) => p.note.plain role="status" { (words) },
            Some(Progress::Refused(why)) => p.note.bad role="status" { b { "Refused. " } (value(why)) },
            None if decided == Some("escalated") => p.note.plain { "Escalated." },
            None if decided == Some("needs_demonstration") => p.note.plain { "Marked for teaching." },
            None => @if let Some(item) = item.filter(|item| is_for_the_app(item)) { p.note.safe { (item.next_action) } },
        }
    }
}

/// Whether the next step is taken in the app. Otherwise the advice is to open the report, which is linked.
fn is_for_the_app(item: &Item) -> bool {
    use Category::{EffectEscalated, EffectIndeterminate, EffectRefuted, HumanRequired};
    matches!(item.category, HumanRequired | EffectRefuted | EffectIndeterminate | EffectEscalated)
}

fn buttons(folder: &Folder, item: &Item, can_sign: bool) -> Markup {
    let Some(capability) = &item.capability else { return html! {} };
    let is_offered = |choice: &&Choice| {
        capability.allowed_actions.contains(&choice.action) && (can_sign || choice.finding.is_empty())
    };
    html! {
        @for choice in CHOICES.iter().filter(is_offered) {
            @let sent = fields(&[
                ("run", &folder.id),
                ("digest", &capability.digest),
                ("action", choice.action.as_str()),
                ("finding", choice.finding),
            ]);
            (asking(choice.label, choice.question, html! {
                @if let Some(run) = folder.summary() { (inputs(&run.inputs)) }
                p { (choice.meaning) }
                button.grave[choice.is_final].primary[!choice.is_final] data-post="act" data-fields=(sent) {
                    (choice.label)
                }
            }))
        }
    }
}
