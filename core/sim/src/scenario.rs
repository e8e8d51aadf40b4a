//! Draws a seed's requests, workers and faults, and plays them.

use crate::page::Page;
use crate::program::{APP, SAVES, program};
use crate::world::{Crash, Event, Fault, Worker, World, Write};
use oaf_engine::inputs::Inputs;
use oaf_engine::ports::{Approver, Ledger, Surface};
use oaf_engine::run::{self, Job, Runner};
use oaf_engine::save::{Attempt, Claim, Pace};
use oaf_model::config::Profile;
use oaf_model::report::Report;
use oaf_model::workflow::Workflow;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::Duration;

/// The programs of one and of two saves, each with its parts.
static PROGRAMS: LazyLock<[(Workflow, Vec<Workflow>); 2]> =
    LazyLock::new(|| [1, 2].map(program).map(|whole| (whole.clone(), run::parts(&whole))));

/// What one worker is asked to enter.
#[derive(Clone, Debug, PartialEq)]
pub struct Errand {
    pub request_id: String,
    pub member: String,
    pub text: String,
}

/// All that happened, in order.
#[derive(Debug, PartialEq)]
pub struct Story {
    pub saves: usize,
    pub gated: bool,
    /// One for each worker.
    pub errands: Vec<Errand>,
    pub events: Vec<(usize, Event)>,
}

impl std::fmt::Display for Story {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.events.iter().try_for_each(|(worker, event)| {
            writeln!(out, "  worker {worker} ({}): {event:?}", self.errands[*worker].request_id)
        })
    }
}

pub fn play(seed: u64, ledger: Box<dyn Ledger>) -> Story {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (saves, gated) = (1 + usize::from(rng.u8(..4) == 0), rng.bool());
    let (errands, wakes): (Vec<_>, Vec<_>) =
        draw_errands(&mut rng).into_iter().map(|(errand, at)| (errand, Some(at))).unzip();
    let faults = draw_faults(&mut rng);
    let (events, rows, late, locks) = Default::default();
    let mut world = World { now_ms: 0, rng, faults, events, rows, late, ledger, locks, wakes, turn: None };
    world.pass_the_turn();
    let shared = Arc::new((Mutex::new(world), errands.iter().map(|_| Condvar::new()).collect()));
    std::thread::scope(|scope| {
        for (id, errand) in errands.iter().enumerate() {
            let (worker, errands) = (Worker { id, shared: shared.clone() }, &errands);
            scope.spawn(move || {
                worker.await_turn();
                enter_by_hand(&worker, errands);
                let ended = catch_unwind(AssertUnwindSafe(|| work(&worker, errand, saves, gated)));
                worker.end();
                ended.err().filter(|panic| !panic.is::<Crash>()).map(resume_unwind)
            });
        }
    });
    let events = std::mem::take(&mut Worker { id: 0, shared }.world().events);
    Story { saves, gated, errands, events }
}

/// One or two requests, perhaps with equal values, each asked for up to three times: at once, soon, or much later.
fn draw_errands(rng: &mut fastrand::Rng) -> Vec<(Errand, u64)> {
    let mut errands = Vec::new();
    for request in 0..rng.usize(1..=2) {
        let errand = Errand {
            request_id: format!("request-{request}"),
            member: format!("K-{}", rng.u8(1..=2)),
            text: format!("entry {}", rng.u8(1..=2)),
        };
        for _ in 0..rng.usize(1..=3) {
            let horizon = [50, 5_000, 1_000_000][rng.usize(..3)];
            errands.push((errand.clone(), rng.u64(..horizon)));
        }
    }
    errands
}

