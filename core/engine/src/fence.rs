//! Decides which requests may leave the browser. A surface asks [`Fence::rule`] about each one.
//!
//! Reads and harmless shapes pass. The save passes once, only while a [`SavePermit`] has armed the
//! fence, and only with this run's values. Everything else is held back.

mod fit;
mod sealed;
pub(crate) mod untaught;

pub(crate) use fit::{ANY_MEMBER, fits, list_of, path_fits, spelled, values_at};

use crate::request::{batched, call_name, graphql_operation, label, reads};
use crate::save::SavePermit;
use crate::value::{Expected, display};
use fit::is_a_rehearsal;
pub(crate) use fit::unmet;
use oaf_model::report::{Stop, StopKind};
use oaf_model::traffic::{Carried, Phase, Request, Shape, Slot, Traffic};
use std::sync::{Mutex, MutexGuard, PoisonError};

const MOST_NOTES: usize = 50;
const UNTAUGHT: &str = "the demonstration showed no such request";

/// A value that a request must carry.
#[derive(Clone, Debug, PartialEq)]
pub struct Demand {
    pub at: Slot,
    pub expected: Expected,
    /// What a difference means.
    pub kind: StopKind,
}

/// What to do with one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ruling {
    Pass,
    /// The save. It is ruled so at most once; send it in a way that cannot repeat.
    Save,
    /// Fail it at once. A parked request would be released if this process died.
    Hold,
}

/// What the armed fence has seen so far.
#[derive(Clone, Debug, PartialEq)]
pub enum Passage {
    /// No save has come.
    Nothing,
    /// A save came with wrong values and was held back.
    Refused(Stop),
    /// The save was let out.
    Left,
}

#[derive(Debug, Default)]
enum Gate {
    #[default]
    Shut,
    Armed(Vec<Demand>),
    Refused(Stop),
    Spent,
}

#[derive(Debug, Default)]
struct State {
    gate: Gate,
    /// For each harmless shape, what it must carry.
    harmless_demands: Vec<Vec<Demand>>,
    /// What was wrong with the latest try of a page that saves on every change.
    last_try: Option<Stop>,
    /// A draft has gone out.
    drafted: bool,
    /// A draft's clean-up has gone out since the save.
    cleaned_up: bool,
    held_back: Vec<String>,
    let_through: Vec<String>,
    /// Set for a program with no recorded traffic.
    untaught: Option<untaught::Untaught>,
    /// Set for a probe or a held page.
    sealed: Option<sealed::Sealed>,
}

/// Why a request that is not the save may pass.
enum Leave<'f> {
    Read,
    /// Only its name says that it reads.
    NamedARead,
    Taught(&'f Shape),
}

/// Why it may not.
enum Objection {
    Held(&'static str),
    /// The page is not on this run's record or values, so no save may follow.
    Wrong(Stop),
}

/// Shared between the run and the surface's network thread.
#[derive(Debug)]
pub struct Fence {
    app_origin: String,
    traffic: Traffic,
    state: Mutex<State>,
}

impl Fence {
    pub fn new(app_origin: &str, traffic: Traffic) -> Self {
        Self { app_origin: app_origin.to_owned(), traffic, state: Mutex::default() }
    }

    /// The app's origins: all that is fenced in a browser that is not ours.
    pub fn origins(&self) -> Vec<String> {
        let shapes = self.traffic.save.iter().chain(&self.traffic.harmless);
        let mut origins: Vec<_> = shapes.filter_map(|shape| shape.origin.clone()).collect();
        origins.push(self.app_origin.clone());
        origins.sort();
        origins.dedup();
        origins
    }

    /// False when the save is no request that we can see, so only its input can be gated.
    pub fn sees_the_save(&self) -> bool {
        self.traffic.save.is_some() || self.is_untaught()
    }

