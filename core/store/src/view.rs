//! A report as a person reads it: in a terminal, or as a page. Both use the words chosen here.

mod html;
pub mod program;
mod spreadsheet;
mod text;

pub use html::{Panel, STYLE, body, page, readable_time, save_list, side_by_side, value};
pub use spreadsheet::spreadsheet;
pub use text::explain;

use oaf_model::report::{ChangeEntry, FenceReport, Judgement, Outcome, Report, StepResult, Verdict};

/// The outcome in a few words.
pub fn headline(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Verified => "Saved and checked",
        Outcome::CompletedUnverified => "Finished, not verified",
        Outcome::RejectedPolicy | Outcome::HaltedBeforeEffect => "Stopped before saving",
        Outcome::Canceled => "Cancelled before saving",
        Outcome::FailedPlatform => "Could not run",
        _ => "Check the record",
    }
}

/// The style class of an outcome, and its sign.
pub fn tone(outcome: Outcome) -> (&'static str, &'static str) {
    match outcome {
        Outcome::Verified => ("good", "✓"),
        Outcome::CompletedUnverified => ("plain", "?"),
        outcome if outcome.nothing_written() => ("safe", "■"),
        _ => ("bad", "!"),
    }
}

/// The style class of one save's state, and its name.
fn save_state(save: &ChangeEntry) -> (&'static str, &'static str) {
    match save.status.as_str() {
        "confirmed" => ("good", "confirmed"),
        _ if save.attempt_state == "not_actuated" => ("safe", "not sent"),
        "refuted" => ("bad", "refuted"),
        _ => ("bad", "unknown"),
    }
}

/// The reference's reports have no sentence of their own.
pub fn sentence(report: &Report) -> &str {
    match report.transaction_outcome {
        _ if !report.summary.is_empty() => &report.summary,
        Outcome::Verified => "The save was read back from the app's records.",
        Outcome::CompletedUnverified => "The run finished, but its save does not count as verified.",
        outcome if outcome.nothing_written() => "The run stopped, and nothing was written.",
        _ => "A save may have landed, so a person must look at the record.",
    }
}

/// The verdict, and the reason if there is one.
fn finding(verdict: Verdict, reason: &str) -> String {
    let word = match verdict {
        Verdict::Confirmed => "Confirmed",
        Verdict::Refuted => "Not confirmed",
        Verdict::Indeterminate => "Could not tell",
    };
    if reason.is_empty() { format!("{word}.") } else { format!("{word}: {}.", reason.trim_end_matches('.')) }
}

/// What a reader should know beside the verdict.
fn remarks(check: &Judgement) -> Vec<&'static str> {
    let mut remarks = Vec::new();
    if check.write_is_right && check.verdict != Verdict::Confirmed {
        remarks.push("The intended write is there and is right.");
    }
    if !check.audited {
        remarks.push("The rest of the store was not compared.");
    } else if check.unexpected.is_empty() && check.verdict == Verdict::Confirmed {
        remarks.push("The rest of the store was compared too, and nothing unexpected changed.");
    }
    remarks
}

fn fence_rule(fence: &FenceReport) -> &'static str {
    match fence.kind.as_str() {
        "request" => {
            "The save could leave the browser only once, and only with this run's record and values."
        }
        "values" => {
            "The save was known only by the values that it carried, and could leave the browser only once."
        }
        _ => "The input that saves was allowed only once. What the app sent for it was not inspected.",
    }
}

/// The steps that were tried, and then those that were not.
fn steps(report: &Report) -> impl Iterator<Item = (&'static str, &str, Option<&StepResult>)> {
    let state = |step: &StepResult| match step {
        StepResult { skipped: true, .. } => "skipped",
        StepResult { ok: true, .. } => "done",
        _ => "stopped",
    };
    let tried = report.results.iter().map(move |step| (state(step), step.intent.as_str(), Some(step)));
    tried.chain(report.steps_not_reached.iter().map(|intent| ("not reached", intent.as_str(), None)))
}

/// Escapes what would move a terminal's cursor, reorder the text around it, or not show at all.
fn visible(text: &str) -> String {
    let hidden = |c: char| {
        c.is_control()
            || matches!(c, '\u{200b}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
    };
    text.chars().map(|c| if hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
