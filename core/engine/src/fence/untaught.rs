//! The fence for a program with no recorded traffic. It knows the save only by its moment and its values.
//!
//! While the permit is out, the first write that carries an entered value is the save, and a repeat of it
//! is held back. Before that, a write that carries them all is held back unless a button of the program
//! sent it. An earlier write that may have saved something is noted, since "nothing was written" is then unproven.

use super::{Fence, Gate, Ruling, note};
use crate::names::names_an_operation;
use crate::request::{WHOLE_BODY, label, reads};
use crate::value::{display, equals, same_number, same_text};
use oaf_model::traffic::Request;

/// A shorter value turns up in requests by chance.
const LEAST_VALUE_BYTES: usize = 3;
const MOST_REMEMBERED: usize = 1000;

/// What the program is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Moment {
    #[default]
    Filling,
    /// It has pressed a button on the way to the save. With `may_write`, one that the bundle calls irreversible.
    Pressing {
        may_write: bool,
    },
    /// `with_values`: the entered values are in fields on this screen, so the save should carry them.
    Saving {
        with_values: bool,
    },
    Afterwards,
}

#[derive(Debug, Default)]
pub(super) struct Untaught {
    values: Vec<String>,
    moment: Moment,
    /// The writes that have left since the last input.
    sent: Vec<Request>,
    save: Option<Request>,
    /// The first write before the save that may have saved something.
    early: Option<String>,
}

impl Fence {
    /// `values`: what the program enters to be saved.
    pub(crate) fn go_by_values(&self, mut values: Vec<String>) {
        values.retain(|value| value.trim().len() >= LEAST_VALUE_BYTES);
        self.state().untaught = Some(Untaught { values, ..Untaught::default() });
    }

    /// True when a save that is not seen may still have left, in a request that was let pass or by a socket.
    pub fn is_untaught(&self) -> bool {
        self.state().untaught.is_some()
    }

    pub(crate) fn enter(&self, moment: Moment) {
        if let Some(untaught) = &mut self.state().untaught {
            untaught.moment = moment;
            untaught.sent.clear();
        }
    }

    pub(crate) fn early_write(&self) -> Option<String> {
        self.state().untaught.as_ref()?.early.clone()
    }

    pub(super) fn rule_untaught(&self, request: &Request) -> Option<Ruling> {
        let mut guard = self.state();
        let state = &mut *guard;
        let untaught = state.untaught.as_mut()?;
        if self.taught(request).is_some() {
            return Some(Ruling::Pass);
        }
        let is_for_the_app = request.origin == self.app_origin || request.navigation;
        let ruling = untaught.rule(request, is_for_the_app, matches!(state.gate, Gate::Armed(_)));
        if ruling == Ok(Ruling::Pass) && untaught.early == Some(label(request)) && untaught.save.is_none() {
            note(&mut state.let_through, request, "it came before the save step, and may have written");
        }
        match ruling {
            Ok(Ruling::Save) => state.gate = Gate::Spent,
            Err(why) => return Some(state.hold(request, why)),
            Ok(_) => {}
        }
        ruling.ok()
    }
}

impl Untaught {
    /// An error says why the request is held back.
    fn rule(
        &mut self,
        request: &Request,
        is_for_the_app: bool,
        is_armed: bool,
    ) -> Result<Ruling, &'static str> {
        let carried = self.values.iter().filter(|value| carries(request, value)).count();
        let (carries_any, carries_all) = (carried > 0, carried > 0 && carried == self.values.len());
        let is_a_form_by_get =
            request.navigation && carries_all && matches!(self.moment, Moment::Saving { .. });
        if (reads(request) && !is_a_form_by_get) || !(is_for_the_app || carries_any) {
            return Ok(Ruling::Pass);
        }
        let is_telling = carries_any || request.navigation;
        if let Some(save) = &self.save {
            if same_call(save, request) && (is_telling || save.fields == request.fields) {
                return Err("a repeat of the save");
            } else if reads(request) {
                return Ok(Ruling::Pass);
            }
        }
        let is_opaque = request.fields.iter().any(|(name, _)| name == WHOLE_BODY);
        match self.moment {
            Moment::Saving { with_values } if self.save.is_none() => {
                let may_be_the_save = is_telling || is_opaque || !with_values || self.values.is_empty();
                if may_be_the_save && is_armed {
                    self.save = Some(request.clone());
                    return Ok(Ruling::Save);
                } else if may_be_the_save {
                    return Err("it may be the save, and came without the permit");
                }
            }
            Moment::Filling if carries_all => {
                return Err("it carries the entered values before the save step");
            }
            _ => {}
        }
        let may_write = self.moment == Moment::Pressing { may_write: true };
        if carries_any || may_write || is_armed {
            let is_a_repeat = |sent: &Request| same_call(sent, request) && sent.fields == request.fields;
            if self.sent.iter().any(is_a_repeat) {
                return Err("a repeat of a write");
            }
            if self.sent.len() < MOST_REMEMBERED {
                self.sent.push(request.clone());
            }
        }
        if (carries_any || may_write) && matches!(self.moment, Moment::Filling | Moment::Pressing { .. }) {
            self.early.get_or_insert_with(|| label(request));
        }
        Ok(Ruling::Pass)
    }
}

fn carries(request: &Request, value: &str) -> bool {
    request.fields.iter().any(|(name, found)| match found.as_str() {
        Some(body) if name == WHOLE_BODY => body.contains(value),
        Some(text) => {
            same_text(&text.trim().to_lowercase(), &value.trim().to_lowercase()) || same_number(text, value)
        }
        None => found.is_number() && equals(value, found),
    })
}

/// One address may serve many operations, of which only one saves.
fn same_call(a: &Request, b: &Request) -> bool {
    let operations = |request: &Request| {
        let named = request.fields.iter().filter(|(name, _)| names_an_operation(name));
        named
            .map(|(name, value)| (name.clone(), display(value)))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let (ours, theirs) = (operations(a), operations(b));
    // A form that is sent again by script lacks its button's field.
    let agree = ours.iter().all(|(name, value)| theirs.get(name).is_none_or(|other| other == value));
    (&a.method, &a.origin, &a.path) == (&b.method, &b.origin, &b.path) && agree
}
