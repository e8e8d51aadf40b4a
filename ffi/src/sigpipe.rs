//! Keeps SIGPIPE from ending the host when a browser or a server goes away.
//!
//! Rust programs ignore that signal and our dependencies count on it, but C programs die of it. The
//! disposition is the host's, so the signal is blocked for the length of a call instead. Threads that
//! start meanwhile inherit the block. On Apple's systems each socket and pipe has a flag for this.

#[cfg(target_os = "linux")]
pub(crate) use linux::{held, released};

#[cfg(not(target_os = "linux"))]
pub(crate) use {plain as held, plain as released};

#[cfg(not(target_os = "linux"))]
pub(crate) fn plain<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::cell::Cell;
    use std::ptr::null_mut;

    thread_local! {
        /// Whether the block on this thread is ours. One that the host set is left alone.
        static IS_OURS: Cell<bool> = const { Cell::new(false) };
    }

    /// Runs our own work, which must not unwind.
    pub(crate) fn held<T>(work: impl FnOnce() -> T) -> T {
        let blocked = block();
        let result = work();
        if blocked {
            unblock();
        }
        result
    }

    /// Runs the host's code, which gets its own mask back, and so do the programs that it starts.
    pub(crate) fn released<T>(work: impl FnOnce() -> T) -> T {
        if !IS_OURS.get() {
            return work();
        }
        unblock();
        let result = work();
        block();
        result
    }

    fn only_sigpipe() -> libc::sigset_t {
        // SAFETY: a signal set is plain data, and is initialised before it is used.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGPIPE);
            set
        }
    }

    /// Whether this call is what blocked it.
    fn block() -> bool {
        let mut before = only_sigpipe();
        // SAFETY: both sets are valid.
        let is_new = unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &only_sigpipe(), &mut before);
            libc::sigismember(&before, libc::SIGPIPE) == 0
        };
        IS_OURS.set(IS_OURS.get() || is_new);
        is_new
    }

    fn unblock() {
        let set = only_sigpipe();
        // SAFETY: the set is valid, and a zeroed time is no time.
        unsafe {
            // Takes the signal that our writes may have left waiting.
            libc::sigtimedwait(&set, null_mut(), &std::mem::zeroed());
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, null_mut());
        }
        IS_OURS.set(false);
    }
}
