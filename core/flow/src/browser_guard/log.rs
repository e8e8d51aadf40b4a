//! What a guard did: `guard_events.jsonl` and `summary.json`. Neither holds a record's values.

use super::config::Config;
use crate::guard::{GuardVerdict, Refusal, Task};
use oaf_engine::guard::browser::Kind;
use oaf_model::canon;
use oaf_model::config::ApprovalMode;
use oaf_store::files;
use oaf_web::Sorted;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// An app that retries for hours must not fill the memory.
const MOST_LISTED: usize = 1000;

#[derive(Clone, Debug, Serialize)]
pub(super) struct Summary {
    schema: &'static str,
    task_id: String,
    mode: &'static str,
    approval: ApprovalMode,
    pub verdict: Option<&'static str>,
    what_to_do: Option<&'static str>,
    receipt_path: Option<PathBuf>,
    pub blocked: Vec<Value>,
    pub would_block: Vec<Value>,
    pub scope_blocked: Vec<Value>,
    pub saves_held: usize,
    pub unexplained_changes: usize,
    hold_ms: Vec<f64>,
    readback_ms: Option<f64>,
    requests: BTreeMap<&'static str, usize>,
    model_calls: u8,
    ended: &'static str,
    seconds: f64,
    pub recording: Option<PathBuf>,
    pub notes: Vec<String>,
}

pub(super) struct Log {
    pub out: PathBuf,
    pub summary: Summary,
    began: Instant,
}

fn ms(time: Duration) -> f64 {
    (time.as_secs_f64() * 10_000.0).round() / 10.0
}

fn name_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Read | Kind::Elsewhere | Kind::Undeclared => "read",
        Kind::NotASave => "not_a_save",
        Kind::Save => "save",
        Kind::OtherOrigin => "other_origin",
    }
}

impl Log {
    pub fn new(config: &Config, task: &Task, out: &Path) -> Self {
        let summary = Summary {
            schema: "openadapt.agent-guard-run/v1",
            task_id: task.id().to_owned(),
            mode: if config.observe_only { "observe_only" } else { "fail_closed" },
            approval: config.approval,
            verdict: None,
            what_to_do: None,
            receipt_path: None,
            blocked: Vec::new(),
            would_block: Vec::new(),
            scope_blocked: Vec::new(),
            saves_held: 0,
            unexplained_changes: 0,
            hold_ms: Vec::new(),
            readback_ms: None,
            requests: BTreeMap::new(),
            model_calls: 0,
            ended: "",
            seconds: 0.0,
            recording: None,
            notes: config.warnings.clone(),
        };
        Self { out: out.to_owned(), summary, began: Instant::now() }
    }

    pub fn count(&mut self, sorted: &Sorted) {
        if sorted.kind != Kind::Elsewhere {
            *self.summary.requests.entry(name_of(sorted.kind)).or_default() += 1;
        }
        self.summary.saves_held += usize::from(sorted.kind == Kind::Save);
        if sorted.kind == Kind::NotASave {
            self.request(sorted, "continued", None);
        }
    }

    pub fn ruled(&mut self, sorted: &Sorted, refusal: Option<&Refusal>, held: Duration) {
        let Some(Refusal { code, message }) = refusal else {
            self.summary.hold_ms.push(ms(held));
            return self.request(sorted, "continued", None);
        };
        let list = |list: &mut Vec<Value>, item| list.extend((list.len() < MOST_LISTED).then_some(item));
        let (is_observing, is_a_read) =
            (self.summary.mode == "observe_only", sorted.kind == Kind::Undeclared);
        if is_a_read {
            let Sorted { request, resource_type, .. } = sorted;
            let item = json!({"code": code, "method": request.method, "origin": request.origin, "resource_type": resource_type});
            list(&mut self.summary.scope_blocked, item);
        }
        if is_observing {
            list(&mut self.summary.would_block, json!({"code": code, "message": message}));
        } else if !is_a_read {
            list(&mut self.summary.blocked, json!({"code": code, "message": message, "hold_ms": ms(held)}));
        }
        let decision = if *code == "save_waiting_for_person" { "held_for_person" } else { "blocked" };
        self.request(sorted, if is_observing { "would_block" } else { decision }, Some(code));
    }

    pub fn not_sent(&mut self, why: String) {
        self.summary.blocked.push(json!({"code": "app_unreachable", "message": why, "hold_ms": 0}));
        self.event(json!({"event": "not_sent", "code": "app_unreachable"}));
    }

    pub fn read_back(
        &mut self,
        verdict: GuardVerdict,
        next: &'static str,
        receipt: Option<PathBuf>,
        took: Duration,
    ) {
        (self.summary.receipt_path, self.summary.readback_ms) = (receipt, Some(ms(took)));
        self.judge(verdict, next);
    }

