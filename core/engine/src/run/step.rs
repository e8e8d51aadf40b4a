//! One step: wait for its control and the right record, act, and read the result back.

mod lists;
mod obstacles;
mod widgets;

use super::{Runner, surface_stop};
use crate::fence::Passage;
use crate::inputs::Inputs;
use crate::ports::{Gesture, Input, Surface, SurfaceError};
use crate::screen::identity::{self, Sighting};
use crate::screen::locate::{Found, label, locate};
use crate::screen::{Tree, row};
use crate::text::{mentions, quoted, tidy};
use crate::value::{Expected, boolean};
use oaf_model::report::{Identity, Resolution, StepResult, Stop, StopKind};
use oaf_model::screen::{Choice, Screen};
use oaf_model::widget::Widget;
use oaf_model::workflow::{Action, Step};
use std::time::Duration;

/// A page that has done nothing for this long will not produce what is missing. Forms have been
/// seen to appear 3 s after the click that opens them.
pub(super) const IDLE_FOR_TARGET: Duration = Duration::from_secs(4);
/// A field that ignored its value shows that much sooner.
const IDLE_FOR_VALUE: Duration = Duration::from_millis(500);
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// What one look at the screen found for a step.
pub(super) struct Aim {
    pub input: Input,
    /// The field already holds the value.
    pub done: bool,
    pub confidence: f64,
    pub sightings: Vec<Sighting>,
    /// The text of the row that was chosen.
    pub row: Option<String>,
    pub heal: Option<oaf_model::target::Heal>,
}

impl Runner<'_> {
    pub(super) fn ordinary_step(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        match &step.widget {
            Some(Widget::Suggestion(taught)) => return self.pick_suggestion(surface, step, taught, result),
            Some(Widget::Calendar(taught)) => {
                let entered = self.enter_date(surface, step, taught, result);
                result.input_verified = Some(entered.is_ok());
                return entered;
            }
            _ => self.perform(surface, step, IDLE_FOR_TARGET, result)?,
        }
        if !step.enters_a_value() {
            return Ok(());
        }
        // A page may redraw a field just as it is filled. Setting it again is harmless.
        let held = self.holds(surface, step).or_else(|_| {
            self.perform(surface, step, IDLE_FOR_TARGET, result).and_then(|()| self.holds(surface, step))
        });
        result.input_verified = Some(held.is_ok());
        held
    }

    fn perform(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        idle: Duration,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        let began = self.world.clock.elapsed();
        let (aim, point) = self.until(surface, step, idle, |inputs, screen, surface| {
            let aim = aim(&Tree::new(screen), step, inputs)?;
            let point = if aim.done { Ok([0, 0]) } else { act(surface, &aim.input)? };
            Ok(point.map(|point| (aim, point)))
        })??;
        aim.report(result, point, self.ms_since(began));
        Ok(())
    }

    fn holds(&mut self, surface: &mut dyn Surface, step: &Step) -> Result<(), Stop> {
        let document = self.screen.document.clone();
        self.until(surface, step, IDLE_FOR_VALUE, |inputs, screen, _| {
            let tree = Tree::new(screen);
            // Entering a value may itself move the task on, and the field is then gone.
            match locate(&tree, &step.target, inputs) {
                // A page may take a file out of its field at once.
                Ok(found)
                    if step.widget == Some(Widget::File)
                        && tree
                            .control(found.node)
                            .is_none_or(|field| field.kind != "file" || field.value.is_empty()) =>
                {
                    Ok(())
                }
                Ok(found) if screen.document == document => check_entry(&tree, found.node, step, inputs),
                _ => Ok(()),
            }
        })
    }

    /// Observes until `look` is content. Gives up with its last complaint when the step's time is
    /// up, or the page has been idle for `idle`.
    pub(super) fn until<T>(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        idle: Duration,
        mut look: impl FnMut(&mut Inputs, &Screen, &mut dyn Surface) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let clock = self.world.clock;
        let limit = Duration::try_from_secs_f64(step.timeout_s).unwrap_or_default();
        let mut first_look = None;
        let (mut obstacles, mut search) = Default::default();
        // A wait for a value to show aims at nothing, and a click elsewhere would close a list of suggestions.
        let aims = idle > IDLE_FOR_VALUE && !matches!(step.widget, Some(Widget::Suggestion(_)));
        let mut active = clock.elapsed();
        loop {
            self.check_cancel()?;
            let screen = surface.observe();
            if let Passage::Refused(stop) = self.fence.passage() {
                return Err(stop);
            }
            let screen = screen.map_err(surface_stop)?;
            let now = clock.elapsed();
            if screen.busy || screen != self.screen {
                active = now;
            }
            self.screen = screen;
            if aims {
                self.yield_to_a_late_branch(step)?;
            }
            let way = if aims { self.clear_the_way(surface, step, &mut obstacles)? } else { Ok(()) };
            let complaint = match way.and_then(|()| look(&mut self.inputs, &self.screen, surface)) {
                Ok(found) => {
                    if aims {
                        self.note_view(&step.id, &step.intent);
                    }
                    return Ok(found);
                }
                Err(complaint) => complaint,
            };
            if aims && self.seek(surface, step, &mut search)? {
                (first_look, active) = (None, clock.elapsed());
                continue;
            }
            if now - *first_look.get_or_insert(now) >= limit || now - active >= idle || self.direct.is_walking
            {
                return Err(complaint);
            }
            widgets::hover(&self.screen, step, &self.inputs, surface);
            surface.wait_for_change(LOOK_AGAIN);
        }
    }
}

