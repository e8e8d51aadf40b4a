//! Keeps a launched browser between runs. Each run gets a new private context in it.

use crate::BrowserOptions;
use crate::browser::{Connection, text};
use crate::cdp::{BROWSER, Failure, lock};
use crate::gate::Gate;
use chromiumoxide_cdp::cdp::browser_protocol::target;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

/// A browser grows with use, so it is replaced after this many runs.
const MOST_RUNS: u32 = 250;
const DISPOSE_LIMIT: Duration = Duration::from_secs(5);

/// A launched browser that no run is using, with a blank tab.
pub(crate) struct Spare {
    pub connection: Connection,
    pub gate: Arc<Gate>,
    pub runs: u32,
}

/// Where a [`crate::WebSurface`] leaves its browser. Clones share it, and the last one ends it.
#[derive(Clone, Default)]
pub struct Standby(Arc<Mutex<Slot>>);

#[derive(Default)]
struct Slot(Option<(BrowserOptions, JoinHandle<Option<Spare>>)>);

impl Drop for Slot {
    /// So that the browser and its profile are gone when the owner goes on.
    fn drop(&mut self) {
        self.0.take().map(|(_, preparing)| preparing.join());
    }
}

impl Standby {
    /// The spare browser, if it still answers and was launched as `wanted` says.
    pub(crate) fn take(&self, wanted: &BrowserOptions) -> Option<Spare> {
        let (launched, preparing) = lock(&self.0).0.take()?;
        let spare = preparing.join().ok()??;
        let fits = (launched.headed, launched.viewport, launched.save_sender)
            == (wanted.headed, wanted.viewport, wanted.save_sender);
        let has_a_tab = spare.connection.look(|tabs| tabs.active().is_some_and(|tab| !tab.crashed));
        (fits && has_a_tab && spare.connection.is_as_confined_as_asked() && spare.connection.pages().is_ok())
            .then_some(spare)
    }

    /// Destroys all that the run left in the browser, and keeps it. Failing that, the browser ends.
    pub(crate) fn keep(&self, options: &BrowserOptions, mut spare: Spare) {
        spare.runs += 1;
        if spare.runs >= MOST_RUNS || dispose_contexts(&spare.connection).is_err() {
            return;
        }
        // With no fence, every request is failed.
        *spare.gate.state() = Default::default();
        // The next tab's process starts while the caller has its result.
        let preparing =
            std::thread::Builder::new().spawn(move || spare.connection.new_tab().ok().map(|()| spare));
        *lock(&self.0) = Slot(preparing.ok().map(|preparing| (options.clone(), preparing)));
    }
}

/// A context takes its pages, workers, cookies and open requests with it.
fn dispose_contexts(browser: &Connection) -> Result<(), Failure> {
    let contexts = browser.call(BROWSER, target::GetBrowserContextsParams::default())?;
    for id in contexts["browserContextIds"].as_array().into_iter().flatten() {
        let dispose = target::DisposeBrowserContextParams::new(text(id));
        browser.call_unless(BROWSER, dispose, DISPOSE_LIMIT, |_| false)?;
    }
    browser.wait(DISPOSE_LIMIT, |tabs| tabs.list.is_empty().then_some(()))?;
    let mut stop_attaching = target::SetAutoAttachParams::new(false, false);
    stop_attaching.flatten = Some(true);
    browser.call(BROWSER, stop_attaching).map(drop)
}
