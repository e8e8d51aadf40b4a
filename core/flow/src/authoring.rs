//! An agent shows a task call by call, and a person helps where it asks. See `docs/authoring.md`.
//!
//! Answers are the JSON of the MCP tools. What they hold outside `protected` may leave this computer.

pub(crate) mod app;
mod draft;
mod listener;
mod page;
mod view;

use crate::{Error, RecordOptions, clock};
use draft::Compiled;
use listener::{Aim, Turn, Wanted};
use oaf_model::recording::Actor;
use oaf_web::Relay;
use page::Page;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use view::Nodes;

const LONGEST_TEXT: usize = 20_000;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The app, its record source and the browser. Its `out` gets a folder for each recording.
    pub record: RecordOptions,
    /// Where the key that signs an admission is kept.
    pub key_dir: Option<PathBuf>,
    /// Let values, paths and screen text into the answers.
    pub export_protected: bool,
    /// A tab of the host's browser, in place of one of ours. It serves one recording.
    pub relay: Option<Relay>,
}

/// Why a call did nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Refusal {
    pub code: &'static str,
    pub message: &'static str,
    /// It may quote the screen, so it stays on this computer.
    pub detail: Option<String>,
}

type Answer<T = Value> = Result<T, Refusal>;

fn refusal(code: &'static str, message: &'static str) -> Refusal {
    Refusal { code, message, detail: None }
}

impl Refusal {
    fn because(self, cause: impl ToString) -> Self {
        Self { detail: Some(cause.to_string()), ..self }
    }
}

/// What a click is for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Place<'a> {
    Node(&'a str),
    Point([i64; 2]),
}

enum Stage {
    Idle,
    Recording,
    Paused(Option<Wanted>),
    Stopped,
    Compiled(Box<Compiled>),
    Halted,
}

/// One recording's name, folder and first page.
#[derive(Default)]
struct Take {
    id: String,
    dir: PathBuf,
    /// Set when a person had left the first page before the recording began.
    moved_to: Option<String>,
}

pub struct Session {
    options: Options,
    /// The end of a recording closes it, and the next look opens another.
    page: Option<Page>,
    nodes: Nodes,
    stage: Stage,
    take: Take,
}

impl Session {
    /// Opens the app. Nothing is kept until [`Session::start_record`].
    pub fn open(options: &Options) -> crate::Result<Self> {
        let nodes = Nodes::new(clock::random_hex::<16>()?);
        let mut session =
            Self { options: options.clone(), page: None, nodes, stage: Stage::Idle, take: Take::default() };
        session.page = Some(session.open_page()?);
        Ok(session)
    }

    /// The host's tab for the next recording.
    pub fn lend(&mut self, relay: Relay) {
        self.options.relay = Some(relay);
    }

    pub fn has_a_page(&self) -> bool {
        self.page.is_some()
    }

    pub fn observe(&mut self) -> Answer {
        let page = self.page()?;
        let is_paused = matches!(self.stage, Stage::Paused(_));
        // A secret that is half typed is not yet known as one.
        let mut seen = self.nodes.observe(&page, self.options.export_protected && !is_paused)?;
        if let Some(backend) = &self.options.record.window.backend {
            seen["backend"] = json!(backend);
            seen["provider"] = json!(provider(backend));
            seen["window"]["process_name"] =
                json!(self.options.record.window.app.as_deref().unwrap_or("app"));
        }
        seen["recording"] = json!(is_paused || matches!(self.stage, Stage::Recording));
        Ok(seen)
    }

    pub fn start_record(&mut self) -> Answer {
        if matches!(self.stage, Stage::Recording | Stage::Paused(_)) {
            return Err(refusal("already_recording", "a recording is under way; end it with stop_record"));
        }
        let page = self.page()?;
        let url = page.screen()?.url;
        let (verify, params) = (self.options.record.verify.clone(), self.options.record.params.clone());
        let had_inputs =
            page.ask(move |listener| listener.start_afresh(verify.as_deref(), params))?.map_err(|why| {
                refusal("source_unreadable", "the record source cannot be read, so nothing is recorded")
                    .because(why)
            })?;
        self.take = Take { moved_to: Some(url).filter(|url| had_inputs && !url.is_empty()), ..page.take() };
        self.stage = Stage::Recording;
        Ok(json!({"status": "recording"}))
    }

