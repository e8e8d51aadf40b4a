//! What a report says to a person.

use crate::save::Standing;
use oaf_model::ledger::Delivery;
use oaf_model::report::{Cause, Outcome, Stop, StopKind, Verdict};

/// One sentence for the outcome, and what to do next.
pub(super) fn words(outcome: Outcome, standing: &Standing, repeat: bool) -> (String, String) {
    let (summary, next) = match (outcome, standing.stop) {
        (Outcome::Verified, _) if standing.intent.is_some_and(|intent| intent.by_hand) => (
            "Someone made this entry in the app after the run stopped, and the app's records confirm it"
                .to_owned(),
            "Nothing. It was not saved again.",
        ),
        (_, Some(stop)) if standing.is_skipped() && stop.cause == Some(Cause::PassedOver) => {
            (format!("It was passed over, as the plan allows: {}", stop.reason), "Nothing.")
        }
        _ if standing.is_skipped() => {
            ("A person skipped a save whose values the record held already".to_owned(), "Nothing.")
        }
        (Outcome::CompletedUnverified, _) if standing.finding.is_some() => {
            ("A person signed that the entry is in the app".to_owned(), "Nothing.")
        }
        (Outcome::Verified, _) if repeat => (
            "This request was already saved, and the app's records confirmed it".to_owned(),
            "Nothing. It was not saved again.",
        ),
        (Outcome::Verified, _) => ("Saved, and the app's own records confirm it".to_owned(), "Nothing."),
        (Outcome::CompletedUnverified, _) if standing.judgement.is_some() => (
            "Saved and found in the app's records, but the demo profile does not count that as verified"
                .to_owned(),
            "Use the standard profile for real entries.",
        ),
        (Outcome::CompletedUnverified, _) if standing.intent.is_some() => (
            "The save was sent, but nothing was read back".to_owned(),
            "Look at the record in the app, or use `run` with a record check.",
        ),
        (Outcome::CompletedUnverified, _) => {
            ("The steps finished, and this program saves nothing".to_owned(), "Nothing.")
        }
        (_, Some(stop)) => (format!("Nothing was written: {}", stop.reason), advice(stop)),
        (_, None) => doubt(standing),
    };
    (format!("{}.", summary.trim_end_matches('.')), next.to_owned())
}

fn doubt(standing: &Standing) -> (String, &'static str) {
    let sent = match standing.delivery {
        Some(Delivery::Sent { status: Some(status @ 400..) }) => {
            format!("The app answered the save with status {status}")
        }
        Some(Delivery::Sent { .. }) => "The save was sent".to_owned(),
        Some(Delivery::Unknown { why }) => format!("The save may have been sent ({why})"),
        _ => "An interrupted run may have sent the save".to_owned(),
    };
    match standing.judgement {
        Some(found) if found.write_is_right => {
            (format!("{sent}; {}", found.reason), "Do not enter it again. Look into the other change.")
        }
        Some(found) if found.verdict == Verdict::Refuted => (
            format!("{sent}, and the app's records do not confirm it: {}", found.reason),
            "Look at the record in the app before anything else. Correct it there, and `reconcile` this run; only if nothing was saved, run again with a new request id.",
        ),
        Some(found) => (
            format!("{sent}, but {}", found.reason),
            "Run again with the same request id once the record source answers. That only reads.",
        ),
        None => (
            format!("{sent}, and no read-back confirms it"),
            "Look at the record in the app before you enter it again.",
        ),
    }
}

fn advice(stop: &Stop) -> &'static str {
    match stop.kind {
        _ if stop.cause == Some(Cause::EnteredMeanwhile) => {
            "Correct or remove that entry in the app, then continue this run. If it is another entry, say so with `reconcile RUN --finding not-saved`."
        }
        StopKind::WrongRecord => {
            "Check the record's number and look it up in the app. Once the app shows the right record, the same request id can be used again."
        }
        StopKind::Screen => {
            "Look at the screen in the report. If the app has changed, record the task again."
        }
        StopKind::WrongValue => "Check that the app accepts this value. Other values need a new request id.",
        StopKind::RecordChanged => {
            "Look at the other change. If the entry is still right, run again with the same request id."
        }
        StopKind::AlreadyThere => "Nothing, unless other values were meant.",
        StopKind::Declined | StopKind::Canceled => {
            "Run again with the same request id if the entry is still wanted."
        }
        StopKind::Platform => "Run again with the same request id once it is back.",
    }
}
