//! The warm browsers. Their number is how many runs go on at once; the rest wait their turn.

use crate::lock;
use openadapt_flow::WarmBrowser;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

const LOOK_FOR_CANCEL: Duration = Duration::from_millis(100);

pub struct Browsers {
    /// The one used last is on top, so that runs in a row need one browser.
    idle: Mutex<Vec<WarmBrowser>>,
    returned: Condvar,
}

/// Gives its browser back when dropped.
pub struct Loan<'a> {
    pub browser: WarmBrowser,
    from: &'a Browsers,
}

impl Browsers {
    pub fn new(count: usize) -> Self {
        Self { idle: Mutex::new((0..count).map(|_| WarmBrowser::new()).collect()), returned: Condvar::new() }
    }

    /// `None` if the run is cancelled first.
    pub fn borrow(&self, canceled: &dyn Fn() -> bool) -> Option<Loan<'_>> {
        let mut idle = lock(&self.idle);
        while !canceled() {
            if let Some(browser) = idle.pop() {
                return Some(Loan { browser, from: self });
            }
            idle =
                self.returned.wait_timeout(idle, LOOK_FOR_CANCEL).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    pub fn close(&self) {
        lock(&self.idle).clear();
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        lock(&self.from.idle).push(std::mem::take(&mut self.browser));
        self.from.returned.notify_one();
    }
}
