//! Recording a demonstration.

pub(crate) mod script;
mod window;

pub use window::WindowRecorder;

use crate::error::{Result, invalid, unavailable};
use crate::watcher::Watcher;
use crate::{clock, files};
use oaf_engine::teach::Notebook;
use oaf_model::recording::{Meta, RECORDING_FORMAT, Recording, StoreLog};
use oaf_model::verify;
use oaf_store::vault::Key;
use oaf_web::{BrowserOptions, Happening, Relay};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(40);
/// How long to wait, once told to stop, for a save that is still under way.
const LAST_WRITE: Duration = Duration::from_secs(4);

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecordOptions {
    pub url: String,
    /// The folder to make.
    pub out: PathBuf,
    /// Each a field's name or id, or `NAME=VALUE` for a value that is only clicked on.
    pub params: Vec<String>,
    /// Fields whose values never reach disk. Password fields are always such.
    pub secrets: Vec<String>,
    /// The app's store: `sqlite:PATH`, a URL, or the path of a verify.yaml.
    pub verify: Option<String>,
    pub headless: bool,
    /// The file of a saved session to begin with.
    pub session: Option<PathBuf>,
    pub browser_cdp_endpoint: Option<String>,
    pub browser_page_url: Option<String>,
    /// For a [`WindowRecorder`], which takes an empty `url`.
    pub window: crate::WindowOptions,
    /// Seal the recording if `OPENADAPT_RECORDING_KEY` or `OPENADAPT_BUNDLE_KEY` is set.
    pub encrypt: bool,
}

impl RecordOptions {
    fn key(&self) -> Option<Key> {
        if self.encrypt { Key::for_recordings() } else { Key::given() }
    }

    pub fn new(url: impl Into<String>, out: impl Into<PathBuf>) -> Self {
        Self { url: url.into(), out: out.into(), ..Self::default() }
    }
}

/// A browser that is being listened to.
pub struct Recorder {
    pub(crate) browser: oaf_web::Recorder,
    pub(crate) notebook: Notebook,
    pub(crate) watcher: Watcher,
    store: Option<StoreLog>,
    out: PathBuf,
    key: Option<Key>,
    began: Instant,
    open: bool,
    script: Option<script::Script>,
}

/// A finished recording.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recorded {
    pub path: PathBuf,
    /// How many inputs it holds.
    pub inputs: usize,
    pub warnings: Vec<String>,
}

impl Recorder {
    /// Returns once the app is open and every input will be heard.
    pub fn start(options: &RecordOptions) -> Result<Self> {
        Self::start_on(options, None)
    }

    pub(crate) fn start_on(options: &RecordOptions, relay: Option<Relay>) -> Result<Self> {
        let began = Instant::now();
        oaf_store::recording::check_target(&options.out).map_err(invalid)?;
        let store = options.verify.as_deref().map(store_log).transpose()?;
        let mut notebook = Notebook::new(options.params.clone(), options.secrets.clone());
        let watcher = Watcher::start(store.as_ref().map(|store| &store.source), &mut notebook)?;
        let mut browser = BrowserOptions {
            headed: !options.headless,
            cdp_endpoint: options.browser_cdp_endpoint.clone(),
            page_url: options.browser_page_url.clone(),
            relay,
            ..BrowserOptions::default()
        };
        if let Some(file) = &options.session {
            browser.session =
                Some(crate::session::SavedSession::open(file, &options.url, &browser, false)?.jar);
        }
        let browser = oaf_web::Recorder::start(&browser, &options.url).map_err(unavailable)?;
        Ok(Self {
            browser,
            notebook,
            watcher,
            store,
            out: options.out.clone(),
            key: options.key(),
            began,
            open: true,
            script: None,
        })
    }

    /// Where a run will begin.
    pub fn url(&self) -> &str {
        self.browser.start_url()
    }

    /// A way to show the task by calls. Use it from another thread than [`Recorder::listen_until`].
    pub fn hand(&self) -> Hand {
        Hand(self.browser.hand())
    }

    /// Listens until `done` says so or the person closes the browser.
    pub fn listen_until(&mut self, mut done: impl FnMut() -> bool) {
        while self.open && !done() {
            self.listen();
        }
    }

    /// Waits for a save that is still under way, and writes the recording. Dropping the recorder instead discards it.
    pub fn finish(mut self) -> Result<Recorded> {
        let stopped = Instant::now();
        while stopped.elapsed() < LAST_WRITE {
            let heard = self.open && self.listen();
            if !heard && self.watcher.is_at_rest(&mut self.notebook) {
                break;
            }
            if !self.open {
                std::thread::sleep(TICK);
            }
        }
        self.write()
    }

