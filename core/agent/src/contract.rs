//! The run contract: what an agent is told of a run. The [`Reason`] alone fixes every other code.
//!
//! A result holds only our own words, ids and counts, so it may leave this computer.

use openadapt_flow::ApprovalMode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const CONTRACT_VERSION: &str = "openadapt.run-result/v1";

/// What a caller may do next, with the outcome and the knowledge of the record that go with it.
#[derive(Clone, Copy, PartialEq)]
enum Advice {
    Done,
    WaitForPerson,
    CheckRecord,
    FixInputs,
    FixSetup,
    Retry,
    Poll,
}

macro_rules! reasons {
    ($($name:ident: $advice:ident, $happened:literal, $action:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Reason { $($name),* }

        impl Reason {
            const ALL: &[Self] = &[$(Self::$name),*];

            fn row(self) -> (Advice, &'static str, &'static str) {
                match self { $(Self::$name => (Advice::$advice, $happened, $action)),* }
            }
        }
    };
}

reasons! {
    SavedAndChecked: Done, "The entry was saved once, and reading it back confirmed it.", "Nothing.";
    UnexpectedScreen: WaitForPerson,
        "The app did not look or behave as it did when the task was taught. Nothing was saved.",
        "Ask a person to look at the run's report. They continue or reject the run, and get_run follows their decision.";
    RecordNotConfirmed: WaitForPerson,
        "The right record was missing, doubled or not the one on the screen. Nothing was saved.",
        "Ask a person which record is meant. They continue or reject the run, and get_run follows their decision.";
    PersonNeeded: WaitForPerson,
        "The app wants something that only a person can give, such as a sign-in. Nothing was saved.",
        "Ask a person to deal with the app and continue the run. get_run follows their decision.";
    RecordCheckNotSetUp: WaitForPerson,
        "The save could not have been read back, so it was not made.",
        "Ask the operator to set up this workflow's record check.";
    StoppedForReview: WaitForPerson,
        "The run stopped before its save, for instance because the record had changed or already held these values.",
        "Ask a person to look at the run's report. They continue or reject the run, and get_run follows their decision.";
    ApprovalNeeded: WaitForPerson,
        "The form was filled and checked, but the save needs a person's yes and got none. Nothing was saved.",
        "Tell the operator, who can resume the run or set up an approver. Then send the same request again to see \
         what came of it. Do not send the entry under another request_id.";
    WaitingForApproval: WaitForPerson,
        "The save is waiting for a person's yes. If none comes in time, the run stops before it.",
        "Ask a person to answer in the console or with `openadapt-flow item-approval`, and call get_run. Do not send the entry under another request_id.";
    SaveNotConfirmed: CheckRecord,
        "A save was sent, and the app's records do not confirm it.",
        "Do not send the entry under another request_id. Ask a person to look at the record in the app.";
    NotChecked: CheckRecord,
        "The steps finished, but no read-back counts as proof of a save.",
        "Do not send the entry under another request_id. Ask a person to look at the record in the app.";
    CheckedBelowMinimum: CheckRecord,
        "The save was read back in a weaker way than the operator requires.",
        "Do not send the entry under another request_id. Ask a person to look at the record in the app.";
    ChangeReversed: CheckRecord,
        "A save was made and then undone.",
        "Do not send the entry under another request_id. Ask a person to look at the record in the app.";
    TimedOut: CheckRecord,
        "Time ran out before there was a result, and a save may have been sent.",
        "Send the same request again, which cannot save twice. If that settles nothing, ask a person to look at the record.";
    ResultUnreadable: CheckRecord,
        "The run's result could not be read, and a save may have been sent.",
        "Do not send the entry under another request_id. Ask a person to look at the record in the app.";
    Interrupted: CheckRecord,
        "The run left no result, and a save may have been sent.",
        "Send the same request again, which cannot save twice. If that settles nothing, ask a person to look at the record.";
    InvalidInput: FixInputs,
        "The inputs do not fit this workflow. Nothing ran.",
        "Correct what invalid_inputs names, and send it again under the same request_id.";
    UnknownWorkflow: FixInputs, "This server has no such workflow. Nothing ran.", "Use a name from list_workflows.";
    NotReadyToRun: FixSetup,
        "The workflow's set-up is incomplete or has changed. Nothing ran.",
        "Give the operator the run_id and failed_checks. Once it is mended, send the same request again.";
    PolicyRefused: FixSetup,
        "The operator's policy does not allow this run. Nothing was saved.",
        "Tell the operator. Once it is allowed, send the same request again.";
    WorkflowUnavailable: FixSetup,
        "This workflow could not be loaded. Nothing ran.",
        "Ask the operator to read the server's log. Once it is mended, send the same request again.";
    RunsDisabled: FixSetup, "This server only reads. Nothing ran.", "Ask the operator to start it with --mode production.";
    AppUnreachable: Retry, "The app did not answer. Nothing was saved.", "Send the same request again later.";
    Canceled: Retry,
        "The run was ended before its save, by the time limit or because the server was closing. Nothing was saved.",
        "Send the same request again.";
    PlatformError: Retry,
        "The browser, the record source or this server failed before any save. Nothing was saved.",
        "Send the same request again later. If it keeps failing, give the operator the run_id.";
    StoppedByPerson: Done, "A person said no to this entry. Nothing was saved.", "Do not send it again.";
    RequestIdConflict: FixInputs,
        "This request was used before, with another workflow or other inputs or with no settled result. Nothing ran now.",
        "Look at the earlier run with get_run. Use a new request_id only for an entry that is really another one.";
    RetryLimit: FixSetup,
        "Every allowed attempt at this request ended before a save. Nothing was saved.",
        "Ask the operator to find the cause. Then send the entry under a new request_id.";
    Running: Poll, "The run has not ended yet.", "Call get_run with this run_id. Do not send the entry under another request_id.";
}

impl Reason {
    /// The reason of a result that we or the reference stored. One that is not known proves nothing.
    pub fn of(result: &Value) -> Self {
        Self::deserialize(&result["reason"]).unwrap_or(Self::ResultUnreadable)
    }

    /// The same request may begin another attempt.
    pub fn allows_another_attempt(self) -> bool {
        self.safe_to_retry() && self.row().0 != Advice::FixInputs
    }

    pub fn proves_no_write(self) -> bool {
        self.record_changed() == "no"
    }

    pub fn is_in_doubt(self) -> bool {
        self.row().0 == Advice::CheckRecord
    }

    fn safe_to_retry(self) -> bool {
        matches!(self.row().0, Advice::FixInputs | Advice::FixSetup | Advice::Retry)
            && !matches!(self, Self::RequestIdConflict | Self::RetryLimit)
    }

    fn record_changed(self) -> &'static str {
        match self {
            Self::SavedAndChecked => "yes",
            Self::WaitingForApproval | Self::RequestIdConflict | Self::Running => "unknown",
            _ if self.is_in_doubt() => "unknown",
            _ => "no",
        }
    }

    /// The outcome, its label and the next step.
    fn codes(self) -> [&'static str; 3] {
        let did_not_run = |next_step| ["did_not_run", "Did not run", next_step];
        match self.row().0 {
            _ if self == Self::StoppedByPerson => did_not_run("none"),
            Advice::Done => ["done", "Saved and checked", "none"],
            Advice::WaitForPerson => ["needs_review", "Needs a person", "wait_for_person"],
            Advice::CheckRecord => ["not_sure_if_saved", "May have saved", "check_record"],
            Advice::FixInputs => did_not_run("fix_inputs"),
            Advice::FixSetup => did_not_run("fix_setup"),
            Advice::Retry => did_not_run("retry"),
            Advice::Poll => ["running", "Running", "call_get_run"],
        }
    }

    pub fn outcome(self) -> &'static str {
        self.codes()[0]
    }
}