    pub fn click(&mut self, place: Place) -> Answer {
        let page = self.recorded_page()?;
        let (screen, uid) = self.nodes.find(&page, Some(place))?;
        page.click(&screen, uid)?;
        Ok(match place {
            Place::Node(node_id) => json!({"status": "ok", "node_id": node_id}),
            Place::Point(_) => json!({"status": "ok"}),
        })
    }

    /// Makes a field hold `text`: the field `node_id`, or else the one in focus.
    pub fn type_text(&mut self, text: &str, param: Option<&str>, node_id: Option<&str>) -> Answer {
        if text.is_empty() || text.chars().count() > LONGEST_TEXT {
            return Err(refusal("invalid_text", "text must have 1 to 20000 characters"));
        }
        let wanted = param.map(|name| Wanted::new(name, false)).transpose()?;
        let page = self.recorded_page()?;
        page.driver.expect(text.trim_end_matches(['\r', '\n'])).map_err(page::unusable)?;
        let (screen, uid) = self.nodes.find(&page, node_id.map(Place::Node))?;
        let recorded = page.type_text(&screen, uid, text, wanted, &self.options.record.url)?;
        Ok(with_param(json!({"status": "ok", "recorded": recorded}), param))
    }

    /// Hands the browser to a person. A second call replaces what the first asked for.
    pub fn pause_for_input(&mut self, param: Option<&str>, secret: bool, node_id: Option<&str>) -> Answer {
        if !self.options.record.window.is_unset() {
            let why = "in a desktop window only the agent's inputs are recorded; a person can use `record`";
            return Err(refusal("pause_unsupported", why));
        }
        let wanted =
            param.or(secret.then_some("password")).map(|name| Wanted::new(name, secret)).transpose()?;
        let page = if matches!(self.stage, Stage::Paused(_)) { self.page() } else { self.recorded_page() }?;
        let aim = match node_id {
            Some(node_id) => {
                let (screen, uid) = self.nodes.find(&page, Some(Place::Node(node_id)))?;
                if wanted.is_some() && !page::is_a_field(&screen, uid) {
                    return Err(refusal(
                        "invalid_pause",
                        "that node is no field, so nobody can enter a value in it",
                    ));
                }
                Aim::Field((screen.document, uid))
            }
            None => page.likely_aim(secret)?,
        };
        page.begin(Turn::new(Actor::Person, aim, wanted.clone()))?;
        self.stage = Stage::Paused(wanted);
        let mut answer = with_param(json!({"status": "paused"}), param);
        if secret {
            answer["secret"] = json!(true);
        }
        Ok(answer)
    }

    /// Stays paused while the value that was asked for is missing.
    pub fn continue_input(&mut self) -> Answer {
        self.refuse_halted()?;
        let Stage::Paused(wanted) = &self.stage else {
            return Err(refusal("not_paused", "no pause is in progress"));
        };
        let (wanted, page) = (wanted.clone(), self.page()?);
        let turn = page.settle()?;
        let param = wanted.as_ref().map(|wanted| wanted.name.as_str());
        if let Some(wanted) = wanted.as_ref().filter(|_| !turn.is_filled) {
            let reason = if wanted.secret { "empty_secret_field" } else { "empty_field" };
            return Ok(with_param(json!({"recorded": false, "reason": reason}), param));
        }
        page.begin(Turn::default())?;
        self.stage = Stage::Recording;
        Ok(with_param(json!({"recorded": turn.inputs > 0}), param))
    }

    pub fn stop_record(&mut self) -> Answer {
        self.refuse_halted()?;
        if matches!(self.stage, Stage::Idle) {
            return Err(not_recording());
        }
        self.keep_recording()?;
        Ok(json!({"status": "stopped", "compiled": false}))
    }