/// A few kinds for each seed, so that rare ones meet. Some seeds have none.
fn draw_faults(rng: &mut fastrand::Rng) -> Vec<(Fault, f32)> {
    let share = [0.0, 0.1, 0.2, 0.2, 0.4][rng.usize(..5)];
    let with_chance = |fault| {
        use Fault::*;
        // These get a chance at every boundary, the others once in a run.
        let most = if matches!(fault, Crash | Freeze | LedgerFails | SwapsRecord | RewritesField | Cancel) {
            0.08
        } else {
            0.7
        };
        (rng.f32() < share).then(|| (fault, rng.f32() * most))
    };
    Fault::ALL.into_iter().filter_map(with_chance).collect()
}

/// Just before a worker starts, if all that tried its request have ended and sent nothing.
fn enter_by_hand(worker: &Worker, errands: &[Errand]) {
    let errand = &errands[worker.id];
    let count = |wanted: fn(&Event) -> bool| {
        worker.world().events.iter().filter(|(by, event)| errands[*by] == *errand && wanted(event)).count()
    };
    let is_stopped = count(|event| matches!(event, Event::Reported { .. })) > 0
        && count(|event| *event == Event::Started)
            == count(|event| matches!(event, Event::Reported { .. } | Event::Crashed(_) | Event::Refused))
        && count(|event| matches!(event, Event::Sent { .. } | Event::Stored(_))) == 0;
    if is_stopped && worker.meets(Fault::EntersByHand) {
        let write = Write { save: 0, member: errand.member.clone(), text: errand.text.clone() };
        worker.world().rows.push(write.clone());
        worker.log(Event::Stored(write));
    }
}

fn work(worker: &Worker, errand: &Errand, saves: usize, gated: bool) {
    worker.log(Event::Started);
    let (mut ledger, mut source, page) = (worker.clone(), worker.clone(), Page::new(worker.clone()));
    let claim = Claim {
        request_id: errand.request_id.clone(),
        inputs: format!("{} {}", errand.member, errand.text).into_bytes(),
        app: APP.to_owned(),
        store: "the store".to_owned(),
        wait: Duration::from_secs(90),
        later_saves: saves - 1,
        ..Claim::default()
    };
    let Ok(attempt) = Attempt::open(&mut ledger, claim) else { return worker.log(Event::Refused) };
    let texts = SAVES.into_iter().map(|name| (name.to_owned(), errand.text.clone()));
    let inputs = Inputs::of(texts.chain([("member".to_owned(), errand.member.clone())]).collect());
    let (workflow, parts) = &PROGRAMS[saves - 1];
    let job = Job {
        workflow,
        parts,
        url: APP,
        traffic: workflow.traffic.clone(),
        profile: Profile::Standard,
        pace: Pace { poll: Duration::from_millis(200), settle: Duration::ZERO },
        sign_in: Default::default(),
        approval_mode: Default::default(),
        standing_problem: None,
    };
    let (mut approver, canceled) = (page.clone(), Cell::new(false));
    let world = run::World {
        ledger: &mut ledger,
        source: Some(&mut source),
        approver: gated.then_some(&mut approver as &mut dyn Approver),
        clock: worker,
        progress: &mut |_| {},
        canceled: &|| {
            if !canceled.get() && worker.meets(Fault::Cancel) {
                canceled.set(true);
                worker.log(Event::Canceled);
            }
            canceled.get()
        },
    };
    let (report, _) =
        Runner::new(job, world, inputs, attempt).run(|| Ok(Box::new(page) as Box<dyn Surface>), false);
    worker.log(reported(&report));
}

fn reported(report: &Report) -> Event {
    let saves = |wanted: &dyn Fn(&str, &str) -> bool| {
        let entries = report.change_ledger.iter().filter(|entry| wanted(&entry.status, &entry.attempt_state));
        entries.map(|entry| usize::from(entry.step_id == "save memo")).collect()
    };
    Event::Reported {
        outcome: report.transaction_outcome,
        confirmed: saves(&|status, _| status == "confirmed"),
        not_made: saves(&|_, state| state == "not_actuated"),
        model_calls: report.model_calls,
    }
}