/// What a result is about.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Subject {
    pub run_id: Option<String>,
    pub request_id: Option<String>,
    pub workflow: Option<String>,
    pub mode: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_mode: Option<ApprovalMode>,
}

/// A reason, with whichever optional members of a result apply.
#[derive(Clone, Debug)]
pub struct Ending {
    pub reason: Reason,
    members: Value,
}

impl From<Reason> for Ending {
    fn from(reason: Reason) -> Self {
        Self { reason, members: json!({}) }
    }
}

impl Ending {
    /// Sets a member, unless `value` is null.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        let value = json!(value);
        if !value.is_null() {
            self.members[name] = value;
        }
        self
    }

    #[must_use]
    pub fn checked(self, how: &str) -> Self {
        // A report is a file that someone may have edited, so only known words pass.
        match CHECKED_HOW.iter().find(|(known, _)| *known == how) {
            Some((how, label)) => self.with("checked_how", how).with("checked_how_label", label),
            None => self,
        }
    }

    pub fn result(&self, subject: &Subject) -> Value {
        let (reason, [outcome, label, next_step]) = (self.reason, self.reason.codes());
        let mut result = json!({
            "outcome": outcome,
            "label": label,
            "safe_to_retry": reason.safe_to_retry(),
            "what_happened": reason.row().1,
            "next_action": reason.row().2,
            "next_step": next_step,
            "reason": reason,
            "record_changed": reason.record_changed(),
            "proof": if reason == Reason::SavedAndChecked { "local" } else { "none" },
            "run_id": subject.run_id,
            "request_id": subject.request_id,
            "workflow": subject.workflow,
            "mode": subject.mode,
            "contract_version": CONTRACT_VERSION,
        });
        for (name, value) in self.members.as_object().into_iter().flatten() {
            result[name] = value.clone();
        }
        if let Some(mode) = subject.approval_mode {
            result["technical"]["approval_mode"] = json!(mode);
        }
        result
    }
}

