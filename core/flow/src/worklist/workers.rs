//! The threads that run a list's rows. The caller's thread hands the rows out, and alone touches its hooks.

use super::results::ListResult;
use super::{Event, Worklist};
use crate::error::{Result, unavailable};
use crate::{Approver, Hooks, Progress, Proposal, Run, RunOptions, RunResult, WarmBrowser};
use oaf_engine::worklist::Queue;
use oaf_store::vault::Key;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(50);

enum Message {
    Ask(Box<Proposal>, Sender<Answer>),
    AwaitingAnswer(usize),
    Ended { worker: usize, at: usize, result: Box<Result<RunResult>> },
}

#[derive(Default)]
struct Answer {
    is_yes: bool,
    was_given: bool,
    why_not: Option<String>,
}

/// Returns why the list ended early, if it did.
pub(super) fn run(
    list: &Worklist,
    keep_going: bool,
    result: &mut ListResult,
    hooks: Hooks<'_>,
    tell: &mut dyn FnMut(Event<'_>),
) -> Option<String> {
    let (mut approver, canceled) = (hooks.approver, hooks.canceled);
    let (is_canceled, picture) = (AtomicBool::new(false), approver.as_ref().map(|it| it.wants_a_picture()));
    let canceled = || {
        is_canceled.fetch_or(canceled.is_some_and(|canceled| canceled()), Ordering::SeqCst);
        is_canceled.load(Ordering::SeqCst)
    };
    let mut queue = Queue::new(&list.list, &list.planned, keep_going);
    let (mut done, due) = (0, list.planned.iter().filter(|row| row.is_due).count());
    std::thread::scope(|scope| {
        let (outbox, inbox) = channel();
        let mut workers = Vec::new();
        for worker in 0..list.workers.min(due) {
            let ((jobs, taken), outbox, is_canceled) = (channel(), outbox.clone(), &is_canceled);
            let key = Key::given();
            let work = move || Key::scoped(key, || work(worker, &taken, &outbox, picture, is_canceled));
            match std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, work) {
                Ok(_) => workers.push(jobs),
                Err(why) => queue.end(format!("a worker could not start: {why}")),
            }
        }
        let mut idle: Vec<_> = (0..workers.len()).collect();
        loop {
            if canceled() {
                queue.end("it was cancelled".to_owned());
            }
            while let Some((worker, at)) = idle.last().and_then(|worker| Some((*worker, queue.take()?))) {
                idle.pop();
                let options = RunOptions {
                    params: list.list.entries[at].params.clone(),
                    request_id: Some(list.planned[at].request_id.clone()),
                    run_dir: Some(result.starts(at)),
                    may_correct: list.planned[at].is_another_run,
                    ..list.options.clone()
                };
                // A worker ends only when its sender is dropped.
                let _ = workers[worker].send((at, options));
            }
            if queue.is_idle() {
                break;
            }
            match inbox.recv_timeout(LOOK_EVERY) {
                Ok(Message::Ask(proposal, reply)) => {
                    let answer = approver.as_deref_mut().map(|approver| ask(approver, &proposal, &canceled));
                    // So that a no which Ctrl-C gave counts as a cancel.
                    canceled();
                    let _ = reply.send(answer.unwrap_or_default());
                }
                Ok(Message::AwaitingAnswer(at)) => tell(Event::AwaitingAnswer(&result.rows()[at])),
                Ok(Message::Ended { worker, at, result: ended }) => {
                    let row = result.note(at, *ended, list.places[at].saves);
                    queue.finished(at, row.status);
                    idle.push(worker);
                    done += 1;
                    tell(Event::Ended { row, done, due });
                }
                Err(_) => {}
            }
        }
    });
    queue.why_ended()
}

fn ask(approver: &mut dyn Approver, proposal: &Proposal, canceled: &dyn Fn() -> bool) -> Answer {
    while !canceled() {
        // A yes is used up at once, since the approver's next question may be another worker's.
        match approver.poll(proposal).map(|is_yes| is_yes.then(|| approver.spend())) {
            None => std::thread::sleep(LOOK_EVERY),
            Some(Some(spent)) => {
                return Answer { is_yes: spent.is_ok(), was_given: true, why_not: spent.err() };
            }
            Some(None) => {
                return Answer {
                    is_yes: false,
                    was_given: approver.was_answered(),
                    why_not: approver.why_not(),
                };
            }
        }
    }
    Answer::default()
}

/// `picture` is set if the caller has an approver, to whether that wants one.
fn work(
    worker: usize,
    jobs: &Receiver<(usize, RunOptions)>,
    outbox: &Sender<Message>,
    picture: Option<bool>,
    is_canceled: &AtomicBool,
) {
    let mut browser = WarmBrowser::new();
    let canceled = || is_canceled.load(Ordering::SeqCst);
    for (at, options) in jobs {
        let mut asker =
            Asker { wants_a_picture: picture == Some(true), outbox: outbox.clone(), last: Answer::default() };
        let mut progress = |progress: Progress<'_>| {
            if matches!(progress, Progress::AwaitingAnswer) {
                let _ = outbox.send(Message::AwaitingAnswer(at));
            }
        };
        let hooks = Hooks::default().browser(&mut browser).canceled(&canceled).progress(&mut progress);
        let hooks = if picture.is_some() { hooks.approver(&mut asker) } else { hooks };
        // Prepared anew, so that a renewed session or a repair's rollback counts from the next row on.
        let result = catch_unwind(AssertUnwindSafe(|| Run::prepare(&options)?.execute(hooks)));
        let result = result.unwrap_or_else(|_| Err(unavailable(super::results::CRASHED)));
        let _ = outbox.send(Message::Ended { worker, at, result: Box::new(result) });
    }
}

/// Puts a worker's question to the caller's approver.
struct Asker {
    wants_a_picture: bool,
    outbox: Sender<Message>,
    last: Answer,
}

impl Approver for Asker {
    fn approve(&mut self, proposal: &Proposal) -> bool {
        let (reply, answer) = channel();
        let _ = self.outbox.send(Message::Ask(Box::new(proposal.clone()), reply));
        // The approver has its own deadline.
        self.last = answer.recv().unwrap_or_default();
        self.last.is_yes
    }

    fn wants_a_picture(&self) -> bool {
        self.wants_a_picture
    }

    fn why_not(&self) -> Option<String> {
        self.last.why_not.clone()
    }

    fn was_answered(&self) -> bool {
        self.last.was_given
    }
}
