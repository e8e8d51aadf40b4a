//! The steps that take several inputs: choosing a suggestion, picking a date, opening a hover menu.

use super::{IDLE_FOR_TARGET, IDLE_FOR_VALUE, Runner, act, check_entry, value};
use crate::inputs::Inputs;
use crate::ports::{Gesture, Input, Surface};
use crate::screen::Tree;
use crate::screen::locate::{label, locate};
use crate::text::{mentions, quoted, tidy};
use crate::value::{same_number, same_text};
use crate::widgets::calendar::{self, Month};
use crate::widgets::{drag, mask, several, suggested, suggestion};
use jiff::civil::Date;
use oaf_model::report::{StepResult, Stop, StopKind};
use oaf_model::screen::{Control, Screen};
use oaf_model::target::Target;
use oaf_model::widget::{Calendar, Suggestion, Widget};
use oaf_model::workflow::Step;
use std::time::Duration;

/// Lists wait about 300 ms for the typing to end before they ask the app.
const IDLE_FOR_SUGGESTIONS: Duration = Duration::from_millis(700);
/// Enough for a date of birth.
const MOST_MONTHS: u32 = 130 * 12;
/// The first day that is picked shows the month, and one more may be needed after a calendar has slid.
const MOST_PICKS: usize = 4;

fn input(tree: &Tree, at: usize, gesture: Gesture) -> Input {
    super::obstacles::gesture_at(tree.screen, tree.node(at).uid, gesture)
}

pub(super) fn gesture(tree: &Tree, at: usize, step: &Step, inputs: &mut Inputs) -> Result<Gesture, Stop> {
    let text = value(step, inputs);
    let unfit =
        |why: String| Stop::new(StopKind::WrongValue, format!("{} {why}", label(&step.target, inputs)));
    Ok(match &step.widget {
        Some(Widget::RightButton) => Gesture::RightClick,
        Some(Widget::Download) => Gesture::Download,
        Some(Widget::Drag(place)) => Gesture::DragOnto(tree.node(drag::find(tree, place, inputs)?).uid),
        Some(Widget::File) => Gesture::Upload(
            step.param.as_ref().and_then(|name| inputs.files.get(name)).cloned().unwrap_or(text),
        ),
        Some(Widget::Calendar(taught)) => {
            let written = calendar::wanted(&taught.format, &text)
                .and_then(|date| calendar::write(&taught.format, date));
            Gesture::SetText { text: written.unwrap_or(text), secret: false }
        }
        Some(Widget::Amount(_)) if text.is_empty() => Gesture::TypeKeys(text),
        Some(Widget::Amount(amount)) => Gesture::TypeKeys(
            mask::keys(&text, *amount).ok_or_else(|| unfit(format!("cannot take {}", quoted(&text))))?,
        ),
        Some(Widget::Punctuated) => Gesture::TypeKeys(mask::bare(&text)),
        Some(Widget::Several) => {
            let options = tree.control(at).map_or(&[][..], |control| &control.options);
            let chosen = several::listed(&text, options).map_err(|why| unfit(format!("has {why}")))?;
            // The app gets them in the select's order, and the checks must expect that.
            inputs.params.extend(step.param.clone().map(|name| (name, several::value_of(&chosen))));
            Gesture::ChooseAll(chosen.iter().map(|option| option.value.clone()).collect())
        }
        Some(Widget::Suggestion(_)) | None => Gesture::Click,
    })
}

