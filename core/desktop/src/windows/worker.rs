//! A thread for the calls that wait on another app. It has its own COM apartment, whatever the host's is.

use super::controls::Controls;
use super::session::PhysicalPixels;
use crate::{DeskError, Result, native};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use windows::Win32::System::Com::{COINIT_MULTITHREADED, CoInitializeEx, CoUninitialize};

const LIMIT: Duration = native::READ_LIMIT.saturating_add(Duration::from_secs(5));

type Job = Box<dyn FnOnce(&mut Controls) + Send>;

#[derive(Default)]
pub struct Worker(Option<Sender<Job>>);

impl Worker {
    /// A thread that does not answer is left behind, and ends when the app lets it go.
    pub fn call<T: Send + 'static>(
        &mut self,
        job: impl FnOnce(&mut Controls) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let jobs = self.0.take().map_or_else(start, Ok)?;
        let (answer, answered) = mpsc::channel();
        let _ = jobs.send(Box::new(move |controls| drop(answer.send(job(controls)))));
        let silent = |_| DeskError::Broken(format!("the app did not answer within {} s", LIMIT.as_secs()));
        let result = answered.recv_timeout(LIMIT).map_err(silent)?;
        self.0 = Some(jobs);
        result
    }
}

fn start() -> Result<Sender<Job>> {
    let (jobs, queue) = mpsc::channel::<Job>();
    let work = move || {
        let _pixels = PhysicalPixels::enter();
        // SAFETY: the thread is new.
        let entered = unsafe { CoInitializeEx(None, COINIT_MULTITHREADED) };
        let mut controls = Controls::new();
        queue.into_iter().for_each(|job| job(&mut controls));
        drop(controls);
        if entered.is_ok() {
            // SAFETY: every COM object of this thread has been released.
            unsafe { CoUninitialize() };
        }
    };
    let started = std::thread::Builder::new().name("oaf-desktop".into()).stack_size(8 << 20).spawn(work);
    started.map(|_| jobs).map_err(|why| native::broken("no thread could be started", why))
}
