//! Recording a demonstration in a desktop window.

use super::{LAST_WRITE, RecordOptions, Recorded, TICK, keep, store_log};
use crate::error::{Result, invalid, unavailable};
use crate::watcher::Watcher;
use oaf_engine::teach::Notebook;
use oaf_model::recording::{Meta, StoreLog};
use std::time::{Duration, Instant};

/// Time for the window to show that its save is over.
const AT_REST: Duration = Duration::from_millis(600);

/// A window that is being listened to.
pub struct WindowRecorder {
    window: oaf_window::WindowRecorder,
    notebook: Notebook,
    watcher: Watcher,
    store: Option<StoreLog>,
    options: RecordOptions,
    /// When each change in the store had been seen.
    changed_at: Vec<f64>,
    failure: Option<oaf_desktop::DeskError>,
}

impl WindowRecorder {
    /// Binds the one window that [`RecordOptions::window`] names, and returns once every input will be heard.
    pub fn start(options: &RecordOptions) -> Result<Self> {
        let spec = options.window.spec()?;
        if !options.url.is_empty() || options.session.is_some() || options.browser_cdp_endpoint.is_some() {
            return Err(invalid(
                "a desktop app has no address, session or browser; name its window with --window",
            ));
        }
        oaf_store::recording::check_target(&options.out).map_err(invalid)?;
        let store = options.verify.as_deref().map(store_log).transpose()?;
        let mut notebook = Notebook::new(options.params.clone(), options.secrets.clone());
        let watcher = Watcher::start(store.as_ref().map(|store| &store.source), &mut notebook)?;
        let window = oaf_window::WindowRecorder::start(crate::desktop::open_desk(&spec)?, &spec)
            .map_err(unavailable)?;
        Ok(Self {
            window,
            notebook,
            watcher,
            store,
            options: options.clone(),
            changed_at: Vec::new(),
            failure: None,
        })
    }

    pub fn title(&self) -> &str {
        self.window.title()
    }

    /// Listens until `done` says so or the person closes the window.
    pub fn listen_until(&mut self, mut done: impl FnMut() -> bool) {
        while self.window.is_open() && self.failure.is_none() && !done() {
            self.listen();
        }
    }

    fn listen(&mut self) {
        match self.window.listen(TICK) {
            Ok(true) => self.watcher.stir(),
            Ok(false) => {}
            Err(why) => self.failure = Some(why),
        }
        self.watcher.tick(&mut self.notebook, true);
        self.note_changes();
    }

    fn note_changes(&mut self) {
        self.changed_at.resize(self.notebook.changes_seen(), self.window.seconds());
    }

    /// Waits for a save that is still under way, and writes the recording. Dropping the recorder instead discards it.
    pub fn finish(mut self) -> Result<Recorded> {
        let stopped = Instant::now();
        while self.failure.is_none() && stopped.elapsed() < LAST_WRITE {
            let is_over = stopped.elapsed() > AT_REST && self.watcher.is_at_rest(&mut self.notebook);
            self.listen();
            if is_over {
                break;
            }
        }
        let Self { window, mut notebook, watcher, store, options, changed_at, failure } = self;
        failure.map_or(Ok(()), |why| Err(unavailable(format!("the recording broke off: {why}"))))?;
        let values: Vec<_> = notebook.params().into_values().collect();
        let shown = window.finish(&values).map_err(unavailable)?;
        shown.events.into_iter().for_each(|(event, screen)| notebook.did(event, screen));
        notebook.place_changes_at(&changed_at);
        let meta = Meta { viewport: shown.size, window: Some(shown.window), ..Meta::default() };
        let key = options.key();
        keep(notebook, meta, store, watcher.finish(), options.out, key, |_| Ok(()))
    }
}
