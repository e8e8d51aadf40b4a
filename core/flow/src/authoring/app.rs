//! The app that an agent leads: a page in a browser, or a desktop window.

use crate::error::{Result, invalid, unavailable};
use crate::record::{Recorded, Recorder, keep, store_log};
use crate::sources::lock;
use crate::watcher::Watcher;
use crate::{RecordOptions, desktop};
use oaf_engine::ports::{Gesture, Input, SurfaceError};
use oaf_engine::save::SavePermit;
use oaf_engine::teach::Notebook;
use oaf_model::ledger::Delivery;
use oaf_model::recording::{Meta, StoreLog};
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{Screen, Uid};
use oaf_web::{Happening, Relay};
use oaf_window::LedWindow;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

type Seen<T> = std::result::Result<T, String>;

/// An input is noted under the same lock that it is given under, so no change in the store is put before it.
pub(crate) struct Window {
    led: LedWindow,
    given: VecDeque<Happening>,
}

/// Gives inputs. A clone is the same app.
#[derive(Clone)]
pub(crate) enum Driver {
    Web(oaf_web::Driver),
    Window(Arc<Mutex<Window>>),
}

/// Hears them, and watches the store.
pub(crate) enum Ear {
    Web(Box<Recorder>),
    Window(Box<WindowEar>),
}

pub(crate) struct WindowEar {
    window: Arc<Mutex<Window>>,
    notebook: Notebook,
    watcher: Watcher,
    store: Option<StoreLog>,
    out: PathBuf,
    began: Instant,
    /// No run may use the desktop meanwhile.
    _turn: std::fs::File,
}

pub(crate) fn open(options: &RecordOptions, relay: Option<Relay>) -> Result<(Driver, Ear)> {
    if options.window.is_unset() {
        let recorder = Recorder::start_on(options, relay)?;
        return Ok((Driver::Web(recorder.browser.driver()), Ear::Web(Box::new(recorder))));
    }
    let spec = options.window.spec()?;
    oaf_store::recording::check_target(&options.out).map_err(invalid)?;
    let store = options.verify.as_deref().map(store_log).transpose()?;
    let mut notebook = Notebook::new(options.params.clone(), Vec::new());
    let watcher = Watcher::start(store.as_ref().map(|store| &store.source), &mut notebook)?;
    let turn = desktop::take_turn(&spec, &|| false).map_err(unavailable)?;
    let declared = options.params.iter().filter_map(|param| Some(param.split_once('=')?.1.to_owned()));
    let led = LedWindow::open(desktop::open_desk(&spec)?, spec, declared.collect()).map_err(unavailable)?;
    let window = Arc::new(Mutex::new(Window { led, given: VecDeque::new() }));
    let (driver, out, began) = (Driver::Window(Arc::clone(&window)), options.out.clone(), Instant::now());
    Ok((
        driver,
        Ear::Window(Box::new(WindowEar { window, notebook, watcher, store, out, began, _turn: turn })),
    ))
}

impl Driver {
    pub fn observe(&self) -> Seen<Screen> {
        match self {
            Self::Web(page) => page.observe().map_err(|why| why.0),
            Self::Window(window) => {
                let mut screen = lock(window).led.observe().map_err(|why| why.to_string())?;
                // A native list has no link in its rows: the cell itself is what to click.
                screen.nodes.iter_mut().for_each(|node| node.pressable |= node.role == "cell");
                Ok(screen)
            }
        }
    }

    /// The element at the point, or else in focus.
    pub fn find(&self, point: Option<[i64; 2]>) -> Seen<Option<Uid>> {
        let first = |found: Screen| found.nodes.first().map(|node| node.uid);
        match (self, point) {
            (Self::Web(page), Some(point)) => {
                page.find(&serde_json::json!(point)).map(first).map_err(|why| why.0)
            }
            (Self::Web(page), None) => page.focused().map_err(|why| why.0),
            (Self::Window(window), Some(point)) => lock(window).led.at(point).map_err(|why| why.to_string()),
            (Self::Window(window), None) => lock(window).led.focused().map_err(|why| why.to_string()),
        }
    }

