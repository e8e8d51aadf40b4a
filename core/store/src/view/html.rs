//! The report as one self-contained page. Every value goes through maud, which escapes it.

use super::{fence_rule, finding, headline, remarks, save_state, sentence, steps, tone, visible};
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use oaf_model::check::Risk;
use oaf_model::report::{ChangeEntry, EffectFinding, Judgement, Report, Stop, Verdict};

pub const STYLE: &str = include_str!("report.css");
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

/// One run on the page that [`side_by_side`] makes.
pub struct Panel<'a> {
    pub heading: String,
    pub caption: String,
    pub report: &'a Report,
    pub screen_png: Option<&'a [u8]>,
    /// The run's own page, as a relative address.
    pub link: String,
}

pub fn page(report: &Report, screen_png: Option<&[u8]>) -> String {
    let title = format!("{}: {}", report.workflow_name, headline(report.transaction_outcome));
    let main = html! {
        main {
            (body(report, screen_png))
            footer { "This page may show record values. It loads nothing and sends nothing." }
        }
    };
    shell(&title, &main)
}

/// The report's sections, for a page that has [`STYLE`].
pub fn body(report: &Report, screen_png: Option<&[u8]>) -> Markup {
    html! {
        p.masthead { b { (report.workflow_name) } span { (readable_time(&report.started_at)) } }
        (outcome(report, html! { h1 { (headline(report.transaction_outcome)) } }))
        @if report.change_ledger.len() > 1 { section { h2 { "Each save" } (save_list(&report.change_ledger)) } }
        @if let Some(stop) = &report.stop { (stopped(stop, screen_png)) }
        @if let Some(check) = &report.record_check { (record_check(check)) }
        @if report.stop.is_none() && screen_png.is_some() {
            section { h2 { "The last screen" } (screen(screen_png)) }
        }
        (fence(report))
        (step_list(report))
        (details(report))
    }
}

/// How each save of a run stands.
pub fn save_list(saves: &[ChangeEntry]) -> Markup {
    html! {
        ol.steps {
            @for save in saves {
                @let (tone, state) = save_state(save);
                li { div { (value(&save.intent)) } span.tag.(tone) { (state) } }
            }
        }
    }
}

/// Several runs next to each other, each with its screen, outcome and record check.
pub fn side_by_side(title: &str, intro: &str, runs: &[Panel]) -> String {
    let body = html! {
        main.wide {
            header { h1 { (title) } p.intro { (intro) } }
            div.panels {
                @for run in runs {
                    article {
                        div { h2.panel { (run.heading) } p.quiet { (run.caption) } }
                        div { (screen(run.screen_png)) }
                        (outcome(run.report, html! { h3 { (headline(run.report.transaction_outcome)) } }))
                        div {
                            @if let Some(stop) = &run.report.stop { (stopped(stop, None)) }
                            @if let Some(check) = &run.report.record_check { (record_check(check)) }
                        }
                        // The leading dot keeps the link from being read as a scheme or a host.
                        p { @if !run.link.is_empty() { a href={ "./" (run.link) } { "Open the full report" } } }
                    }
                }
            }
        }
    };
    shell(title, &body)
}

