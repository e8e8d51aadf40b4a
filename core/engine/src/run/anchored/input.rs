//! The clicks, keys and typing on the way to the save.

use super::View;
use crate::anchored::find::{Found, anchors, find, trouble};
use crate::anchored::form::{is_a_toggle, option_for};
use crate::anchored::literals::Chosen;
use crate::anchored::opened::Opened;
use crate::anchored::picture::{Likeness, Picture};
use crate::anchored::{By, Candidate, Search, anchor, is_a_press, opens_a_row};
use crate::fence::untaught::Moment;
use crate::inputs::rewrite;
use crate::ports::{Gesture, Input, Surface};
use crate::run::Runner;
use crate::run::step::{IDLE_FOR_TARGET, act, value};
use crate::text::quoted;
use oaf_model::anchor::Locator;
use oaf_model::check::{Effect, Form};
use oaf_model::report::{Identity, Resolution, StepResult, Stop, StopKind};
use oaf_model::screen::Control;
use oaf_model::workflow::{Action, Step};
use std::time::Duration;

/// A field that ignored its value shows that much sooner than a missing one.
const IDLE_FOR_VALUE: Duration = Duration::from_millis(500);

/// Where typing goes in the field that has the focus, going by the inputs so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Caret {
    #[default]
    AtTheEnd,
    OverAll,
    Unknown,
}

impl View<'_> {
    /// What the step acts on: its anchor, or else whatever has the focus.
    pub(super) fn target(&mut self, step: &Step) -> Result<Found, Stop> {
        if let Some(anchor) = anchor(step) {
            return find(self.tree, self.surface, anchor, self.values, self.walk.vision.as_deref());
        }
        let clicked =
            self.walk.clicked.as_ref().filter(|(document, _)| *document == self.tree.screen.document);
        let clicked = clicked.map(|(_, uid)| *uid);
        let anchors = anchors(self.surface)?;
        let mut focus = anchors.focused().map_err(trouble)?.unwrap_or_default();
        let kind = |uid| Some(self.tree.control(self.tree.by_uid(uid)?)?.kind.as_str());
        let label = step.field_label.clone().filter(|label| !label.is_empty() && step.enters_a_value());
        if let Some(uid) = clicked.filter(|uid| kind(*uid) == Some("select")) {
            focus = Candidate { uid, ..Candidate::default() };
        } else if let Some(name) = label.filter(|label| {
            anchors.sees_the_page() && clicked != Some(focus.uid) && !focus.names.contains(label)
        }) {
            // The order of the fields may have changed under a Tab.
            let missing = format!("the {} field does not have the focus", quoted(&name));
            let search = Search { locator: Locator { name, ..Locator::default() }, ..Search::default() };
            let mut fields = anchors.find(&search).map_err(trouble)?;
            fields.retain(|one| {
                one.by == By::Name && self.tree.by_uid(one.uid).is_some_and(|at| self.tree.is_field(at))
            });
            [focus] = <[Candidate; 1]>::try_from(fields).map_err(|_| Stop::new(StopKind::Screen, missing))?;
        }
        Ok(Found { candidate: focus, record: None, unread: false })
    }

    pub(super) fn input(&self, step: &Step, found: &Found, gesture: Gesture) -> Input {
        Input {
            document: self.tree.screen.document.clone(),
            uid: found.candidate.uid,
            gesture,
            watch: found.candidate.row.into_iter().filter(|_| found.record.is_some()).collect(),
            dialog: step.dialog.clone(),
        }
    }

    /// Before a step with a picture to check: is its target drawn as it was, and where it was?
    pub(super) fn compare_the_drawing(&mut self, step: &Step) {
        let mut checks = step.anchored.iter().flat_map(|anchored| &anchored.expect);
        let is_wanted = checks.any(|check| check.region.is_some()) && self.walk.vision.is_some();
        let compared = anchor(step).filter(|_| is_wanted).and_then(|anchor| {
            let screen = Picture::from_png(&self.surface.screenshot()?)?;
            let template = Picture::from_png(&anchor.template_png)?;
            screen.crop(anchor.region)?.is_like(&template, Likeness::Close).then(|| screen.size())
        });
        self.walk.drawn_as_shown = compared;
    }

    /// The value of the option that `text` means. A parameter's choice is noted for the record check.
    fn choose(&mut self, step: &Step, list: &Control, text: &str) -> Result<String, Stop> {
        let now = option_for(list, text)?.value.clone();
        if let Some((name, example)) = step.param.as_ref().and_then(|it| self.values.shown.get_key_value(it))
            && let Ok(shown) = option_for(list, example)
        {
            let names = vec![name.clone(), list.field.clone(), list.label.clone()];
            self.walk.chosen.retain(|earlier| earlier.names != names);
            self.walk.chosen.push(Chosen { names, shown: shown.value.clone(), now: now.clone() });
        }
        Ok(now)
    }

    /// The whole value of a text field once `text` has been typed into it.
    fn after_typing(
        &self,
        field: &Control,
        is_ours: bool,
        is_saved: bool,
        text: &str,
    ) -> Result<String, Stop> {
        // The record check expects this text and nothing more, whatever the app filled in beforehand.
        let replaces =
            self.walk.caret == Caret::OverAll || (!is_ours && (is_saved || text.starts_with(&field.value)));
        Ok(match self.walk.caret {
            _ if field.kind == "date" => iso_date(text).unwrap_or_else(|| text.to_owned()),
            _ if replaces || field.value.is_empty() => text.to_owned(),
            Caret::Unknown => {
                return Err(Stop::new(
                    StopKind::Screen,
                    "the program types into the middle of a field's text, which cannot be checked",
                ));
            }
            _ => format!("{}{text}", field.value),
        })
    }
}

