//! The report for a terminal.

use super::{finding, remarks, save_state, sentence, steps, visible};
use oaf_model::report::{Judgement, Report};

/// Plain text with no colour. Nothing in a report can move the cursor or forge a line.
pub fn explain(report: &Report) -> String {
    let mut lines = vec![format!("{}: {}", report.transaction_outcome.as_str(), sentence(report))];
    if let Some(earlier) = &report.earlier_run_dir {
        lines.push(format!("The save belongs to an earlier attempt: {earlier}"));
    }
    let step_lines = steps(report).enumerate().map(|(index, (state, intent, result))| {
        let error = result.and_then(|step| step.error.as_ref()).map(|error| format!(" ({error})"));
        format!("{:>2}. {state:<11}  {intent}{}", index + 1, error.unwrap_or_default())
    });
    section(&mut lines, "Steps", step_lines);
    if report.change_ledger.len() > 1 {
        let saves =
            report.change_ledger.iter().map(|save| format!("{:<9}  {}", save_state(save).1, save.intent));
        section(&mut lines, "Each save", saves);
    }
    let heals = report.results.iter().flat_map(|step| &step.heal);
    section(&mut lines, "Found by fallback", heals.flat_map(|heal| heal.changes.clone()));
    section(&mut lines, "Not evaluated", report.results.iter().flat_map(|step| step.not_evaluated.clone()));
    if let Some(stop) = &report.stop {
        let mut details = vec![stop.reason.clone()];
        if !stop.expected.is_empty() {
            details.push(format!("Expected: {}", stop.expected));
            details.extend(stop.found.is_empty().then(|| "Found:    nothing".to_owned()));
        }
        details.extend(stop.found.iter().map(|found| format!("Found:    {found}")));
        section(&mut lines, "Why it stopped", details);
    }
    match &report.record_check {
        Some(check) => section(&mut lines, "Record check", record_check(check)),
        None => {
            let prose = report.results.iter().flat_map(|step| step.effect_results.iter().cloned());
            section(&mut lines, "Record check", prose);
        }
    }
    section(&mut lines, "Requests held back", report.fence.iter().flat_map(|fence| fence.held_back.clone()));
    section(
        &mut lines,
        "Let through beside the save",
        report.fence.iter().flat_map(|fence| fence.let_through.clone()),
    );
    section(&mut lines, "What to do next", Some(report.next_step.clone()).filter(|next| !next.is_empty()));
    lines.iter().map(|line| visible(line) + "\n").collect()
}

fn section(lines: &mut Vec<String>, title: &str, body: impl IntoIterator<Item = String>) {
    let mut body = body.into_iter().peekable();
    if body.peek().is_some() {
        lines.extend([String::new(), title.to_owned()]);
        lines.extend(body.map(|line| format!("  {line}")));
    }
}

fn record_check(check: &Judgement) -> Vec<String> {
    let mut lines = vec![finding(check.verdict, &check.reason)];
    for effect in &check.effects {
        lines.push(format!("- {}", effect.claim));
        if check.effects.len() > 1 || !(effect.reason.is_empty() || effect.reason == check.reason) {
            lines.push(format!("  {}", finding(effect.verdict, &effect.reason)));
        }
        lines.extend(effect.fields.iter().map(|field| {
            let (name, expected) = (&field.field, &field.expected);
            match &field.observed {
                Some(stored) if field.matched => format!("    {name}: \"{stored}\""),
                Some(stored) => format!("    {name}: expected \"{expected}\", stored \"{stored}\""),
                None => format!("    {name}: expected \"{expected}\", nothing stored"),
            }
        }));
    }
    lines.extend(check.unexpected.iter().map(|change| format!("Unexpected: {change}")));
    lines.extend(check.side_effects.iter().map(|change| format!("Expected side effect: {change}")));
    lines.extend(remarks(check).into_iter().map(str::to_owned));
    lines
}