pub(super) fn shell(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

fn outcome(report: &Report, heading: Markup) -> Markup {
    let (tone, sign) = tone(report.transaction_outcome);
    html! {
        div.outcome.(tone) {
            div.title {
                span.sign aria-hidden="true" { (sign) }
                div { (heading) code { (report.transaction_outcome.as_str()) } }
            }
            p.sentence { (value(sentence(report))) }
            @if !report.next_step.is_empty() { p.next { b { "What to do next" } (value(&report.next_step)) } }
        }
    }
}

fn stopped(stop: &Stop, screen_png: Option<&[u8]>) -> Markup {
    html! {
        section {
            h2 { "Why it stopped" }
            p { "It stopped because " (value(&stop.reason)) "." }
            @if !stop.expected.is_empty() || !stop.found.is_empty() {
                div.pair {
                    @if !stop.expected.is_empty() { div { h3 { "Expected" } p { (value(&stop.expected)) } } }
                    div.found {
                        h3 { "Found" }
                        @for found in &stop.found { p { (value(found)) } }
                        @if stop.found.is_empty() { p { i { "nothing" } } }
                    }
                }
            }
            (screen(screen_png))
        }
    }
}

fn screen(png: Option<&[u8]>) -> Markup {
    html! {
        @if let Some(png) = png {
            img alt="The app's screen when the run ended"
                src={ "data:image/png;base64," (BASE64_STANDARD.encode(png)) };
        }
    }
}

fn record_check(check: &Judgement) -> Markup {
    html! {
        section {
            h2 { "What the app's records show" }
            p { (value(&finding(check.verdict, &check.reason))) }
            @for effect in &check.effects { (claim(effect, &check.reason)) }
            (list("Unexpected changes", "bad", &check.unexpected))
            (list("Expected side effects", "plain", &check.side_effects))
            @for remark in remarks(check) { p.quiet { (remark) } }
        }
    }
}

fn claim(effect: &EffectFinding, already_said: &str) -> Markup {
    let (tone, label) = match effect.verdict {
        Verdict::Confirmed => ("good", "Holds"),
        Verdict::Refuted => ("bad", "Does not hold"),
        Verdict::Indeterminate => ("safe", "Unknown"),
    };
    html! {
        div.claim {
            p { span.tag.(tone) { (label) } " " (value(&effect.claim)) }
            @if !effect.reason.is_empty() && effect.reason != already_said { p.quiet { (value(&effect.reason)) } }
            @if !effect.fields.is_empty() {
                table {
                    thead { tr { th { "Field" } th { "Expected" } th { "Stored" } } }
                    tbody {
                        @for field in &effect.fields {
                            tr {
                                th scope="row" { (value(&field.field)) }
                                td { (value(&field.expected)) }
                                td.bad[!field.matched] {
                                    @match &field.observed {
                                        Some(stored) => { @if !field.matched { b { "≠ " } } (value(stored)) }
                                        None => i { "nothing stored" },
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn fence(report: &Report) -> Markup {
    html! {
        @if let Some(fence) = &report.fence {
            section {
                h2 { "The fence around the save" }
                p { (fence_rule(fence)) }
                (list("Held back, so the app never got them", "safe", &fence.held_back))
                (list("Let through beside the save", "", &fence.let_through))
                @if fence.held_back.is_empty() { p.quiet { "No request was held back." } }
            }
        }
    }
}

fn step_list(report: &Report) -> Markup {
    html! {
        @if steps(report).next().is_some() {
            section {
                h2 { "Steps" }
                ol.steps {
                    @for (state, intent, result) in steps(report) {
                        li.quiet[result.is_none()] {
                            div {
                                (value(intent))
                                @if result.is_some_and(|step| step.risk == Risk::Irreversible) {
                                    " " span.tag.plain { "the save" }
                                }
                                @if let Some(error) = result.and_then(|step| step.error.as_ref()) {
                                    p.error { (value(error)) }
                                }
                                @for change in result.iter().flat_map(|step| &step.heal).flat_map(|heal| &heal.changes) {
                                    p.quiet { "Found by fallback: " (value(change)) }
                                }
                                @for check in result.iter().flat_map(|step| &step.not_evaluated) {
                                    p.quiet { "Not evaluated: " (value(check)) }
                                }
                            }
                            span.state.error[state == "stopped"] {
                                (state)
                                @if let Some(step) = result { " · " (duration(step.elapsed_ms)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn details(report: &Report) -> Markup {
    let facts = [
        ("Request id", report.idempotency_key.clone()),
        ("App", report.execution_entry_url.clone()),
        ("Approval", report.approval.as_ref().map(|approval| approval.decision.replace('_', " "))),
        ("Earlier attempt", report.earlier_run_dir.clone()),
        ("Time taken", Some(duration(report.total_ms))),
        ("Model calls", Some(report.model_calls.to_string())),
        ("Bundle digest", report.bundle_content_digest.clone()),
    ];
    html! {
        @if !report.params.is_empty() {
            section {
                h2 { "Inputs" }
                dl { @for (name, text) in &report.params { dt { (value(name)) } dd { (value(text)) } } }
            }
        }
        section {
            h2 { "About this run" }
            dl { @for (name, fact) in facts { @if let Some(fact) = fact { dt { (name) } dd { (value(&fact)) } } } }
        }
    }
}

fn list(title: &str, tone: &str, items: &[String]) -> Markup {
    html! {
        @if !items.is_empty() {
            div.note.(tone) { h3 { (title) } ul { @for item in items { li { (value(item)) } } } }
        }
    }
}

/// Text from a run, with its spaces and line breaks, kept from reordering what is around it.
pub fn value(text: &str) -> Markup {
    let lines: Vec<_> = text.replace("\r\n", "\n").split('\n').map(visible).collect();
    html! { @if text.is_empty() { i { "empty" } } @else { bdi { (lines.join("\n")) } } }
}

fn duration(ms: f64) -> String {
    if ms < 999.5 { format!("{ms:.0} ms") } else { format!("{:.1} s", ms / 1000.0) }
}

pub fn readable_time(iso: &str) -> String {
    let readable = |time: jiff::Timestamp| time.strftime("%-d %b %Y, %H:%M:%S UTC").to_string();
    iso.parse().map_or_else(|_| iso.to_owned(), readable)
}