impl Runner<'_> {
    /// A click or a key.
    pub(super) fn press(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        let (began, fence) = (self.world.clock.elapsed(), self.fence.clone());
        let has_saved = self.attempt.standing().intent.is_some();
        let (found, point) = self.view(surface, step, IDLE_FOR_TARGET, |mut view| {
            let (found, tree) = (view.target(step)?, view.tree);
            let (uid, document) = (found.candidate.uid, tree.screen.document.clone());
            let at = tree.by_uid(uid);
            let field = at.filter(|at| tree.is_field(*at)).and_then(|at| tree.control(at));
            let key = step.key.as_deref().filter(|_| step.action == Action::Key);
            // A list is chosen from without being opened, so the inputs that open and close it are not given.
            let is_open = view.walk.clicked == Some((document.clone(), uid));
            if field.is_some_and(|field| field.kind == "select")
                && key.is_none_or(|key| is_open && ["Enter", "Escape"].contains(&key))
            {
                view.walk.clicked = key.is_none().then_some((document, uid));
                return Ok(Ok((found, [0, 0])));
            }
            let sends = if key.is_some() { is_a_press(step) } else { field.is_none() };
            let asks_for_a_password =
                tree.all().any(|at| !tree.node(at).hidden && tree.control(at).is_some_and(|one| one.secret));
            let may_write = step.anchored.as_ref().is_some_and(|it| it.may_write) && !asks_for_a_password;
            fence.enter(match sends {
                _ if has_saved => Moment::Afterwards,
                true => Moment::Pressing { may_write },
                false => Moment::Filling,
            });
            view.compare_the_drawing(step);
            let input = view.input(step, &found, gesture(step));
            let point = match act(view.surface, &input)? {
                Ok(point) => point,
                Err(stop) => return Ok(Err(stop)),
            };
            let walk = view.walk;
            if may_write && !walk.sees_the_page {
                walk.unseen_write.get_or_insert_with(|| step.id.clone());
            }
            match (key, at.zip(field)) {
                (None, Some((at, toggle))) if is_a_toggle(toggle) => {
                    let checked =
                        toggle.kind == "radio" || toggle.checked == (step.action == Action::DoubleClick);
                    walk.form.note(tree, at, Some(checked.to_string()), false, true);
                }
                (None, None)
                    if at.is_some_and(|at| {
                        tree.closest(at, &["option", "listitem", "menuitem"]).is_some()
                    }) =>
                {
                    walk.form.edited(None)
                }
                (Some(key), _) if key != "Tab" => walk.form.edited(Some(uid)),
                _ => {}
            }
            if sends {
                walk.form.pressed();
            }
            if let Some(text) = found.record.clone().filter(|_| opens_a_row(step) && field.is_none()) {
                // A later row with no number in it is a menu or a choice, and no other record.
                let opened = Opened::new(tree, found.candidate.row, text);
                if walk.opened.is_none() || opened.has_a_number() {
                    walk.opened = Some(opened);
                }
            }
            walk.caret = caret_after(step, field);
            if key.is_none_or(|key| key == "Tab") {
                walk.clicked = key.is_none().then_some((document, uid));
            }
            Ok(Ok((found, point)))
        })??;
        report(step, &found, point, self.ms_since(began), result);
        Ok(())
    }

    pub(super) fn type_into(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        let (began, fence, text) =
            (self.world.clock.elapsed(), self.fence.clone(), value(step, &self.inputs));
        let effects = self.job.workflow.save_step().map_or(&[][..], |save| &save.effects);
        let mut expected = effects.iter().flat_map(Effect::values);
        let is_saved = expected
            .any(|it| (it.param.is_some() && it.param == step.param) || it.literal.as_ref() == Some(&text));
        let moment =
            if self.attempt.standing().intent.is_some() { Moment::Afterwards } else { Moment::Filling };
        let (found, point, readable) = self.view(surface, step, IDLE_FOR_TARGET, |mut view| {
            let (found, tree) = (view.target(step)?, view.tree);
            let at = tree.by_uid(found.candidate.uid).filter(|at| tree.is_field(*at));
            let (whole, is_a_list) = match at.and_then(|at| tree.control(at)) {
                Some(list) if list.kind == "select" => (view.choose(step, list, &text)?, true),
                Some(field) => {
                    let is_ours = view.walk.form.has(&tree.screen.document, found.candidate.uid);
                    (view.after_typing(field, is_ours, is_saved, &text)?, false)
                }
                None if view.walk.sees_the_page => {
                    return Err(Stop::new(StopKind::Screen, "no field has the focus"));
                }
                None => (text.clone(), false),
            };
            let gesture = if is_a_list {
                Gesture::Choose(whole.clone())
            } else {
                Gesture::SetText { text: whole.clone(), secret: step.secret }
            };
            fence.enter(moment);
            let input = view.input(step, &found, gesture);
            let landed = act(view.surface, &input)?;
            at.into_iter()
                .for_each(|at| view.walk.form.note(tree, at, Some(whole.clone()), step.secret, is_saved));
            view.walk.caret = Caret::AtTheEnd;
            Ok(landed.map(|point| (found, point, at.map(|_| is_a_list))))
        })??;
        report(step, &found, point, self.ms_since(began), result);

        let before = readable.is_none().then(|| self.screen.clone());
        let held = self.view(surface, step, IDLE_FOR_VALUE, |view| match &before {
            Some(before) if before == view.tree.screen && !text.trim().is_empty() => {
                Err(Stop::new(StopKind::WrongValue, "typing changed nothing on the screen"))
            }
            Some(_) => Ok(()),
            None => view.walk.form.check_last(view.tree, view.inputs),
        });
        result.input_verified = (readable.is_some() || held.is_err()).then_some(held.is_ok());
        result.not_evaluated.extend(readable.is_none().then(|| "the field's value".to_owned()));
        held?;
        let commit = step
            .anchored
            .as_ref()
            .and_then(|it| it.selection_commit_key.clone())
            .filter(|_| readable != Some(true));
        commit.map_or(Ok(()), |key| {
            let press =
                Step { action: Action::Key, key: Some(key), timeout_s: step.timeout_s, ..Step::default() };
            self.press(surface, &press, &mut StepResult::default())
        })
    }
}