    /// Whether anything happened.
    fn listen(&mut self) -> bool {
        let mut happening = self.browser.next(TICK);
        if let Some(script) = &mut self.script {
            happening = happening.map(|happening| script.heard(happening));
        }
        self.note(happening)
    }

    pub(crate) fn note(&mut self, happening: Option<Happening>) -> bool {
        let heard = happening.is_some();
        match happening {
            Some(Happening::Did { mut event, screen }) => {
                event.t = (self.began.elapsed().as_secs_f64() * 1000.0).round() / 1000.0;
                self.notebook.did(event, screen);
                self.watcher.stir();
            }
            Some(Happening::Retyped { text }) => self.notebook.retyped(text),
            Some(Happening::Dialog(dialog)) => self.notebook.dialog(dialog),
            Some(Happening::Request { id, request, hold }) => {
                self.watcher.request(id, request, hold, &mut self.notebook)
            }
            Some(Happening::Answered { id, status, hold }) => {
                self.watcher.answered(id, status, &mut self.notebook);
                drop(hold);
            }
            Some(Happening::Closed) => self.open = false,
            None => {}
        }
        self.watcher.tick(&mut self.notebook, !heard);
        heard
    }

    pub(crate) fn write(self) -> Result<Recorded> {
        let Self { browser, notebook, watcher, store, out, key, script, .. } = self;
        let meta =
            Meta { viewport: browser.viewport(), app_url: browser.start_url().to_owned(), ..Meta::default() };
        let warning = watcher.finish();
        browser.close();
        keep(notebook, meta, store, warning, out, key, |recording| {
            script.map_or(Ok(()), |script| script.annotate(recording))
        })
    }
}

/// Writes the recording, once `annotate` has added to it.
pub(crate) fn keep(
    notebook: Notebook,
    meta: Meta,
    store: Option<StoreLog>,
    warning: Option<String>,
    out: PathBuf,
    key: Option<Key>,
    annotate: impl FnOnce(&mut Recording) -> Result<()>,
) -> Result<Recorded> {
    let meta = Meta {
        recording_format: RECORDING_FORMAT,
        id: clock::random_hex::<16>()?,
        created_at: clock::now(),
        ..meta
    };
    let mut warnings: Vec<_> = warning.into_iter().collect();
    for name in notebook.unmatched() {
        let filled = notebook.filled_fields().join(", ");
        warnings.push(format!(
            "no field has the name or id {name:?}; the fields that were filled in are: {filled}"
        ));
    }
    // A misspelt --secret would put the secret on disk.
    if let Some(name) = notebook.unmatched_secret() {
        return Err(invalid(format!(
            "{}. Nothing was kept, since it might hold the secret {name}; record again",
            warnings.join("; ")
        )));
    }
    let mut recording = notebook.finish(meta, store);
    annotate(&mut recording)?;
    oaf_store::recording::write_with(&out, &recording, key.as_ref()).map_err(invalid)?;
    Ok(Recorded { path: out, inputs: recording.events.len(), warnings })
}

/// Shows a task with real input events. Each call waits for the one visible match of a CSS selector.
pub struct Hand(oaf_web::Hand);

impl Hand {
    pub fn click(&self, css: &str) -> Result<()> {
        self.0.click(css).map_err(unavailable)
    }

    /// Replaces the field's value.
    pub fn type_text(&self, css: &str, text: &str) -> Result<()> {
        self.0.type_text(css, text).map_err(unavailable)
    }

    /// Chooses the option with this label or value.
    pub fn choose(&self, css: &str, option: &str) -> Result<()> {
        self.0.choose(css, option).map_err(unavailable)
    }

    /// Presses a key, named as in `KeyboardEvent.key`.
    pub fn press(&self, key: &str) -> Result<()> {
        self.0.press(key).map_err(unavailable)
    }
}

pub(crate) fn store_log(verify: &str) -> Result<StoreLog> {
    let (source, effects) = match oaf_records::shorthand(verify) {
        Some(source) => (source.map_err(invalid)?, Vec::new()),
        None if Path::new(verify).is_dir()
            || !oaf_store::files::exists(verify.as_ref())
            || [".db", ".sqlite", ".sqlite3"].iter().any(|end| verify.ends_with(end)) =>
        {
            return Err(invalid(format!(
                "--verify takes sqlite:PATH, files:PATH, a URL or a verify.yaml, and {verify:?} is none of these"
            )));
        }
        None => {
            let config = files::read(Path::new(verify), |bytes| verify::verify_config(bytes, &files::env))?;
            let mut source = config.verifier_as_written;
            source.settle_s = config.settle_s.or(source.settle_s);
            (source, config.effects)
        }
    };
    Ok(StoreLog { source: oaf_records::with_absolute_paths(source), effects, ..StoreLog::default() })
}
