//! Lets the agent show a repair on the page where its run stopped, if a person has let it see that page.

use crate::catalog::Entry;
use crate::service::{Failure, Service};
use crate::tools::{Arguments, text, tool};
use crate::{Log, engine, lock, schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use oaf_model::canon;
use oaf_model::report::Report;
use oaf_store::files;
use openadapt_flow::mend::{Click, HeldPage, Preview, RedactedScreen};
use openadapt_flow::redact::Scrub;
use openadapt_flow::repair::{DEFAULT_STORE, RepairStore};
use openadapt_flow::{Hooks, Run, RunOptions};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const SCHEMA: &str = "openadapt.agent-repair-access/v1";
/// Each is a browser.
const MOST_HELD: usize = 4;
const GONE: Failure =
    "that repair_token is unknown or used, or its page has closed; a person must handle this stop";

const UNSHOWN: Failure = "this page cannot be shown";
const UNAPPROVED: Failure = "a person must first see this screen, with `openadapt-flow repair approve-screen` and \
    its token_id; you cannot do that for them";

/// What a person lets the agent see.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
enum Access {
    ScrubbedOnly,
    AskEachTime,
    AllowUnscrubbed,
}

pub struct Repairing {
    /// The file in which a person says whose screens may be shared. It is read anew for each call.
    pub access: PathBuf,
    /// By default `.repair` in the runs folder.
    pub dir: Option<PathBuf>,
    pub hold: Duration,
}

impl Repairing {
    pub(crate) fn check(&self, log: Log) -> Result<(), String> {
        let access = self.read()?;
        let own = access["workflows"].as_object().into_iter().flat_map(|all| all.values());
        if !own.chain([&access["org"]]).any(|setting| granted(setting).is_some()) {
            log("warning: no screen will be shared, since no setting has both screens and enabled_by");
        }
        Ok(())
    }

    fn read(&self) -> Result<Value, String> {
        let access = openadapt_flow::read_document(&self.access).map_err(|why| why.to_string())?;
        let other = || format!("{} must have the schema {SCHEMA}", self.access.display());
        Some(access).filter(|access| access["schema"] == SCHEMA).ok_or_else(other)
    }

    fn grants(&self, workflow: &str) -> Option<Access> {
        let access = self.read().ok()?;
        granted(access["workflows"].get(workflow).unwrap_or(&access["org"]))
    }
}

fn granted(setting: &Value) -> Option<Access> {
    setting["enabled_by"].as_str().filter(|name| !name.trim().is_empty())?;
    match serde_json::from_value(setting["screens"].clone()).ok()? {
        Access::AllowUnscrubbed if Scrub::from_env() == Scrub::On => Some(Access::ScrubbedOnly),
        access => Some(access),
    }
}

/// The pages that are open for a repair, oldest first. A token is never written to disk.
#[derive(Default)]
pub struct Held(Arc<Mutex<Vec<Arc<Stopped>>>>);

struct Stopped {
    token: String,
    run_id: String,
    workflow: String,
    step_id: String,
    /// As it was when the run stopped.
    access: Access,
    page: Mutex<HeldPage>,
    preview: Preview,
    /// The screen that a person is asked about.
    asked: Mutex<Option<RedactedScreen>>,
}

impl Stopped {
    /// Puts the screen where a person can see it, and gives it once they have said yes.
    fn approved(&self, page: &mut HeldPage) -> Result<RedactedScreen, Failure> {
        let mut asked = lock(&self.asked);
        if asked.is_none() {
            *asked = page.redacted().ok().filter(|screen| self.preview.show(screen).is_ok());
        }
        let screen = asked.clone().ok_or(UNSHOWN)?;
        Some(screen).filter(|screen| self.preview.is_approved(screen)).ok_or(UNAPPROVED)
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        self.preview.remove();
    }
}

fn token_id(token: &str) -> String {
    format!("{:.12}", canon::sha256(token))
}

impl Held {
    fn keep(&self, stopped: Stopped, limit: Duration) {
        let (all, token) = (Arc::downgrade(&self.0), stopped.token.clone());
        let mut held = lock(&self.0);
        let excess = (held.len() + 1).saturating_sub(MOST_HELD);
        held.drain(..excess);
        let timer = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(limit);
            all.upgrade().into_iter().for_each(|all| Held(all).release(&token));
        });
        held.extend(timer.ok().map(|_| Arc::new(stopped)));
    }

    fn release(&self, token: &str) {
        lock(&self.0).retain(|stopped| stopped.token != token);
    }

    pub fn close(&self) {
        lock(&self.0).clear();
    }

    /// Adds the offer of a repair to a run's result, while its page is open.
    pub fn offer(&self, mut result: Value) -> Value {
        let held = lock(&self.0);
        let own = held.iter().find(|stopped| result["run_id"] == stopped.run_id.as_str());
        if let Some(stopped) = own.filter(|_| result["outcome"] == "needs_review") {
            let is_approved = |screen: &RedactedScreen| stopped.preview.is_approved(screen);
            let waits = stopped.access == Access::AskEachTime
                && !lock(&stopped.asked).as_ref().is_some_and(is_approved);
            let first = if waits {
                "Ask a person to run `openadapt-flow repair approve-screen` with the token_id. "
            } else {
                ""
            };
            result["needs_repair"] = json!({
                "halt_reason": result["reason"],
                "step_id": stopped.step_id,
                "repair_token": stopped.token,
                "token_id": token_id(&stopped.token),
                "screen_access": stopped.access,
                "teach_repair_available": !waits,
                "human_approval_required": waits,
                "next_action": format!("{first}Look with get_repair_screen, then show the control with teach_repair. \
                    This run stays stopped, and no run uses the repair until a person has approved it."),
            });
        }
        result
    }
}

