//! Decides which requests may leave the browser. A surface asks [`Fence::rule`] about each one.
//!
//! Reads and harmless shapes pass. The save passes once, only while a [`SavePermit`] has armed the
//! fence, and only with this run's values. Everything else is held back.

use crate::save::SavePermit;
use crate::text::{quoted, without_numbers};
use crate::value::{Expected, display};
use oaf_model::report::{Stop, StopKind};
use oaf_model::traffic::{Mark, Request, Shape, Slot, Traffic};
use serde_json::Value;
use std::sync::{Mutex, MutexGuard, PoisonError};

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
    held_back: Vec<String>,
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
        self.traffic.save.is_some()
    }

    pub fn rule(&self, request: &Request) -> Ruling {
        let mut state = self.state();
        // Whatever might be the save counts as the save.
        if self.traffic.save.as_ref().is_some_and(|save| fits(save, request, &self.app_origin)) {
            return state.rule_save(request);
        }
        if is_read(&request.method) {
            return Ruling::Pass;
        }
        let harmless = self.traffic.harmless.iter().position(|shape| fits(shape, request, &self.app_origin));
        let Some(index) = harmless else {
            if self.origins().contains(&request.origin) {
                state.note(request, "the demonstration showed no such request");
            }
            return Ruling::Hold;
        };
        match state.harmless_demands.get(index).and_then(|demands| unmet(demands, request)) {
            Some(stop) => state.refuse(request, stop),
            None => Ruling::Pass,
        }
    }

    /// Lets the next right save out. A fence that has refused or passed one stays as it is.
    pub fn arm(&self, permit: SavePermit) {
        let mut state = self.state();
        if matches!(state.gate, Gate::Shut) {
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
            state.gate = Gate::Shut;
        }
        state.passage()
    }

    /// The requests for the app that were held back.
    pub fn held_back(&self) -> Vec<String> {
        self.state().held_back.clone()
    }

    pub(crate) fn demand_of_harmless(&self, demands: Vec<Vec<Demand>>) {
        self.state().harmless_demands = demands;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn rule_save(&mut self, request: &Request) -> Ruling {
        match &self.gate {
            Gate::Armed(demands) => match unmet(demands, request) {
                Some(stop) => self.refuse(request, stop),
                None => {
                    self.gate = Gate::Spent;
                    Ruling::Save
                }
            },
            Gate::Shut => {
                let stop = Stop::new(StopKind::Screen, "the page tried to save before the save step");
                self.refuse(request, stop)
            }
            Gate::Refused(_) | Gate::Spent => {
                self.note(request, "a repeat of the save");
                Ruling::Hold
            }
        }
    }

    fn refuse(&mut self, request: &Request, stop: Stop) -> Ruling {
        self.note(request, &stop.reason);
        if matches!(self.gate, Gate::Shut | Gate::Armed(_)) {
            self.gate = Gate::Refused(stop);
        }
        Ruling::Hold
    }

    fn note(&mut self, request: &Request, why: &str) {
        const MOST_NOTES: usize = 50;
        let note = format!("{} /{}: {why}", request.method, request.path.join("/"));
        if self.held_back.len() < MOST_NOTES && !self.held_back.contains(&note) {
            self.held_back.push(note);
        }
    }

    fn passage(&self) -> Passage {
        match &self.gate {
            Gate::Shut | Gate::Armed(_) => Passage::Nothing,
            Gate::Refused(stop) => Passage::Refused(stop.clone()),
            Gate::Spent => Passage::Left,
        }
    }
}

/// The methods that HTTP defines as safe.
pub fn is_read(method: &str) -> bool {
    matches!(method, "GET" | "HEAD" | "OPTIONS")
}

pub(crate) fn fits(shape: &Shape, request: &Request, app_origin: &str) -> bool {
    let pattern = shape.path.strip_prefix('/').unwrap_or(&shape.path).split('/');
    let marked = |mark: &Mark| {
        let found = values_at(&Slot::Field(mark.field.clone()), request);
        found.is_empty() == mark.absent
            && mark.value.as_ref().is_none_or(|value| found.iter().all(|one| display(one) == *value))
    };
    shape.method.eq_ignore_ascii_case(&request.method)
        && shape.origin.as_deref().unwrap_or(app_origin) == request.origin
        && pattern.clone().count() == request.path.len()
        && pattern.zip(&request.path).all(|(wanted, found)| wanted == "*" || wanted == found)
        && shape.marks.iter().all(marked)
        && shape.fields.as_ref().is_none_or(|known| {
            // Members of a field that holds JSON belong to that field.
            let is_known = |name: &str| {
                known
                    .iter()
                    .any(|k| name == k || name.strip_prefix(k).is_some_and(|rest| rest.starts_with('.')))
            };
            request.fields.iter().all(|(name, _)| is_known(&without_numbers(name)))
        })
}

pub(crate) fn values_at(slot: &Slot, request: &Request) -> Vec<Value> {
    match slot {
        Slot::Segment(index) => {
            request.path.get(*index).map(|part| Value::from(part.as_str())).into_iter().collect()
        }
        Slot::Field(field) => {
            request.fields.iter().filter(|(name, _)| name == field).map(|(_, value)| value.clone()).collect()
        }
    }
}

/// Servers differ in which of two equally named fields they take, so every one must be right.
fn unmet(demands: &[Demand], request: &Request) -> Option<Stop> {
    demands.iter().find_map(|Demand { at, expected, kind }| {
        let found = values_at(at, request);
        let left_out_as_empty = found.is_empty() && expected.text.is_empty();
        if left_out_as_empty || (!found.is_empty() && found.iter().all(|value| expected.is(value))) {
            return None;
        }
        let place = match at {
            Slot::Segment(_) => "its address".to_owned(),
            Slot::Field(name) => format!("its field {}", quoted(name)),
        };
        let reason = match kind {
            StopKind::WrongRecord => format!("the page's request names another record in {place}"),
            StopKind::RecordChanged => {
                format!("the page's request would overwrite the stored record with {place}")
            }
            _ => format!("the page's request does not carry the entered value in {place}"),
        };
        let found = found.iter().map(|value| quoted(&display(value))).collect();
        Some(Stop::new(*kind, reason).expected(quoted(&expected.text), found))
    })
}

#[cfg(test)]
mod tests;