impl Aim {
    pub(super) fn report(&self, result: &mut StepResult, point: [i64; 2], elapsed_ms: f64) {
        result.heal.clone_from(&self.heal);
        result.resolution = Some(Resolution {
            rung: "structural".to_owned(),
            point,
            confidence: self.confidence,
            elapsed_ms,
        });
        let observed: Vec<_> =
            self.row.iter().chain(self.sightings.iter().map(|seen| &seen.text)).map(String::as_str).collect();
        let expected: Vec<_> = self.sightings.iter().map(|seen| seen.expected.as_str()).collect();
        result.identity = (!observed.is_empty()).then(|| Identity {
            status: "verified".to_owned(),
            mode: "structured".to_owned(),
            coverage: 1.0,
            expected: distinct(&expected),
            observed: distinct(&observed),
        });
    }
}

/// The outer error is a miss, which is worth another look; the inner one ends the run.
pub(super) fn act(surface: &mut dyn Surface, input: &Input) -> Result<Result<[i64; 2], Stop>, Stop> {
    match surface.act(input) {
        Err(missed @ SurfaceError::Missed(_)) => Err(surface_stop(missed)),
        landed => Ok(landed.map_err(surface_stop)),
    }
}

fn distinct(texts: &[&str]) -> String {
    let firsts = texts.iter().enumerate().filter(|(at, text)| !texts[..*at].contains(text));
    firsts.map(|(_, text)| *text).collect::<Vec<_>>().join(" | ")
}

/// Finds the step's control, confirms the record, and works out the input.
pub(super) fn aim(tree: &Tree, step: &Step, inputs: &mut Inputs) -> Result<Aim, Stop> {
    // A wrong record explains a missing control better than the other way round.
    let found = crate::widgets::find(tree, step, inputs).map_err(|missing| {
        identity::confirm(tree, &step.shows, inputs)
            .err()
            .filter(|wrong| !wrong.found.is_empty())
            .unwrap_or(missing)
    })?;
    let Found { mut node, row, confidence } = found;
    let sightings = identity::confirm(tree, &step.shows, inputs)?;
    if let (Some(at), Some(wanted)) = (row, &step.target.row) {
        for fact in &wanted.facts {
            inputs.facts.insert(fact.name.clone(), row::cell_text(tree, at, &fact.cell).unwrap_or_default());
        }
    }
    if let Some(control) = tree.control(node).filter(|_| step.append) {
        inputs.held.entry(step.id.clone()).or_insert_with(|| control.value.clone());
    }
    let gesture = match step.action {
        Action::Click | Action::Type if step.widget.is_some() => widgets::gesture(tree, node, step, inputs)?,
        Action::Click | Action::SetChecked => Gesture::Click,
        Action::DoubleClick => Gesture::DoubleClick,
        Action::Scroll => Gesture::Approach,
        Action::Key => {
            Gesture::Press { key: step.key.clone().unwrap_or_default(), modifiers: step.modifiers.clone() }
        }
        Action::Type => Gesture::SetText { text: value(step, inputs), secret: step.secret },
        Action::SelectOption => {
            let (at, choice) = choose(tree, node, step, inputs)?;
            node = at;
            inputs.choices.extend(step.param.clone().map(|param| (param, choice.clone())));
            if tree.node(at).role == "radio" { Gesture::Click } else { Gesture::Choose(choice.value) }
        }
    };
    // Typing always happens, because some pages keep a value only after a real edit.
    let read_only = tree.control(node).is_some_and(|control| control.read_only);
    let done = match &step.widget {
        Some(Widget::File) => value(step, inputs).is_empty(),
        // Such a date is picked instead.
        Some(Widget::Calendar(_)) => read_only,
        _ => {
            step.enters_a_value()
                && step.action != Action::Type
                && check_entry(tree, node, step, inputs).is_ok()
        }
    };
    let locked = tree.node(node).disabled || (step.action == Action::Type && read_only);
    if locked && !done {
        return Err(Stop::new(StopKind::Screen, format!("{} is disabled", label(&step.target, inputs))));
    }
    // A list may give an option's element another text as more results come.
    let option = matches!(step.widget, Some(Widget::Suggestion(_))).then_some(node);
    let checked = option.into_iter().chain(row::key_cells(tree, row, &step.target));
    let watch = sightings.iter().map(|seen| seen.node).chain(checked).map(|at| tree.node(at).uid).collect();
    let heal = crate::screen::repair::propose(tree, found, step, inputs).filter(|_| option.is_none());
    let mut dialog = step.dialog.clone();
    if let Some(prompt) = &mut dialog {
        prompt.text =
            prompt.param.as_ref().and_then(|name| inputs.params.get(name)).cloned().or(prompt.text.take());
    }
    let input =
        Input { document: tree.screen.document.clone(), uid: tree.node(node).uid, gesture, watch, dialog };
    Ok(Aim { input, done, confidence, sightings, heal, row: row.map(|at| tree.text(at)) })
}