impl Service {
    fn repairing(&self) -> Option<(&Repairing, PathBuf)> {
        let repairing = self.production().filter(|it| it.allow_run)?.repairing.as_ref()?;
        let dir = repairing.dir.clone().unwrap_or_else(|| self.runs_dir.join(".repair"));
        Some((repairing, dir.join(DEFAULT_STORE)))
    }

    /// As [`engine::execute`], and keeps the page of a stop that the agent may repair.
    pub(crate) fn execute_and_hold(
        &self,
        mut options: RunOptions,
        entry: &Entry,
        run_id: &str,
        hooks: Hooks<'_>,
    ) -> openadapt_flow::Result<Report> {
        let Some((repairing, store)) = self.repairing() else { return engine::execute(&options, hooks) };
        if let Ok(Some(repair)) = RepairStore::new(&store).in_use(&options.bundle) {
            options.pin_digest = Some(repair.proposed_content_digest);
        }
        options.repair_store = Some(store.clone());
        let Some(access) = repairing.grants(&entry.card.name).filter(|_| !repairing.hold.is_zero()) else {
            return engine::execute(&options, hooks);
        };
        let (result, page) = Run::prepare(&options)?.execute_and_hold(hooks)?;
        if let Some(page) = page
            && let (Ok(step_id), Ok(token)) =
                (page.lost_step().map(str::to_owned), files::random::<24>().map(hex::encode))
            && let Ok(preview) = Preview::new(files::parent(&store), &token_id(&token))
        {
            let (run_id, workflow) = (run_id.to_owned(), entry.card.name.clone());
            let (page, asked) = (Mutex::new(page), Mutex::default());
            let stopped = Stopped { token, run_id, workflow, step_id, access, page, preview, asked };
            if access == Access::AskEachTime {
                let _ = stopped.approved(&mut lock(&stopped.page));
            }
            self.held.keep(stopped, repairing.hold);
        }
        Ok(serde_json::from_str(&result.report_json()).unwrap_or_default())
    }
}

pub fn list(service: &Service) -> Vec<Value> {
    if service.repairing().is_none() {
        return Vec::new();
    }
    let token =
        json!({"type": "string", "minLength": 16, "maxLength": 128, "description": "From needs_repair."});
    let side = json!({"type": "integer", "minimum": 0});
    let click = json!({"action": {"type": "string", "enum": ["click"]}, "x": side, "y": side, "ref": {"type": "string"}});
    let about = "Click the control that has taken the lost one's place, or that leads to it: by x and y in the picture, \
        or by its ref in the text. Nothing can be saved from this page. The repair is a proposal for a person.";
    let arguments =
        json!({"repair_token": token, "demonstration": schema::closed_object(click, &["action"])});
    let mut teach = tool("teach_repair", about, arguments, &["repair_token", "demonstration"]);
    teach["annotations"] = json!({"readOnlyHint": false, "destructiveHint": false, "idempotentHint": false, "openWorldHint": true});
    let about = "Get the page on which a run stopped, as a PNG and as text. If scrubbed is true, personal data is hidden in both.";
    vec![tool("get_repair_screen", about, json!({"repair_token": token}), &["repair_token"]), teach]
}

pub fn call(service: &Service, name: &str, arguments: &Arguments) -> Result<Value, Failure> {
    let ((repairing, store), token) = (service.repairing().ok_or(GONE)?, text(arguments, "repair_token"));
    let stopped = lock(&service.held.0).iter().find(|stopped| stopped.token == token).cloned().ok_or(GONE)?;
    let Some(access) = repairing.grants(&stopped.workflow) else {
        service.held.release(token);
        return Err("screen access is off for this workflow; a person must handle this stop");
    };
    let mut page = lock(&stopped.page);
    let approved = (access == Access::AskEachTime).then(|| stopped.approved(&mut page)).transpose()?;
    if name == "get_repair_screen" {
        let shown = match access {
            Access::AllowUnscrubbed => page.picture().ok().zip(page.text().ok()),
            _ => approved.or_else(|| page.redacted().ok()).map(|screen| (screen.png, screen.text)),
        };
        let (png, text) = shown.ok_or(UNSHOWN)?;
        return Ok(json!({
            "token_id": token_id(token),
            "scrubbed": access != Access::AllowUnscrubbed,
            "screen_png_base64": BASE64_STANDARD.encode(png),
            "screen_text": text,
        }));
    }
    let shown = arguments.get("demonstration").filter(|shown| shown["action"] == "click");
    let click = shown.and_then(|shown| Click::from_json(shown).ok());
    let click =
        click.ok_or("demonstration needs the action click, and either x and y or a ref; nothing was done")?;
    let canceled = || service.is_closing();
    let proposed = page.click(&click).and_then(|is_mended| match is_mended {
        true => {
            page.propose(&RepairStore::new(store), service.agent_id(), Hooks::default().canceled(&canceled))
        }
        false => Ok(None),
    });
    let answer =
        |status: &str, what_happened: &str| json!({"status": status, "what_happened": what_happened});
    let answer = match proposed {
        Ok(None) => {
            // A yes was for the screen before this click.
            *lock(&stopped.asked) = None;
            if approved.is_some() {
                let _ = stopped.approved(&mut page);
            }
            return Ok(answer("needs_another_click", "A step still lacks its control. Look again."));
        }
        Ok(Some(candidate)) => {
            let mut answer =
                answer("pending_approval", "The repair passed its probe, and waits for a person.");
            answer["candidate_id"] = candidate.candidate_id.into();
            answer
        }
        Err(why) => service.options.protect(
            answer("refused", "That click gives no repair. A person must handle this stop."),
            json!({"detail": why.to_string()}),
        ),
    };
    service.held.release(token);
    Ok(answer)
}
