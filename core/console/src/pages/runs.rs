//! Past runs, and the report of one.

use super::{empty, inputs, paged, rows, time};
use crate::App;
use crate::index::{Folder, Summary};
use maud::{Markup, html};
use oaf_store::view::{self, value};
use serde_json::Value;

pub fn list(app: &App, page: usize, search: &str) -> Value {
    let search = search.trim().to_lowercase();
    let all = app.index.newest(|folder| folder.summary().is_some_and(|run| mentions(run, &search)));
    let (shown, pager) = paged(&all, page, "runs");
    let none = if search.is_empty() {
        empty("No runs yet", html! { "Each run is listed here once it has ended." })
    } else {
        empty("No run matches", html! { "The search looks at tasks' names, inputs and request ids." })
    };
    rows(shown.iter().filter_map(|folder| Some(row(folder, folder.summary()?))).chain(pager), none)
}

fn mentions(run: &Summary, search: &str) -> bool {
    let mut texts = [&run.name, &run.request_id].into_iter().chain(run.inputs.values());
    search.is_empty() || texts.any(|text| text.to_lowercase().contains(search))
}

fn row(folder: &Folder, run: &Summary) -> Markup {
    html! {
        a.row href={ "#run?run=" (folder.id) } {
            div.top { b { (value(&run.name)) } (outcome(run)) }
            (inputs(&run.inputs))
            @if run.saves.len() > 1 { (view::save_list(&run.saves)) }
            p.quiet.small.inputs {
                (time(&folder.began().to_string()))
                @if !run.request_id.is_empty() { (value(&run.request_id)) }
            }
        }
    }
}

pub(super) fn outcome(run: &Summary) -> Markup {
    let named = |outcome| (view::tone(outcome).0, view::headline(outcome));
    let (tone, words) = run.outcome.map_or_else(|lack| ("bad", lack), named);
    html! { span.tag.(tone) { (words) } }
}

/// Made anew from `report.json`: the folder's own `report.html` could hold any markup.
pub fn report(folder: &Folder) -> Value {
    let report = folder.report().map(|read| match read {
        Ok(report) => {
            html! { article.report { (view::body(&report, folder.last_screen(&report).as_deref())) } }
        }
        Err(why) => empty("This report cannot be read", value(&why)),
    });
    let none = match folder.summary() {
        Some(_) => empty(
            "There is no report",
            html! { "The run was cut short. See " a href="#queue" { "Needs attention" } "." },
        ),
        None => empty("There is no report yet", html! { "It appears here when the run ends." }),
    };
    rows(report, none)
}