pub(super) fn gesture(step: &Step) -> Gesture {
    match step.action {
        Action::Key => {
            Gesture::Press { key: step.key.clone().unwrap_or_default(), modifiers: step.modifiers.clone() }
        }
        Action::DoubleClick => Gesture::DoubleClick,
        _ => Gesture::Click,
    }
}

fn caret_after(step: &Step, field: Option<&Control>) -> Caret {
    let is_a_chord = step.modifiers.iter().any(|held| held == "Control" || held == "Meta");
    match step.key.as_deref().filter(|_| step.action == Action::Key) {
        Some("a" | "A") if is_a_chord => Caret::OverAll,
        Some("Tab") => Caret::OverAll,
        Some("Home" | "ArrowLeft" | "ArrowUp") if field.is_some() => Caret::Unknown,
        None if step.action == Action::DoubleClick => Caret::OverAll,
        _ => Caret::AtTheEnd,
    }
}

/// The keys that fill a date field go month, day, year in the browser that the reference records with.
fn iso_date(keys: &str) -> Option<String> {
    let parted = || Some(format!("{}/{}/{}", keys.get(..2)?, keys.get(2..4)?, keys.get(4..)?));
    rewrite(keys, Form::DateFromMonthFirst, None)
        .or_else(|| rewrite(&parted()?, Form::DateFromMonthFirst, None))
}

fn report(step: &Step, found: &Found, point: [i64; 2], elapsed_ms: f64, result: &mut StepResult) {
    result.resolution = anchor(step).map(|_| Resolution {
        rung: found.rung().to_owned(),
        point,
        confidence: 1.0,
        elapsed_ms,
    });
    result.identity = found.record.clone().map(|observed| Identity {
        status: "verified".to_owned(),
        mode: if found.candidate.read.is_some() { "context" } else { "structured" }.to_owned(),
        coverage: 1.0,
        observed,
        ..Identity::default()
    });
    result.not_evaluated.extend(found.unread.then(|| "what stands beside the target".to_owned()));
}
