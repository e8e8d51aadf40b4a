//! One step: wait for its control and the right record, act, and read the result back.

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
}

impl Runner<'_> {
    pub(super) fn ordinary_step(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        self.perform(surface, step, result)?;
        if !step.enters_a_value() {
            return Ok(());
        }
        // A page may redraw a field just as it is filled. Setting it again is harmless.
        let held = self
            .holds(surface, step)
            .or_else(|_| self.perform(surface, step, result).and_then(|()| self.holds(surface, step)));
        result.input_verified = Some(held.is_ok());
        held
    }

    fn perform(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        let began = self.world.clock.elapsed();
        let (aim, point) = self.until(surface, step, IDLE_FOR_TARGET, |inputs, screen, surface| {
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
            let complaint = match look(&mut self.inputs, &self.screen, surface) {
                Ok(found) => return Ok(found),
                Err(complaint) => complaint,
            };
            if now - *first_look.get_or_insert(now) >= limit || now - active >= idle {
                return Err(complaint);
            }
            surface.wait_for_change(LOOK_AGAIN);
        }
    }
}

impl Aim {
    pub(super) fn report(&self, result: &mut StepResult, point: [i64; 2], elapsed_ms: f64) {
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
    let found = locate(tree, &step.target, inputs).map_err(|missing| {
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
    let gesture = match step.action {
        Action::Click | Action::SetChecked => Gesture::Click,
        Action::DoubleClick => Gesture::DoubleClick,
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
    let done =
        step.enters_a_value() && step.action != Action::Type && check_entry(tree, node, step, inputs).is_ok();
    let locked = tree.node(node).disabled
        || (step.action == Action::Type && tree.control(node).is_some_and(|control| control.read_only));
    if locked && !done {
        return Err(Stop::new(StopKind::Screen, format!("{} is disabled", label(&step.target, inputs))));
    }
    let watch = sightings.iter().map(|seen| tree.node(seen.node).uid).collect();
    let input = Input {
        document: tree.screen.document.clone(),
        uid: tree.node(node).uid,
        gesture,
        watch,
        dialog: step.dialog.clone(),
    };
    Ok(Aim { input, done, confidence, sightings, row: row.map(|at| tree.text(at)) })
}

pub(super) fn value(step: &Step, inputs: &Inputs) -> String {
    let values = if step.secret { &inputs.secrets } else { &inputs.params };
    step.param.as_ref().and_then(|name| values.get(name)).or(step.text.as_ref()).cloned().unwrap_or_default()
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