    /// A batch leaves whole or not at all, so each of its calls must have leave.
    pub fn rule(&self, request: &Request) -> Ruling {
        if let Some(ruling) = self.rule_sealed(request).or_else(|| self.rule_untaught(request)) {
            return ruling;
        }
        let mut state = self.state();
        let batch = batched(request);
        // Whatever might be the save counts as the save.
        let is_the_save = |call: &&Request| self.is_the_save(call, &state);
        let is_one = is_the_save(&request)
            || (!batch.iter().any(|call| is_the_save(&call)) && self.taught(request).is_some());
        let calls = if is_one || batch.is_empty() { std::slice::from_ref(request) } else { &batch };
        let (saves, others): (Vec<_>, Vec<_>) = calls.iter().partition(is_the_save);
        let mut leaves = Vec::new();
        for call in others {
            match self.leave(call, &state) {
                Ok(leave) => leaves.push((call, leave)),
                Err(Objection::Wrong(stop)) => return state.refuse(call, stop),
                Err(Objection::Held(_)) if !saves.is_empty() => {
                    let reason =
                        "the page sent the save together with a call that the demonstration did not show";
                    return state.refuse(call, Stop::new(StopKind::Screen, reason));
                }
                Err(Objection::Held(_)) if !self.origins().contains(&call.origin) => return Ruling::Hold,
                Err(Objection::Held(why)) => return state.hold(call, why),
            }
        }
        let ruling = match saves.as_slice() {
            [] => Ruling::Pass,
            [save] => state.rule_save(save, self.traffic.save.as_ref().is_some_and(|save| save.on_change)),
            [save, ..] => {
                state.refuse(save, Stop::new(StopKind::Screen, "the page sent two saves in one request"))
            }
        };
        if ruling != Ruling::Hold {
            leaves.into_iter().for_each(|(call, leave)| state.passed(call, &leave));
        }
        ruling
    }

    /// Lets the next right save out. A fence that has refused or passed one stays as it is.
    pub fn arm(&self, permit: SavePermit) {
        let mut state = self.state();
        if matches!(state.gate, Gate::Shut) && state.sealed.is_none() {
            state.gate = Gate::Armed(permit.into_demands());
        }
    }

    pub fn passage(&self) -> Passage {
        self.state().passage()
    }

    /// Ends the permit. Unless the answer is `Left`, no save has left and none can.
    pub fn disarm(&self) -> Passage {
        let mut state = self.state();
        if matches!(state.gate, Gate::Armed(_)) {
            state.gate = state.last_try.take().map_or(Gate::Shut, Gate::Refused);
        }
        state.passage()
    }

    /// The requests for the app that were held back.
    pub fn held_back(&self) -> Vec<String> {
        self.state().held_back.clone()
    }

    /// The requests beside the save that wrote, or that passed on the strength of their name alone.
    pub fn let_through(&self) -> Vec<String> {
        self.state().let_through.clone()
    }

    /// Whether a draft has reached the app. A run that stops then cannot say that nothing was written.
    pub fn let_a_draft_out(&self) -> bool {
        self.state().drafted
    }

    /// Whether the page has yet to take its draft away, as it did after the demonstration's save.
    pub fn awaits_clean_up(&self) -> bool {
        let mut effects = self.traffic.harmless.iter().filter_map(|shape| shape.side_effect.as_ref());
        let state = self.state();
        state.drafted
            && !state.cleaned_up
            && effects.any(|effect| effect.draft && effect.phase != Phase::BeforeSave)
    }

    /// `demand` gives what a request must carry by now.
    pub(crate) fn expect_of_harmless(&self, demand: impl Fn(&Carried) -> Result<Option<Demand>, Stop>) {
        let known = |carried: &Carried| match demand(carried) {
            // The store has no such record, so whichever a draft names is another.
            Err(stop) if carried.identity && stop.kind == StopKind::WrongRecord => {
                Some(Demand { at: carried.at.clone(), expected: Expected::default(), kind: stop.kind })
            }
            found => found.ok().flatten(),
        };
        let of_shape = |shape: &Shape| shape.carries.iter().filter_map(known).collect();
        self.state().harmless_demands = self.traffic.harmless.iter().map(of_shape).collect();
    }

    fn is_the_save(&self, call: &Request, state: &State) -> bool {
        self.traffic.save.as_ref().is_some_and(|save| {
            fits(save, call, &self.app_origin)
                && !is_a_rehearsal(save, call, matches!(state.gate, Gate::Armed(_)))
        })
    }

    fn taught(&self, call: &Request) -> Option<(usize, &Shape)> {
        self.traffic.harmless.iter().enumerate().find(|(_, shape)| fits(shape, call, &self.app_origin))
    }