    /// Ends the session for good. A recording is kept, and not compiled.
    pub fn halt(&mut self) -> Answer {
        let kept = self.keep_recording();
        self.stage = Stage::Halted;
        self.page.take().and_then(Page::end);
        kept.map(|()| json!({"status": "halted", "compiled": false}))
    }

    /// Ends the recording if need be, and writes a draft that runs only once it is admitted.
    /// Without `bundle` it goes beside the recording.
    pub fn compile(&mut self, bundle: Option<&Path>, name: &str) -> Answer {
        if matches!(self.stage, Stage::Paused(_)) {
            return Err(paused());
        }
        self.stop_record()?;
        if matches!(self.stage, Stage::Stopped) {
            self.stage = Stage::Compiled(Compiled::write(&self.take, bundle, name, &self.options)?.into());
        }
        Ok(self.compiled()?.answer(&self.options))
    }

    /// What a person must say yes to. It names the draft's digest.
    pub fn question(&self) -> Answer<String> {
        Ok(self.compiled()?.question(&self.options))
    }

    /// The answer of [`Session::admit`], if the draft is admitted already.
    pub fn admitted(&self) -> Option<Value> {
        self.compiled().ok()?.admitted(&self.options)
    }

    /// Call it only after a person's yes to `question`. `channel` says how that was given.
    pub fn admit(&self, question: &str, channel: &str) -> Answer {
        if question != self.question()? {
            return Err(refusal("draft_changed", "the yes was for another draft, so nothing was admitted"));
        }
        self.compiled()?.admit(&self.options, channel)
    }

    /// The folder of the latest recording.
    pub fn folder(&self) -> &Path {
        &self.take.dir
    }

    fn compiled(&self) -> Answer<&Compiled> {
        self.refuse_halted()?;
        match &self.stage {
            Stage::Compiled(compiled) => Ok(compiled),
            _ => Err(refusal("not_compiled", "there is no draft to admit; call compile first")),
        }
    }

    fn keep_recording(&mut self) -> Answer<()> {
        if !matches!(self.stage, Stage::Recording | Stage::Paused(_)) {
            return Ok(());
        }
        self.stage = Stage::Idle;
        let lost = || refusal("recording_lost", "the recording could not be written; record again");
        let listener = self.page.take().and_then(Page::end).ok_or_else(lost)?;
        listener.write().map_err(|why| lost().because(why))?;
        self.stage = Stage::Stopped;
        Ok(())
    }

    fn open_page(&self) -> Result<Page, Error> {
        let id = format!("wf_{}", clock::random_hex::<8>()?);
        Page::open(&self.options, id)
    }

    fn page(&mut self) -> Answer<Page> {
        self.refuse_halted()?;
        let page = self.page.take().map_or_else(|| self.open_page(), Ok).map_err(page::unusable)?;
        Ok(self.page.insert(page).clone())
    }

    fn recorded_page(&mut self) -> Answer<Page> {
        match self.stage {
            Stage::Recording | Stage::Halted => self.page(),
            Stage::Paused(_) => Err(paused()),
            _ => Err(not_recording()),
        }
    }

    fn refuse_halted(&self) -> Answer<()> {
        match self.stage {
            Stage::Halted => Err(refusal("halted", "this session was halted; start the server again")),
            _ => Ok(()),
        }
    }
}

/// The schema's name for what a window is read with.
fn provider(backend: &str) -> &'static str {
    match backend {
        "linux" => "linux_atspi",
        "windows" => "windows_uia",
        "macos" => "macos_ax",
        _ => "none",
    }
}

fn paused() -> Refusal {
    refusal("paused", "the session is paused for a person's input; call continue_input once they are done")
}

fn not_recording() -> Refusal {
    refusal("not_recording", "nothing is being recorded; call start_record first")
}

fn with_param(mut answer: Value, param: Option<&str>) -> Value {
    if let Some(param) = param {
        answer["param"] = json!(param);
    }
    answer
}
