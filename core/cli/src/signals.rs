//! Ctrl-C and SIGTERM ask a verb to wind up, so that a save which has left is still read back.
//! A second one ends the process at once, which the ledger survives.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{SigId, flag, low_level};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

/// A handler cannot be taken off again, so between verbs SIGTERM is given its usual effect by hand.
static BETWEEN_VERBS: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let between = Arc::new(AtomicBool::new(false));
    let _ = flag::register_conditional_default(SIGTERM, Arc::clone(&between));
    between
});

pub struct Signals {
    raised: Arc<AtomicBool>,
    handlers: Vec<SigId>,
}

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        BETWEEN_VERBS.store(false, Ordering::SeqCst);
        let mut signals = Self { raised: Arc::default(), handlers: Vec::new() };
        for signal in [SIGINT, SIGTERM] {
            signals.handlers.push(flag::register_conditional_default(signal, Arc::clone(&signals.raised))?);
            signals.handlers.push(flag::register(signal, Arc::clone(&signals.raised))?);
        }
        Ok(signals)
    }

    pub fn raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.handlers.drain(..).for_each(|handler| _ = low_level::unregister(handler));
        BETWEEN_VERBS.store(true, Ordering::SeqCst);
    }
}
