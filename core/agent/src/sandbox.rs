//! The sandbox: one made-up task on the built-in triage app, with a case for each outcome.
//!
//! The task is taught once. Each run then gets an app and a ledger of its own, so no case can
//! disturb another, whether earlier or at the same time.

use crate::card::Card;
use crate::catalog::Entry;
use crate::contract::{Ending, Reason};
use crate::triage::{TriageLesson, triage_run};
use crate::{engine, lock};
use oaf_clinic::triage::{self, Triage};
use oaf_model::report::Report;
use openadapt_flow::{ApprovalMode, CompileOptions, Draft, Hooks, Params, RunOptions};
use serde_json::{Value, json};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use tempfile::TempDir;

const NAME: &str = "add_triage_note";
const CASE: &str = "sandbox_case";
/// Each case with the reason that it leads to, and what it shows.
const CASES: [(&str, Reason, &str); 5] = [
    ("normal", Reason::SavedAndChecked, "The note is saved once and found in the app's records."),
    ("duplicate_record", Reason::RecordNotConfirmed, "Two referrals fit, so the run stops before any save."),
    (
        "false_saved_banner",
        Reason::SaveNotConfirmed,
        "The page says it saved, and the records lack the note.",
    ),
    ("timeout_after_save", Reason::SaveNotConfirmed, "The app stops answering once the save has been sent."),
    ("app_offline", Reason::AppUnreachable, "The app is down, so nothing happens and a retry is safe."),
];

pub struct Sandbox {
    pub simulated: bool,
    /// Holds the bundle, once the task has been taught.
    taught: Mutex<Option<TempDir>>,
}

impl Sandbox {
    pub fn new(simulated: bool) -> Self {
        Self { simulated, taught: Mutex::default() }
    }

    pub fn entry() -> Entry {
        let inputs = [
            (
                triage::PARAM,
                json!({"type": "string", "minLength": 1, "maxLength": 500, "description": "A made-up note."}),
            ),
            (
                CASE,
                json!({
                    "type": "string",
                    "enum": CASES.map(|(case, ..)| case),
                    "default": "normal",
                    "description": "How the made-up app behaves in this run.",
                }),
            ),
        ];
        let card = Card {
            purpose: "Add a triage note to a made-up referral, in a practice app on this computer."
                .to_owned(),
            inputs: inputs.into_iter().map(|(name, rules)| (name.to_owned(), rules)).collect(),
            ..Card::plain(NAME, None)
        };
        Entry {
            id: NAME.to_owned(),
            card,
            dir: PathBuf::new(),
            workflow: Ok(Default::default()),
            deployment: Default::default(),
            approval_mode: ApprovalMode::NotGated,
        }
    }

    pub fn describe(&self) -> Value {
        let detail = if self.simulated {
            "Nothing runs. Each case gives a fixed result."
        } else {
            "The real engine drives the app in a hidden browser. The first run also teaches the task."
        };
        json!({
            "engine": self.engine(),
            "engine_detail": detail,
            "app": "A practice triage desk with made-up patients. Each run gets a new, empty one.",
            "ready": self.simulated || self.taught.try_lock().is_ok_and(|taught| taught.is_some()),
            "cases": CASES.map(|(case, reason, shows)| {
                json!({"case": case, "outcome": reason.outcome(), "what_it_shows": shows})
            }),
        })
    }

    /// Adds the case and the engine, which every result of a sandbox run names.
    pub fn mark(&self, ending: Ending, params: &Params) -> Ending {
        ending.with("sandbox", json!({"case": params.get(CASE), "engine": self.engine()}))
    }

    pub fn simulate(params: &Params) -> Ending {
        let case = CASES.iter().find(|(case, ..)| params.get(CASE).is_some_and(|wanted| wanted == case));
        let reason = case.map_or(Reason::InvalidInput, |(_, reason, _)| *reason);
        let outcomes = match reason {
            Reason::SavedAndChecked => Some(("VERIFIED", "VERIFIED")),
            Reason::RecordNotConfirmed => Some(("HALTED", "HALTED_BEFORE_EFFECT")),
            Reason::SaveNotConfirmed => Some(("HALTED", "RECONCILIATION_REQUIRED")),
            _ => None,
        };
        let technical = outcomes.map(|(execution, transaction)| {
            json!({"execution_outcome": execution, "transaction_outcome": transaction})
        });
        Ending::from(reason)
            .with("technical", technical)
            .with("proof", (reason == Reason::SavedAndChecked).then_some("simulated"))
            .with(
                "what_happened",
                "Nothing ran: this is the simulated result of the case that was asked for.",
            )
    }

    /// `asked` gives the inputs, the run's folder and whether to show the browser.
    pub fn run(&self, mut asked: RunOptions, hooks: Hooks<'_>) -> Result<Report, Box<dyn Error>> {
        let bundle = self.bundle(asked.headed)?;
        let case = asked.params.remove(CASE).unwrap_or_default();
        let query = triage::CASES.iter().find(|(name, _)| *name == case).and_then(|(_, query)| *query);
        let (app, scratch) = (Triage::start(0)?, oaf_store::scratch_in(&std::env::temp_dir())?);
        // Bound but not listening, so it refuses connections and no other program can take the port.
        let closed = tokio::net::TcpSocket::new_v4()?;
        closed.bind(([127, 0, 0, 1], 0).into())?;
        let run_dir = asked.run_dir.unwrap_or_default();
        let mut options = triage_run(&app.url(), query.unwrap_or_default(), &bundle, &run_dir, asked.params);
        if query.is_none() {
            options.url = Some(format!("http://{}/", closed.local_addr()?));
        }
        (options.request_id, options.headed) = (asked.request_id, asked.headed);
        // A run that is taken up again after a crash has a new app, so its old ledger would mislead.
        (options.ledger, options.screenshot) = (Some(scratch.path().join("ledger.db")), false);
        Ok(engine::execute(&options, hooks)?)
    }

    pub fn close(&self) {
        lock(&self.taught).take();
    }

    fn bundle(&self, headed: bool) -> Result<PathBuf, Box<dyn Error>> {
        let mut taught = lock(&self.taught);
        let folder = taught.take().map_or_else(|| teach(headed), Ok)?;
        Ok(bundle_in(taught.insert(folder).path()))
    }

    fn engine(&self) -> &'static str {
        if self.simulated { "simulated" } else { "flow" }
    }
}

fn teach(headed: bool) -> Result<TempDir, Box<dyn Error>> {
    let (app, folder) = (Triage::start(0)?, oaf_store::scratch_in(&std::env::temp_dir())?);
    let recording = folder.path().join("recording");
    TriageLesson::new(&app.url(), &recording, headed).record()?;
    Draft::compile(&CompileOptions::new(recording, bundle_in(folder.path()), triage::WORKFLOW_NAME))?
        .accept()?;
    Ok(folder)
}

fn bundle_in(folder: &Path) -> PathBuf {
    folder.join("bundle")
}