/// Weakest first.
const CHECKED_HOW: [(&str, &str); 6] = [
    ("unchecked", "Not read back"),
    ("same_screen", "Read from the screen that saved it"),
    ("reopened", "Read by opening the record again"),
    ("separate_session", "Read in another session of the app"),
    ("system_of_record", "Read from the app's own store"),
    ("counterparty_confirmed", "Confirmed by the receiving party"),
];

/// The output schema of `run_workflow` and `get_run`.
pub fn result_schema() -> Value {
    let code = |index: usize| {
        let all = Reason::ALL.iter().filter_map(|reason| reason.codes().get(index).copied());
        all.collect::<std::collections::BTreeSet<_>>()
    };
    let one_of = |values: Value| json!({"type": "string", "enum": values});
    let (text, text_or_null) = (json!({"type": "string"}), json!({"type": ["string", "null"]}));
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    json!({
        "type": "object",
        "properties": {
            "outcome": {"type": "string", "enum": code(0), "description": "Only done means saved and read back."},
            "label": text,
            "safe_to_retry": {"type": "boolean", "description": "The same request may be sent again for a new attempt."},
            "what_happened": text,
            "next_action": text,
            "next_step": one_of(json!(code(2))),
            "reason": one_of(json!(Reason::ALL)),
            "record_changed": one_of(json!(["yes", "no", "unknown"])),
            "proof": one_of(json!(["sealed", "local", "simulated", "none"])),
            "run_id": text_or_null,
            "request_id": text_or_null,
            "workflow": text_or_null,
            "mode": one_of(json!(["sandbox", "attended", "production"])),
            "contract_version": text,
            "failed_checks": {"type": "array", "items": text},
            "invalid_inputs": {"type": "array", "items": object(json!({"input": text, "problem": text}))},
            "needs_attention_id": text,
            "needs_repair": object(json!({"step_id": text, "repair_token": text, "next_action": text})),
            "first_run_id": text,
            "replayed": {"type": "boolean", "description": "This request_id was seen before, and this is its run."},
            "seconds": {"type": "number"},
            "model_calls": {"type": "integer"},
            "checked_how": one_of(json!(CHECKED_HOW.map(|(how, _)| how))),
            "checked_how_label": text,
            "sandbox": object(json!({"case": text, "engine": one_of(json!(["flow", "simulated"]))})),
            "technical": object(json!({"execution_outcome": text, "transaction_outcome": text, "approval_mode": text})),
        },
        "required": [
            "outcome", "label", "safe_to_retry", "what_happened", "next_action", "next_step", "reason",
            "record_changed", "proof", "run_id", "request_id", "workflow", "mode", "contract_version",
        ],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_is_offered_only_when_nothing_was_written() {
        assert_eq!(Reason::ALL.len(), 28);
        for reason in Reason::ALL.iter().filter(|reason| reason.safe_to_retry()) {
            assert_eq!((reason.outcome(), reason.record_changed()), ("did_not_run", "no"), "{reason:?}");
        }
        assert_eq!(Reason::ALL.iter().filter(|reason| reason.allows_another_attempt()).count(), 7);
        assert!(Reason::of(&json!({"reason": "from_a_later_release"})).is_in_doubt());
    }
}