    pub fn judge(&mut self, verdict: GuardVerdict, next: &'static str) {
        (self.summary.verdict, self.summary.what_to_do) = (Some(verdict.as_str()), Some(next));
        self.event(json!({"event": "read_back", "verdict": verdict.as_str()}));
    }

    pub fn is_verified(&self) -> bool {
        self.summary.verdict == Some(GuardVerdict::Verified.as_str())
    }

    fn request(
        &mut self,
        Sorted { kind, request, resource_type, .. }: &Sorted,
        decision: &str,
        code: Option<&str>,
    ) {
        let mut event = json!({
            "event": "request",
            "method": request.method,
            "resource_type": resource_type,
            "origin": request.origin,
            "path_sha256": format!("{:.16}", canon::sha256(format!("/{}", request.path.join("/")))),
            "kind": name_of(*kind),
            "decision": decision,
        });
        if let Some(code) = code {
            event["code"] = code.into();
        }
        self.event(event);
    }

    /// A log that cannot be written must not end the guarding.
    fn event(&mut self, mut event: Value) {
        event["t"] = (ms(self.began.elapsed()).round() / 1000.0).into();
        let mut options = std::fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.create(true).append(true).open(self.out.join("guard_events.jsonl"));
        let _ = file.and_then(|mut file| file.write_all(format!("{event}\n").as_bytes()));
    }

    /// Leaves the folder as empty as it was, for the next try.
    pub fn discard(&self) {
        let _ = std::fs::remove_dir_all(self.out.join("guard"));
        let _ = std::fs::remove_file(self.out.join("guard_events.jsonl"));
    }

    pub fn finish(mut self, ended: &'static str, took: Duration, handoff: Option<Value>) -> GuardRun {
        (self.summary.ended, self.summary.seconds) = (ended, ms(took).round() / 1000.0);
        let bytes = files::pretty(&self.summary).unwrap_or_default();
        if let Err(why) = files::replace(&self.out.join("summary.json"), &bytes) {
            self.summary.notes.push(format!("summary.json could not be written: {why}"));
        }
        let ending = match self.summary.verdict {
            Some(_) if self.is_verified() => Ending::Verified,
            Some(_) => Ending::Unverified,
            None if self.summary.blocked.is_empty() => Ending::NoSave,
            None => Ending::Blocked,
        };
        GuardRun { ending, summary: self.summary, out: self.out, handoff }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The store shows the save, and nothing else that it should not.
    Verified,
    /// A save was blocked, and none was sent.
    Blocked,
    /// A save was sent, and a person must check the record.
    Unverified,
    NoSave,
}

/// What one guarded task came to.
#[derive(Clone, Debug)]
#[must_use = "a save that is not verified needs a person"]
pub struct GuardRun {
    ending: Ending,
    summary: Summary,
    out: PathBuf,
    handoff: Option<Value>,
}

impl GuardRun {
    pub fn ending(&self) -> Ending {
        self.ending
    }

    /// `run`, which is the content of `summary.json`, `out`, and `handoff` if a draft was due.
    pub fn to_json(&self) -> String {
        let mut whole =
            json!({"run": serde_json::to_value(&self.summary).ok(), "out": self.out.to_string_lossy()});
        self.handoff.iter().for_each(|handoff| whole["handoff"] = handoff.clone());
        format!("{whole:#}")
    }

    /// The same in a few lines, for a person.
    pub fn summary(&self) -> String {
        let run = &self.summary;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut lines = vec![format!("verdict: {}", run.verdict.unwrap_or("no save went through"))];
        lines.extend(run.what_to_do.map(|next| format!("  {next}")));
        let lists = [
            ("blocked a save", &run.blocked, "message"),
            ("blocked outside the task's scope", &run.scope_blocked, "origin"),
            ("would have blocked (observe-only)", &run.would_block, "message"),
        ];
        for (what, list, more) in lists {
            lines.extend(
                list.iter().map(|item| format!("  {what}: {} ({})", text(&item["code"]), text(&item[more]))),
            );
        }
        lines.dedup();
        if run.unexplained_changes > 0 {
            lines.push("  the store changed in a way that no guarded save explains".to_owned());
        }
        lines.extend(run.notes.iter().map(|note| format!("  note: {note}")));
        lines.push(format!("  approval: {}", text(&json!(run.approval))));
        lines.extend(run.receipt_path.iter().map(|path| format!("  receipt: {}", path.display())));
        lines.push(format!("  run folder: {}", self.out.display()));
        if let Some(handoff) = &self.handoff {
            lines.push(format!("run 2: {}: {}", text(&handoff["status"]), text(&handoff["detail"])));
            lines.extend(
                handoff["next_steps"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|step| format!("  next: {}", text(step))),
            );
        }
        lines.join("\n")
    }
}