    pub fn share_of_view(&self, uids: &[Uid]) -> Seen<Vec<[f64; 4]>> {
        match self {
            Self::Web(page) => page.share_of_view(uids).map_err(|why| why.0),
            Self::Window(window) => Ok(uids.iter().map(|uid| lock(window).led.share_of_view(*uid)).collect()),
        }
    }

    pub fn expect(&self, value: &str) -> Seen<()> {
        let Self::Window(window) = self else { return Ok(()) };
        lock(window).led.expect(value).map_err(|why| why.to_string())
    }

    pub fn screenshot(&self) -> Option<Vec<u8>> {
        match self {
            Self::Web(page) => page.screenshot(),
            Self::Window(window) => lock(window).led.screenshot(),
        }
    }

    pub fn let_go(&self) {
        if let Self::Web(page) = self {
            page.let_go();
        }
    }

    pub fn act(&self, input: &Input) -> std::result::Result<(), SurfaceError> {
        let mut window = match self {
            Self::Web(page) => return page.act(input),
            Self::Window(window) => lock(window),
        };
        if matches!(input.gesture, Gesture::ScrollTo(_)) {
            return window.led.scroll(input);
        }
        let (event, screen) = window.led.act(input)?;
        window.given.push_back(Happening::Did { event, screen });
        Ok(())
    }
}

impl Window {
    /// `permit` is asked only for an input that a program could repeat.
    pub fn save(
        &mut self,
        input: &Input,
        permit: impl FnOnce() -> std::result::Result<SavePermit, Stop>,
    ) -> Delivery {
        let heard = self.led.heard(input).map_err(|why| Stop::new(StopKind::Screen, why.to_string()));
        let ((event, screen), permit) = match heard.and_then(|heard| Ok((heard, permit()?))) {
            Ok(both) => both,
            Err(stop) => return Delivery::NotSent { stop },
        };
        let delivery = self.led.save(permit, input);
        if !matches!(delivery, Delivery::NotSent { .. }) {
            self.given.push_back(Happening::Did { event, screen });
        }
        delivery
    }

    pub fn withdraw(&mut self) {
        self.led.withdraw();
    }
}

impl Ear {
    pub fn parts(&mut self) -> (&mut Watcher, &mut Notebook) {
        match self {
            Self::Web(web) => (&mut web.watcher, &mut web.notebook),
            Self::Window(own) => (&mut own.watcher, &mut own.notebook),
        }
    }

    pub fn is_at_rest(&mut self) -> bool {
        let (watcher, notebook) = self.parts();
        watcher.is_at_rest(notebook)
    }

    pub fn next(&mut self, limit: Duration) -> Option<Happening> {
        match self {
            Self::Web(web) => web.browser.next(limit),
            Self::Window(own) => lock(&own.window).given.pop_front(),
        }
    }

    /// Whether anything happened.
    pub fn note(&mut self, happening: Option<Happening>) -> bool {
        let own = match self {
            Self::Web(web) => return web.note(happening),
            Self::Window(own) => &mut **own,
        };
        if let Some(Happening::Did { mut event, screen }) = happening {
            event.t = own.began.elapsed().as_millis() as f64 / 1000.0;
            own.notebook.did(event, screen);
            own.watcher.stir();
            return true;
        }
        let window = lock(&own.window);
        if window.given.is_empty() {
            own.watcher.tick(&mut own.notebook, true);
        }
        !window.given.is_empty()
    }

    pub fn write(self) -> Result<Recorded> {
        let WindowEar { window, notebook, watcher, store, out, .. } = match self {
            Self::Web(web) => return web.write(),
            Self::Window(own) => *own,
        };
        let (spec, viewport) = lock(&window).led.finish();
        let meta = Meta { viewport, window: Some(spec), ..Meta::default() };
        keep(notebook, meta, store, watcher.finish(), out, None, |_| Ok(()))
    }
}