/// Whether a widget's field shows the value, in its own way.
pub(super) fn shows(step: &Step, field: &Control, wanted: &str) -> bool {
    let held = field.value.as_str();
    match &step.widget {
        Some(Widget::Calendar(taught)) => calendar::parse(&taught.format, held)
            .is_some_and(|date| Some(date) == calendar::wanted(&taught.format, wanted)),
        // Until the field is left, it may still hold the keys as they were typed.
        Some(Widget::Amount(amount)) => mask::number(wanted, *amount).is_some_and(|number| {
            let readings = [
                Some(amount.shown_point),
                amount.typed_point.filter(|_| mask::keys(wanted, *amount).as_deref() == Some(held)),
            ];
            readings
                .into_iter()
                .flatten()
                .find_map(|point| mask::plain(held, point))
                .is_some_and(|shown| same_number(&shown, &number))
        }),
        Some(Widget::Punctuated) => mask::bare(held) == mask::bare(wanted),
        Some(Widget::Several) => {
            several::listed(wanted, &field.options).is_ok_and(|chosen| several::value_of(&chosen) == held)
        }
        _ => same_text(held, wanted),
    }
}

/// Rests the pointer on the innermost of the step's menus that can be seen. A failure shows as a missing control.
pub(super) fn hover(screen: &Screen, step: &Step, inputs: &Inputs, surface: &mut dyn Surface) {
    if let Some(tree) = &(!step.hover.is_empty()).then(|| Tree::new(screen))
        && locate(tree, &step.target, inputs).is_err()
        && let Some(found) = step.hover.iter().rev().find_map(|menu| locate(tree, menu, inputs).ok())
    {
        let _ = surface.act(&input(tree, found.node, Gesture::Hover));
    }
}

