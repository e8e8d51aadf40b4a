//! What `repair` prints, and what `run` says about repairs.

use crate::terminal::shell_word;
use crate::{DONE, Outcome};
use openadapt_flow::repair::{Campaign, Candidate, DEFAULT_STORE, RepairStore, State, Weakening};
use openadapt_flow::{RunOptions, RunResult};
use serde_json::{Value, json};
use std::path::Path;

pub fn show_registered(store: &RepairStore, one: &Candidate) {
    show(one);
    say!("candidate {} recorded in {}", one.candidate_id, store.dir().display());
    if one.evidence.is_empty() {
        say!(
            "It has no evidence yet; give `repair campaign` the stopped run or the new recording with --evidence."
        );
    }
    show_next(store, one);
}

pub fn show(one: &Candidate) {
    say!("Repair {} of {:?}, from {}", one.candidate_id, one.workflow_name, word(json!(one.source)));
    say!("  prior:    {}\n  proposed: {}", one.prior_content_digest, one.proposed_content_digest);
    if !one.note.is_empty() {
        say!("  note: {:?}", one.note);
    }
    say!("Changes that leave every check in force: {}", one.binding_changes.len());
    one.binding_changes.iter().for_each(|it| say!("  {}", at_step(&it.step_id, &it.detail)));
    say!("Changes that may weaken a check: {}", one.contract_weakenings.len());
    one.contract_weakenings.iter().for_each(|it| say!("  {}", weakening(it)));
}

pub fn weakening(one: &Weakening) -> String {
    format!("{} [{}] {}", one.id, word(json!(one.dimension)), at_step(&one.step_id, &one.detail))
}

pub fn show_campaign(result: &Campaign) {
    let (kind, verdict) = (word(json!(result.campaign)), if result.passed { "passed" } else { "FAILED" });
    say!(
        "{kind} campaign {verdict}: {} of {} cases",
        result.total - result.failed.min(result.total),
        result.total
    );
    for case in &result.cases {
        let mark = match (case.skipped, case.passed) {
            (true, _) => "SKIP",
            (_, true) => "PASS",
            _ => "FAIL",
        };
        say!("  [{mark}] {}", at_step(&case.label, &format!("{}: {}", case.kind, case.detail)));
    }
}

pub fn show_standing(one: &Candidate) {
    let metrics = &one.canary_metrics;
    let more = match (one.state, &metrics.halt_reason) {
        (State::Canary, _) => format!(", {} of {} runs verified", metrics.verified_runs, one.canary.max_runs),
        (State::Approved, _) => format!(" by {}", one.approved_by().unwrap_or_default()),
        (State::Staged, Some(why)) => format!(". CANARY HALTED: {why}, and the prior bundle is in use again"),
        (State::RolledBack, _) => ", and the prior bundle is in use again".to_owned(),
        _ => String::new(),
    };
    say!("Repair {}: {}{more}.", one.candidate_id, one.state);
}

pub fn show_next(store: &RepairStore, one: &Candidate) {
    match one.state.next_command() {
        Some(verb) => say!("Next: openadapt-flow repair {verb} {}{}", one.candidate_id, flag(store.dir())),
        None if one.is_in_use() => {
            say!("Next: run your bundle as before, with --repair-store {}", path(store.dir()))
        }
        None => {}
    }
}

pub fn status(store: &RepairStore) -> Outcome {
    let in_use = store.newest_in_use()?;
    if in_use.is_empty() {
        say!("no active repair in {}", store.dir().display());
    }
    for one in &in_use {
        say!("workflow {:?}: {} bundle {}", one.workflow_name, one.state, one.proposed_content_digest);
        say!("  rollback target: {}", one.prior_content_digest);
    }
    let halted =
        store.list()?.into_iter().filter(|one| one.state == State::Staged && one.canary_metrics.halted);
    in_use.into_iter().chain(halted).for_each(|one| show_standing(&one));
    Ok(DONE)
}

pub fn list(store: &RepairStore, as_json: bool) -> Outcome {
    let all = store.list()?;
    if as_json {
        say!("{:#}", json!(all));
    } else if all.is_empty() {
        say!("no repair candidates in {}", store.dir().display());
    }
    for one in all.iter().filter(|_| !as_json) {
        say!(
            "{}  [{:>13}]  {:<16} {:?}",
            one.candidate_id,
            one.state,
            word(json!(one.source)),
            one.workflow_name
        );
    }
    Ok(DONE)
}

/// How the repair in use stands, or else how to begin one.
pub fn after_run(options: &RunOptions, result: &RunResult) {
    let store = options.repair_store.as_deref();
    if let Some(one) = store.and_then(|dir| RepairStore::new(dir).in_use(&options.bundle).ok()?) {
        show_standing(&one);
    }
    let report: Value = serde_json::from_str(&result.report_json()).unwrap_or_default();
    let was_applied =
        report["results"].as_array().into_iter().flatten().any(|it| it["heal"]["applied"] == true);
    let (register, store) = ("openadapt-flow repair register", store.map(flag).unwrap_or_default());
    if let Some(healed) = options.save_healed_to.as_deref().filter(|_| was_applied) {
        say!("Next: {register} {}{store}", path(healed));
    } else if result.is_success() && report["heal_count"].as_u64() > Some(0) {
        say!("The app has changed. To keep what this run found, give the next one --save-healed-to DIR.");
    } else if report["stop"]["kind"] == "screen" && result.run_dir().join("observation.json").is_file() {
        let run = path(result.run_dir());
        say!(
            "If the app has changed, record and compile the task again, then: {register} NEW_BUNDLE --evidence {run} --evidence NEW_RECORDING{store}"
        );
    }
}

fn flag(store: &Path) -> String {
    if store == Path::new(DEFAULT_STORE) { String::new() } else { format!(" --store {}", path(store)) }
}

fn path(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}

/// On one line, so that a bundle's text cannot pass for a line of ours.
fn at_step(step_id: &str, text: &str) -> String {
    let line = if step_id.is_empty() { text.to_owned() } else { format!("{step_id}: {text}") };
    line.replace(['\n', '\r'], " ")
}

fn word(name: Value) -> String {
    name.as_str().unwrap_or_default().to_owned()
}