    fn leave(&self, call: &Request, state: &State) -> Result<Leave<'_>, Objection> {
        if self.traffic.save.as_ref().is_some_and(|save| fits(save, call, &self.app_origin)) {
            return Err(Objection::Held(
                "it is like the save, but not the one that the demonstration showed",
            ));
        }
        if is_read(&call.method) && reads(call) {
            return Ok(Leave::Read);
        }
        let Some((index, shape)) = self.taught(call) else {
            return match reads(call) && self.origins().contains(&call.origin) {
                true if call_name(call) == graphql_operation(call) => Ok(Leave::Read),
                true => Ok(Leave::NamedARead),
                false => Err(Objection::Held(UNTAUGHT)),
            };
        };
        let demands = state.harmless_demands.get(index);
        let Some(effect) = shape.side_effect.as_ref().filter(|effect| effect.draft) else {
            let wrong = unmet(demands.into_iter().flatten(), call);
            return wrong.map_or(Ok(Leave::Taught(shape)), |stop| Err(Objection::Wrong(stop)));
        };
        // A draft of a form in which no record has been chosen yet is nobody's.
        let is_given =
            |demand: &&Demand| values_at(&demand.at, call).iter().any(|one| !display(one).is_empty());
        if let Some(stop) = unmet(demands.into_iter().flatten().filter(is_given), call) {
            return Err(Objection::Wrong(stop));
        }
        match (&state.gate, effect.phase) {
            _ if demands.is_none() && !shape.carries.is_empty() => {
                Err(Objection::Held("a draft before the first step"))
            }
            (Gate::Refused(_), _) => Err(Objection::Held("a draft in a run that is stopping")),
            (Gate::Spent, Phase::BeforeSave) => Err(Objection::Held("a draft after the save")),
            (Gate::Shut, Phase::AfterSave) => Err(Objection::Held("a clean-up before the save")),
            _ => Ok(Leave::Taught(shape)),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// A page that saves `on_change` tries with each entry, and only the try that has them all may leave.
    fn rule_save(&mut self, request: &Request, on_change: bool) -> Ruling {
        const UNFINISHED: &str = "the entry was not complete yet";
        match &self.gate {
            Gate::Armed(demands) => match unmet(demands, request) {
                Some(stop) if on_change && stop.kind == StopKind::WrongValue => {
                    self.last_try = Some(stop);
                    self.hold(request, UNFINISHED)
                }
                Some(stop) => self.refuse(request, stop),
                None => {
                    self.gate = Gate::Spent;
                    Ruling::Save
                }
            },
            Gate::Shut if on_change => self.hold(request, UNFINISHED),
            Gate::Shut => {
                let stop = Stop::new(StopKind::Screen, "the page tried to save before the save step");
                self.refuse(request, stop)
            }
            Gate::Refused(_) | Gate::Spent => self.hold(request, "a repeat of the save"),
        }
    }

    fn refuse(&mut self, request: &Request, stop: Stop) -> Ruling {
        self.hold(request, &stop.reason);
        if matches!(self.gate, Gate::Shut | Gate::Armed(_)) {
            self.gate = Gate::Refused(stop);
        }
        Ruling::Hold
    }

    fn hold(&mut self, request: &Request, why: &str) -> Ruling {
        note(&mut self.held_back, request, why);
        Ruling::Hold
    }

    fn passed(&mut self, request: &Request, leave: &Leave) {
        let why = match leave {
            Leave::NamedARead => "not in the demonstration, and a read by its name".to_owned(),
            Leave::Taught(Shape { side_effect: Some(effect), .. }) => {
                let tables = effect.tables.join(", ");
                match (effect.draft, effect.phase == Phase::AfterSave || matches!(self.gate, Gate::Spent)) {
                    (false, _) => format!("writes to {tables}"),
                    (true, false) => {
                        self.drafted = true;
                        format!("keeps a draft in {tables}")
                    }
                    (true, true) => {
                        self.cleaned_up = true;
                        format!("clears the draft in {tables}")
                    }
                }
            }
            Leave::Read | Leave::Taught(_) => return,
        };
        note(&mut self.let_through, request, &why);
    }

    fn passage(&self) -> Passage {
        match &self.gate {
            Gate::Shut | Gate::Armed(_) => Passage::Nothing,
            Gate::Refused(stop) => Passage::Refused(stop.clone()),
            Gate::Spent => Passage::Left,
        }
    }
}

fn note(notes: &mut Vec<String>, request: &Request, why: &str) {
    let note = format!("{}: {why}", label(request));
    if notes.len() < MOST_NOTES && !notes.contains(&note) {
        notes.push(note);
    }
}

/// The methods that HTTP defines as safe.
pub fn is_read(method: &str) -> bool {
    matches!(method, "GET" | "HEAD" | "OPTIONS")
}

#[cfg(test)]
mod tests;