impl Runner<'_> {
    /// Gives an input to the node that `find` picks, as soon as there is one.
    fn work(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        gesture: &Gesture,
        find: impl Fn(&Tree, &Inputs) -> Result<usize, Stop>,
    ) -> Result<(), Stop> {
        // The step's own control may well be behind the widget's popup.
        let part = Step { timeout_s: step.timeout_s, ..Step::default() };
        let landed = self.until(surface, &part, IDLE_FOR_TARGET, |inputs, screen, surface| {
            let tree = Tree::new(screen);
            act(surface, &input(&tree, find(&tree, inputs)?, gesture.clone()))
        });
        landed?.map(drop)
    }

    fn work_on(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        target: &Target,
        gesture: &Gesture,
    ) -> Result<(), Stop> {
        self.work(surface, step, gesture, |tree, inputs| Ok(locate(tree, target, inputs)?.node))
    }

    pub(super) fn pick_suggestion(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        taught: &Suggestion,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        let wanted = suggested(taught, &self.inputs)?;
        if wanted.trim().is_empty() {
            return Ok(());
        }
        let mut picked = self.perform(surface, step, IDLE_FOR_SUGGESTIONS, result);
        let shorter =
            suggestion::shorter_queries(&wanted).into_iter().map(|query| (query, IDLE_FOR_SUGGESTIONS));
        for (query, idle) in shorter.chain([(wanted.clone(), IDLE_FOR_TARGET / 2)]) {
            let is_missing = picked.as_ref().is_err_and(|stop| stop.kind == StopKind::WrongRecord);
            if is_missing && self.work_on(surface, step, &taught.field, &Gesture::TypeKeys(query)).is_ok() {
                picked = self.perform(surface, step, idle, result);
            }
        }
        picked?;
        if !taught.fills {
            return Ok(());
        }
        let tree = Tree::new(&self.screen);
        let option = suggestion::find(&tree, &step.target, taught, &wanted).map(|at| tree.text(at))?;
        let document = self.screen.document.clone();
        let held = self.until(surface, step, IDLE_FOR_VALUE, |inputs, screen, _| {
            let tree = Tree::new(screen);
            let field = locate(&tree, &taught.field, inputs).ok().filter(|_| screen.document == document);
            match field.map(|found| tree.says(found.node)) {
                Some(held) if !(mentions(&held, &tidy(&wanted)) && mentions(&option, &held)) => {
                    let reason = format!(
                        "{} does not hold the suggestion that was chosen",
                        label(&taught.field, inputs)
                    );
                    Err(Stop::new(StopKind::WrongValue, reason)
                        .expected(quoted(&wanted), vec![quoted(&held)]))
                }
                _ => Ok(()),
            }
        });
        result.input_verified = Some(held.is_ok());
        held
    }

    pub(super) fn enter_date(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        taught: &Calendar,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        self.perform(surface, step, IDLE_FOR_TARGET, result)?;
        let tree = Tree::new(&self.screen);
        let field = locate(&tree, &step.target, &self.inputs)?.node;
        if tree.control(field).is_some_and(|control| !control.read_only) {
            // Leaving the field makes its calendar take the date, and close.
            self.work_on(
                surface,
                step,
                &step.target,
                &Gesture::Press { key: "Tab".to_owned(), modifiers: Vec::new() },
            )?;
            if self.holds(surface, step).is_ok() {
                return Ok(());
            }
        } else if check_entry(&tree, field, step, &self.inputs).is_ok() {
            return Ok(());
        }
        if let Some(wanted) = calendar::wanted(&taught.format, &value(step, &self.inputs)) {
            self.pick_date(surface, step, taught, wanted)?;
        }
        self.holds(surface, step)
    }

    fn pick_date(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        taught: &Calendar,
        wanted: Date,
    ) -> Result<(), Stop> {
        let missing = |what: &str| Stop::new(StopKind::Screen, format!("the calendar {what}"));
        let month = |tree: &Tree, inputs: &Inputs| {
            let field = locate(tree, &step.target, inputs)?.node;
            Month::all(tree, field).into_iter().next().ok_or_else(|| missing("did not open"))
        };
        let mut shown = self.date_held(surface, step, taught, None)?;
        for pick in 0..MOST_PICKS {
            let opener = taught.opener.as_ref().unwrap_or(&step.target);
            // One that is open already may be another field's, or about to close.
            if pick == 0
                || self
                    .until(surface, step, Duration::ZERO, |inputs, screen, _| {
                        month(&Tree::new(screen), inputs)
                    })
                    .is_err()
            {
                self.work_on(surface, step, opener, &Gesture::Click)?;
            }
            let in_months = |date: Date| i32::from(date.year()) * 12 + i32::from(date.month());
            let away = shown.map_or(0, |shown| in_months(wanted) - in_months(shown));
            if away.unsigned_abs() > MOST_MONTHS {
                return Err(missing("is over 130 years from that date"));
            }
            for _ in 0..away.unsigned_abs() {
                self.work(surface, step, &Gesture::Click, |tree, inputs| {
                    month(tree, inputs)?
                        .turner(tree, away > 0)
                        .ok_or_else(|| missing("cannot be turned that far"))
                })?;
            }
            self.work(surface, step, &Gesture::Click, |tree, inputs| {
                let month = month(tree, inputs)?;
                let any_day =
                    || (1..=28).rev().find_map(|day| month.day(tree, day)).filter(|_| shown.is_none());
                month
                    .day(tree, wanted.day())
                    .or_else(any_day)
                    .ok_or_else(|| missing("does not offer that day"))
            })?;
            if let Some(confirm) = &taught.confirm {
                self.work_on(surface, step, confirm, &Gesture::Click)?;
            }
            shown = self.date_held(surface, step, taught, Some(shown))?;
            if shown == Some(wanted) {
                break;
            }
        }
        Ok(())
    }

    /// The field's date, once it differs from `before` or the page has come to rest.
    fn date_held(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        taught: &Calendar,
        before: Option<Option<Date>>,
    ) -> Result<Option<Date>, Stop> {
        let mut held = None;
        let changed = self.until(surface, step, IDLE_FOR_VALUE, |inputs, screen, _| {
            let tree = Tree::new(screen);
            held = calendar::parse(&taught.format, &tree.says(locate(&tree, &step.target, inputs)?.node));
            if before == Some(held) {
                Err(Stop::new(StopKind::WrongValue, "the calendar set no date"))
            } else {
                Ok(())
            }
        });
        match changed {
            Err(stop) if stop.kind != StopKind::WrongValue => Err(stop),
            _ => Ok(held),
        }
    }
}
