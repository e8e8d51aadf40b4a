//! What the workers share: time, chance, the app's store and the log of what happened.
//!
//! Each worker is a thread, but only the one whose turn it is runs, so a seed always tells the same story.

use oaf_engine::ports::Ledger;
use oaf_model::report::Outcome;
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Crash,
    Freeze,
    /// Workers on other machines, whose file locks do not meet.
    NoLocks,
    LedgerFails,
    /// The write is reported as failed, and is there.
    LedgerTorn,
    SourceDown,
    OpensAnother,
    SwapsRecord,
    WrongHiddenId,
    RewritesField,
    ManglesRequest,
    DoubleSubmit,
    NoSubmit,
    PageLivesOn,
    AppRefusesConnection,
    LostRequest,
    LostReply,
    LateCommit,
    Misfiles,
    Truncates,
    WritesTwice,
    Declines,
    LateApproval,
    EditsAfterApproval,
    Cancel,
    /// Between two attempts at a request, a person makes its first entry in the app.
    EntersByHand,
}

impl Fault {
    pub const ALL: [Self; 26] = {
        use Fault::*;
        [
            Crash,
            Freeze,
            NoLocks,
            LedgerFails,
            LedgerTorn,
            SourceDown,
            OpensAnother,
            SwapsRecord,
            WrongHiddenId,
            RewritesField,
            ManglesRequest,
            DoubleSubmit,
            NoSubmit,
            PageLivesOn,
            AppRefusesConnection,
            LostRequest,
            LostReply,
            LateCommit,
            Misfiles,
            Truncates,
            WritesTwice,
            Declines,
            LateApproval,
            EditsAfterApproval,
            Cancel,
            EntersByHand,
        ]
    };
}

/// One save, as it leaves the browser or as the app stores it.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// Which of the program's saves, from zero.
    pub save: usize,
    pub member: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Started,
    Struck(Fault),
    Crashed(&'static str),
    /// A person said yes while the form's other field held this.
    Approved {
        remark: String,
    },
    Canceled,
    Sent {
        write: Write,
        remark: String,
    },
    Stored(Write),
    /// A request to another host passed the fence.
    Leaked,
    Refused,
    /// With each save that the report calls confirmed, and each that it calls not made.
    Reported {
        outcome: Outcome,
        confirmed: Vec<usize>,
        not_made: Vec<usize>,
        model_calls: u32,
    },
}

impl Event {
    pub(crate) fn kind(&self) -> Option<String> {
        match self {
            Self::Struck(fault) => Some(format!("fault {fault:?}")),
            Self::Crashed(at) => Some(format!("crash {at}")),
            Self::Reported { outcome, .. } => Some(format!("outcome {}", outcome.as_str())),
            _ => None,
        }
    }
}

pub struct World {
    pub now_ms: u64,
    pub rng: fastrand::Rng,
    /// Each fault that this seed has switched on, with its chance.
    pub faults: Vec<(Fault, f32)>,
    /// Each with the worker that it is due to.
    pub events: Vec<(usize, Event)>,
    pub rows: Vec<Write>,
    /// Writes that the app has yet to commit: when, whose, and what.
    pub late: Vec<(u64, usize, Write)>,
    pub ledger: Box<dyn Ledger>,
    pub locks: BTreeMap<String, usize>,
    /// When each worker next moves; `None` once it has ended.
    pub wakes: Vec<Option<u64>>,
    pub turn: Option<usize>,
}

impl World {
    /// Moves the clock to the next worker's turn.
    pub fn pass_the_turn(&mut self) {
        let next = self.wakes.iter().enumerate().filter_map(|(worker, wake)| Some(((*wake)?, worker))).min();
        self.now_ms = next.map_or(u64::MAX, |(wake, _)| wake.max(self.now_ms));
        self.turn = next.map(|(_, worker)| worker);
        self.commit_what_is_due();
    }

    pub fn commit_what_is_due(&mut self) {
        let now = self.now_ms;
        for (_, worker, write) in self.late.extract_if(.., |(due, ..)| *due <= now) {
            self.events.push((worker, Event::Stored(write.clone())));
            self.rows.push(write);
        }
    }
}

/// The payload with which a crashed worker's thread unwinds.
pub struct Crash;

/// One process's hold on the world.
#[derive(Clone)]
pub struct Worker {
    pub id: usize,
    pub shared: Arc<(Mutex<World>, Vec<Condvar>)>,
}

impl Worker {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.shared.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn log(&self, event: Event) {
        self.world().events.push((self.id, event));
    }

    /// Whether `fault` strikes now.
    pub fn meets(&self, fault: Fault) -> bool {
        let mut world = self.world();
        let chance = world.faults.iter().find(|(one, _)| *one == fault).map(|(_, chance)| *chance);
        let strikes = chance.is_some_and(|chance| world.rng.f32() < chance);
        if strikes {
            world.events.push((self.id, Event::Struck(fault)));
        }
        strikes
    }

    /// From a millisecond to minutes, with every order of size as likely.
    pub fn a_while(&self) -> u64 {
        let rng = &mut self.world().rng;
        let most = 1 << rng.u32(1..20);
        rng.u64(1..most)
    }

    /// A moment between two effects, at which others move and this worker may freeze or die.
    pub fn boundary(&self, name: &'static str) {
        let pause = if self.meets(Fault::Freeze) { self.a_while() } else { self.world().rng.u64(0..8) };
        self.sleep(pause);
        if self.meets(Fault::Crash) {
            self.log(Event::Crashed(name));
            std::panic::resume_unwind(Box::new(Crash));
        }
    }

    pub fn sleep(&self, ms: u64) {
        let mut world = self.world();
        world.wakes[self.id] = Some(world.now_ms + ms);
        self.hand_on(&mut world);
        drop(world);
        self.await_turn();
    }

    pub fn await_turn(&self) {
        drop(self.shared.1[self.id].wait_while(self.world(), |world| world.turn != Some(self.id)));
    }

    /// The process ends, and the system frees its locks.
    pub fn end(&self) {
        let mut world = self.world();
        world.wakes[self.id] = None;
        world.locks.retain(|_, owner| *owner != self.id);
        self.hand_on(&mut world);
    }

    fn hand_on(&self, world: &mut World) {
        world.pass_the_turn();
        world.turn.iter().filter(|next| **next != self.id).for_each(|next| self.shared.1[*next].notify_one());
    }
}