pub(super) fn value(step: &Step, inputs: &Inputs) -> String {
    let values = if step.secret { &inputs.secrets } else { &inputs.params };
    let entered = step.param.as_ref().and_then(|name| values.get(name)).or(step.text.as_ref());
    inputs.held.get(&step.id).into_iter().chain(entered).map(String::as_str).collect()
}

/// The one option with that label, else with that value, else whose label shows that id.
fn choose(tree: &Tree, at: usize, step: &Step, inputs: &Inputs) -> Result<(usize, Choice), Stop> {
    let wanted = tidy(&value(step, inputs));
    let choices = tree.choices(at);
    let tests: [&dyn Fn(&Choice) -> bool; 4] = [
        &|choice| tidy(&choice.label) == wanted,
        &|choice| choice.value == wanted,
        &|choice| tidy(&choice.label).to_lowercase() == wanted.to_lowercase(),
        &|choice| crate::text::is_an_id(&wanted) && mentions(&tidy(&choice.label), &wanted),
    ];
    let fitting = tests
        .iter()
        .map(|test| choices.iter().filter(|(_, choice)| test(choice)).collect::<Vec<_>>())
        .find(|all| !all.is_empty());
    let amount = match fitting.as_deref() {
        Some([only]) => return Ok((*only).clone()),
        Some(several) => format!("{} options", several.len()),
        None => "no option".to_owned(),
    };
    let stop = Stop::new(
        StopKind::WrongValue,
        format!("{} has {amount} for {}", label(&step.target, inputs), quoted(&wanted)),
    );
    Err(stop.expected(
        quoted(&wanted),
        choices.iter().take(12).map(|(_, choice)| quoted(&choice.label)).collect(),
    ))
}

/// Whether the field at `at` holds what `step` enters.
pub(crate) fn check_entry(tree: &Tree, at: usize, step: &Step, inputs: &Inputs) -> Result<(), Stop> {
    let wanted = value(step, inputs);
    let control = tree.control(at).cloned().unwrap_or_default();
    let (holds, found) = match step.action {
        Action::SetChecked => (boolean(&wanted) == Some(control.checked), control.checked.to_string()),
        Action::SelectOption => {
            let (_, choice) = choose(tree, at, step, inputs)?;
            let is_chosen = |(node, other): &(usize, Choice)| {
                if control.kind == "radio" {
                    tree.control(*node).is_some_and(|radio| radio.checked)
                } else {
                    other.value == control.value
                }
            };
            let chosen =
                tree.choices(at).into_iter().find(is_chosen).map(|(_, chosen)| chosen).unwrap_or_default();
            (chosen == choice, chosen.label)
        }
        _ if step.widget.is_some() && !wanted.is_empty() => {
            (widgets::shows(step, &control, &wanted), control.value)
        }
        _ if control.kind == "editable" => (tidy(&wanted) == tidy(&control.value), control.value),
        _ => {
            let numeric = step.param.as_ref().is_some_and(|name| inputs.numbers.contains(name));
            (Expected::number_if(numeric, &wanted).is_text(&control.value), control.value)
        }
    };
    if holds {
        return Ok(());
    }
    let stop = Stop::new(
        StopKind::WrongValue,
        format!("{} does not hold the value that was entered", label(&step.target, inputs)),
    );
    Err(if step.secret { stop } else { stop.expected(quoted(&wanted), vec![quoted(&found)]) })
}
