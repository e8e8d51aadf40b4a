//! The markup of each view. Every value goes through maud, which escapes it.

pub mod phones;
pub mod queue;
pub mod runs;
pub mod waiting;

use maud::{Markup, html};
use oaf_model::Params;
use oaf_store::view::{readable_time, value};
use serde_json::{Value, json};

const PAGE_SIZE: usize = 25;
/// A list shows this much of a value, and the report all of it.
const BRIEF_CHARS: usize = 80;

/// What the page's script takes: elements, and one to show if there are none.
fn rows(rows: impl IntoIterator<Item = Markup>, empty: Markup) -> Value {
    let items: Vec<_> = rows.into_iter().map(|row| json!({"html": row.into_string()})).collect();
    json!({"items": items, "empty": empty.into_string()})
}

fn empty(title: &str, advice: Markup) -> Markup {
    html! { section.empty { h2 { (title) } p.quiet { (advice) } } }
}

/// The items of page `asked`, counted from 1, and links to the pages beside it.
fn paged<'a, T>(all: &'a [T], asked: usize, view: &str) -> (&'a [T], Option<Markup>) {
    let last = all.len().div_ceil(PAGE_SIZE).max(1);
    let page = asked.clamp(1, last);
    let link = |page: usize, words| html! { a.button href={ "#" (view) "?page=" (page) } { (words) } };
    let pager = html! {
        p.pager {
            @if page > 1 { (link(page - 1, "Newer")) }
            span.quiet { "Page " (page) " of " (last) }
            @if page < last { (link(page + 1, "Older")) }
        }
    };
    (all.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default(), (last > 1).then_some(pager))
}

/// The script rewrites it in the reader's own time zone.
fn time(iso: &str) -> Markup {
    html! { time datetime=(iso) { (readable_time(iso)) } }
}

fn inputs(inputs: &Params) -> Markup {
    let brief = |text: &str| {
        let cut = text.chars().nth(BRIEF_CHARS).map(|_| '…');
        let one_line = text.chars().map(|c| if c == '\n' { ' ' } else { c });
        one_line.take(BRIEF_CHARS).chain(cut).collect::<String>()
    };
    html! {
        @if !inputs.is_empty() {
            p.inputs.small {
                @for (name, text) in inputs { span { span.quiet { (value(name)) } " " (value(&brief(text))) } }
            }
        }
    }
}

/// What a button sends.
fn fields(pairs: &[(&str, &str)]) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// A button that first asks `question`, in a dialog that holds `choices`.
fn asking(label: &str, question: &str, choices: Markup) -> Markup {
    html! { button type="button" data-ask=(question) { (label) } template { (choices) } }
}
