//! The warm browsers. Their number is how many runs go on at once; the rest wait their turn.

use crate::lock;
use openadapt_flow::WarmBrowser;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

const LOOK_FOR_CANCEL: Duration = Duration::from_millis(100);
/// A run that waits for a person keeps its filled form open. This many such browsers take no other run's turn.
const MOST_SET_ASIDE: usize = 12;

pub struct Browsers {
    at_once: usize,
    most_set_aside: usize,
    pool: Mutex<Pool>,
    changed: Condvar,
}

#[derive(Default)]
struct Pool {
    /// The one used last is on top, so that runs in a row need one browser.
    idle: Vec<WarmBrowser>,
    lent: usize,
    set_aside: usize,
}

/// Gives its browser back when dropped.
pub struct Loan<'a> {
    pub browser: WarmBrowser,
    from: &'a Browsers,
}

/// Until it is dropped, one lent browser does not count.
pub struct Aside<'a>(&'a Browsers);

impl Browsers {
    pub fn new(at_once: usize) -> Self {
        Self { at_once, most_set_aside: MOST_SET_ASIDE, pool: Mutex::default(), changed: Condvar::new() }
    }

    /// Runs in a browser that is not ours would share its session, and perhaps its tab.
    pub fn attached() -> Self {
        Self { most_set_aside: 0, ..Self::new(1) }
    }

    /// `None` if the run is cancelled first.
    pub fn borrow(&self, canceled: &dyn Fn() -> bool) -> Option<Loan<'_>> {
        let mut pool = lock(&self.pool);
        while !canceled() {
            if pool.lent < self.room(&pool) {
                pool.lent += 1;
                return Some(Loan { browser: pool.idle.pop().unwrap_or_default(), from: self });
            }
            pool = self.changed.wait_timeout(pool, LOOK_FOR_CANCEL).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    pub fn set_aside(&self) -> Aside<'_> {
        lock(&self.pool).set_aside += 1;
        self.changed.notify_one();
        Aside(self)
    }

    pub fn close(&self) {
        lock(&self.pool).idle.clear();
    }

    fn room(&self, pool: &Pool) -> usize {
        self.at_once + pool.set_aside.min(self.most_set_aside)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut pool = lock(&self.from.pool);
        pool.lent -= 1;
        if pool.idle.len() + pool.lent < self.from.room(&pool) {
            pool.idle.push(std::mem::take(&mut self.browser));
        }
        self.from.changed.notify_one();
    }
}

impl Drop for Aside<'_> {
    fn drop(&mut self) {
        lock(&self.0.pool).set_aside -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    fn at_once(browsers: &Browsers) -> Option<Loan<'_>> {
        let has_looked = Cell::new(false);
        browsers.borrow(&|| has_looked.replace(true))
    }

    #[test]
    fn runs_that_wait_for_a_person_make_room_up_to_a_limit() {
        for (browsers, most) in [(Browsers::new(1), 1 + MOST_SET_ASIDE), (Browsers::attached(), 1)] {
            let waiting: Vec<_> =
                std::iter::from_fn(|| at_once(&browsers).map(|loan| (browsers.set_aside(), loan))).collect();
            assert_eq!(waiting.len(), most);
            drop(waiting);
            assert_eq!(lock(&browsers.pool).idle.len(), 1);
        }
    }
}
