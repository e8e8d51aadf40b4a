//! Walks a program in the reference's own format. Its save goes through `saving`, like any other.

mod input;
mod save;

use super::step::{IDLE_FOR_TARGET, value};
use super::{Progress, Runner, surface_stop};
use crate::anchored::expect::{Sight, describe};
use crate::anchored::find::{anchors, trouble};
use crate::anchored::form::Form;
use crate::anchored::identity::{Values, ids_beside};
use crate::anchored::literals::{Chosen, follow_choices};
use crate::anchored::opened::Opened;
use crate::anchored::vision::Vision;
use crate::anchored::{anchor, payload};
use crate::fence::Passage;
use crate::fence::untaught::Moment;
use crate::inputs::Inputs;
use crate::ports::Surface;
use crate::save::Prepared;
use crate::screen::Tree;
use oaf_model::anchor::{OnUnmet, Predicate};
use oaf_model::ledger::Delivery;
use oaf_model::report::{Cause, Outcome, Report, StepResult, Stop, StopKind};
use oaf_model::screen::{Screen, Uid};
use oaf_model::workflow::Step;
use std::sync::Arc;
use std::time::Duration;

/// What such a run has learned on its way.
#[derive(Default)]
pub(super) struct Walk {
    form: Form,
    /// The latest row that was confirmed and opened.
    opened: Option<Opened>,
    /// The control that was clicked last, with its document, while nothing has moved the focus since.
    clicked: Option<(String, Uid)>,
    caret: input::Caret,
    chosen: Vec<Chosen>,
    /// The store as it was before anything could have written.
    untouched: Option<Prepared>,
    /// An irreversible step was given to a surface that shows no requests.
    unseen_write: Option<String>,
    sees_the_page: bool,
    vision: Option<Box<dyn Vision>>,
    /// The size of the screen, if this step's target was drawn just as in the demonstration.
    drawn_as_shown: Option<[i64; 2]>,
    /// How the save's target was found, and whether its screen confirmed the record.
    at_the_save: (&'static str, bool),
    /// The steps after the save.
    pub later: Vec<StepResult>,
}

/// One observation, with all that is needed to judge it.
struct View<'a> {
    walk: &'a mut Walk,
    tree: &'a Tree<'a>,
    inputs: &'a Inputs,
    values: Values<'a>,
    surface: &'a mut dyn Surface,
}

impl Runner<'_> {
    /// Without it, a picture counts only where it is the same pixel for pixel, and no text is read from one.
    pub fn with_vision(mut self, vision: Box<dyn Vision>) -> Self {
        self.walk.vision = Some(vision);
        self
    }

    pub(super) fn anchored_steps(&mut self, surface: &mut dyn Surface) -> Result<(), Stop> {
        let workflow = self.job.workflow;
        self.check_setup()?;
        self.walk.sees_the_page = anchors(surface)?.sees_the_page();
        self.fence.go_by_values(payload(workflow).iter().map(|step| value(step, &self.inputs)).collect());
        let unreachable = |error| surface_stop(error).because(Cause::AppUnreachable);
        surface.open(self.job.url, Arc::clone(&self.fence)).map_err(unreachable)?;
        self.note_untouched_store();
        for (index, step) in workflow.steps.iter().enumerate() {
            let is_later = self.attempt.standing().intent.is_some();
            if is_later && !self.save_stands() {
                break;
            }
            let (number, of) = (index + 1, workflow.steps.len());
            (self.world.progress)(Progress::Step { number, of, intent: &step.intent });
            let began = self.world.clock.elapsed();
            let (step_id, intent) = (step.id.clone(), step.intent.clone());
            let mut result = StepResult { step_id, intent, risk: step.risk, ..StepResult::default() };
            let done = self.anchored_step(surface, step, &mut result);
            (result.ok, result.elapsed_ms) = (done.is_ok(), self.ms_since(began));
            result.error = done.as_ref().err().map(|stop| self.inputs.conceal(&stop.reason));
            let has_left = is_later || self.attempt.standing().delivery.is_some();
            if is_later { &mut self.walk.later } else { &mut self.results }.push(result);
            match done {
                Ok(()) => {}
                Err(stop) if !has_left => return self.unless_written_early(stop),
                // With a record check the store has the last word. Without one, the screen was all there was.
                Err(_) if self.world.source.is_some() => break,
                Err(stop) => {
                    let why = self.inputs.conceal(&format!("afterwards, {}", stop.reason));
                    self.attempt.delivered(self.world.ledger, Delivery::Unknown { why });
                    break;
                }
            }
        }
        Ok(())
    }

    fn check_setup(&self) -> Result<(), Stop> {
        let workflow = self.job.workflow;
        let weakest = workflow.save_step().and_then(|save| save.anchored.as_ref()?.weakest_tier);
        if self.world.source.as_ref().zip(weakest).is_some_and(|(source, weakest)| source.tier() > weakest) {
            let lack = "the record source is weaker than the bundle's `minimum_readback`";
            return Err(Stop::new(StopKind::Platform, lack));
        }
        Ok(())
    }

    /// Whether the steps after the save may run. They are not checked, so a save in doubt ends the run.
    fn save_stands(&mut self) -> bool {
        self.fence.enter(Moment::Afterwards);
        if self.world.source.is_none() {
            return matches!(
                self.attempt.standing().delivery,
                Some(Delivery::Sent { status: None | Some(..400) })
            );
        }
        self.read_back();
        self.attempt.standing().outcome() == Outcome::Verified
    }

    fn anchored_step(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        let Some(anchored) = step.anchored.as_deref() else { return Ok(()) };
        if let Some(condition) = &anchored.wait_until {
            self.wait_for(surface, step, condition, condition.timeout_s)??;
        }
        if let Some(guard) = &anchored.guard {
            let may_skip = guard.on_unmet == OnUnmet::Skip;
            let unmet = self.wait_for(
                surface,
                step,
                &guard.predicate,
                if may_skip { 0.0 } else { guard.predicate.timeout_s },
            )?;
            result.skipped = may_skip && unmet.is_err();
            if result.skipped {
                return Ok(());
            }
            unmet?;
        }
        if let Some(by) = anchored.scroll {
            self.view(surface, step, Duration::ZERO, |view| {
                anchors(view.surface)?.scroll(by).map_err(trouble)
            })?;
        } else if step.saves() {
            let mut save = step.clone();
            follow_choices(&mut save.effects, &self.walk.chosen);
            self.anchored_save(surface, &save, result)?;
        } else if step.enters_a_value() {
            self.type_into(surface, step, result)?;
        } else {
            self.press(surface, step, result)?;
        }
        self.check_screen(surface, step, result)
    }

    /// The outer error ends the run whatever the guard says; the inner one is the condition being unmet.
    fn wait_for(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        condition: &Predicate,
        timeout_s: f64,
    ) -> Result<Result<(), Stop>, Stop> {
        let unmet = Stop::new(StopKind::Screen, format!("the condition for {} is not met", step.id));
        let waited = self.view(surface, &Step { timeout_s, ..Step::default() }, Duration::MAX, |view| {
            let sight = Sight::new(view.tree, view.values, view.walk.vision.as_deref());
            match sight.holds(condition, view.surface) {
                Ok(false) => Err(unmet.clone()),
                settled => Ok(settled.map(drop)),
            }
        });
        match waited {
            Err(stop) if stop == unmet => Ok(Err(stop)),
            waited => waited?.map(Ok),
        }
    }

    fn check_screen(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        let checks = step.anchored.as_ref().map_or(&[][..], |anchored| &anchored.expect);
        if checks.is_empty() {
            return Ok(());
        }
        let Screen { url, title, .. } = &self.screen;
        let before = Screen { url: url.clone(), title: title.clone(), ..Screen::default() };
        let other_record = self.opens_another_record();
        // After a checked save, the read-back should not wait for a banner.
        let is_decisive = !(step.saves() && self.world.source.is_some());
        let timeout_s =
            checks.iter().map(|check| check.timeout_s).fold(0.0, f64::max) * f64::from(u8::from(is_decisive));
        let (mut unknown, mut has_failed) = (checks.iter().map(describe).collect(), false);
        let viewport = self.job.workflow.viewport.map(|size| size.map(i64::from));
        let drawn = self.walk.drawn_as_shown.take();
        let is_comparable = is_decisive && drawn.is_some() && drawn == viewport;
        // With no structure, the ids beside the target are all that is known of the row that it opened.
        let of_anchor =
            |anchor| checks.iter().flat_map(|check| ids_beside(anchor, &check.text)).collect::<Vec<_>>();
        let beside =
            anchor(step).filter(|_| !self.walk.sees_the_page).map(of_anchor).unwrap_or_default().join(" ");
        // That row is the demonstration's, whatever this run enters.
        let other_record = other_record && beside.is_empty();
        let mut judge = |view: View<'_>, reads_the_picture: bool| {
            let opened = view.walk.opened.as_ref().map_or(&beside, |opened| &opened.text);
            let sight = Sight::new(view.tree, view.values, view.walk.vision.as_deref());
            let sight = Sight { other_record, opened, is_comparable, reads_the_picture, ..sight };
            let each = checks.iter().map(|check| Ok((check, sight.meets(check, &before, view.surface)?)));
            let verdicts = each.collect::<Result<Vec<_>, Stop>>()?;
            unknown = verdicts
                .iter()
                .filter(|(_, met)| met.is_none())
                .map(|(check, _)| describe(check))
                .collect::<Vec<_>>();
            // A text says more than a picture about what is wrong.
            let unmet = verdicts.into_iter().filter(|(_, met)| *met == Some(false));
            let failed = unmet.min_by_key(|(check, _)| check.text.is_empty());
            has_failed = failed.is_some();
            let Some((check, _)) = failed else { return Ok(()) };
            let kind =
                if sight.names_the_record(&check.text) { StopKind::WrongRecord } else { StopKind::Screen };
            Err(Stop::new(kind, format!("the screen after {} fails its check {}", step.id, describe(check))))
        };
        let within = |timeout_s| Step { timeout_s, ..Step::default() };
        let mut met = self.view(surface, &within(timeout_s), IDLE_FOR_TARGET, |view| judge(view, false));
        // OCR is a page's last resort, so that one that is only slow does not load it.
        let is_lacking = |stop: &Stop| stop.kind == StopKind::Screen && stop.reason.contains("text_present");
        if is_decisive && self.walk.sees_the_page && met.as_ref().is_err_and(is_lacking) {
            met = self.view(surface, &within(0.0), IDLE_FOR_TARGET, |view| judge(view, true));
        }
        result.postconditions_ok =
            if has_failed { Some(false) } else { (met.is_ok() && unknown.is_empty()).then_some(true) };
        result.not_evaluated.extend(unknown);
        met
    }

    /// Whether a parameter that may choose the record differs from the demonstration's.
    fn opens_another_record(&self) -> bool {
        let workflow = self.job.workflow;
        let values = Values { now: &self.inputs.params, shown: &workflow.params };
        // With no row to open, a search that leads straight to the record looks like any other entry.
        let saved = if self.walk.opened.is_some() { payload(workflow) } else { Vec::new() };
        values.changed().any(|(name, ..)| saved.iter().all(|step| step.param.as_ref() != Some(name)))
    }

    /// [`Runner::until`], for a judge that also keeps track of the form and the open record.
    fn view<T>(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        idle: Duration,
        mut judge: impl FnMut(View<'_>) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let (mut walk, shown) = (std::mem::take(&mut self.walk), &self.job.workflow.params);
        let judged = self.until(surface, step, idle, |inputs, screen, surface| {
            let tree = Tree::new(screen);
            walk.form.catch_up(&tree);
            walk.opened.iter_mut().for_each(|opened| drop(opened.notice(&tree)));
            let values = Values { now: &inputs.params, shown };
            judge(View { walk: &mut walk, tree: &tree, inputs, values, surface })
        });
        self.walk = walk;
        judged
    }

    /// Adds what only this kind of run knows.
    pub(super) fn amend_anchored(&self, report: &mut Report) {
        let (steps, later) = (&self.job.workflow.steps, &self.walk.later);
        report.steps_not_reached.drain(..later.len().min(report.steps_not_reached.len()));
        report.results.extend(later.iter().cloned());
        if !self.job.workflow.is_anchored() {
            return;
        }
        report.rung_counts.clear();
        for resolution in report.results.iter().filter_map(|result| result.resolution.as_ref()) {
            *report.rung_counts.entry(resolution.rung.clone()).or_default() += 1;
        }
        let armed = steps.iter().filter_map(anchor).filter(|anchor| anchor.names_a_row()).count();
        (report.identity_applicable_steps, report.identity_armed_steps) = (armed, armed);
        if let Some(envelope) = &mut report.outcome_envelope {
            envelope.required_contracts.identity = armed.max(envelope.passed_contracts.identity);
        }
        let standing = self.attempt.standing();
        let left_unseen = match self.attempt.is_fresh() {
            true => standing.intent.is_some() && self.fence.passage() != Passage::Left,
            false => matches!(standing.delivery, Some(Delivery::Sent { status: None })),
        };
        let is_blind = !self.walk.sees_the_page && !self.screen.nodes.is_empty();
        if let Some(fence) = &mut report.fence {
            fence.kind = if is_blind || left_unseen { "input" } else { "values" }.to_owned();
        }
    }
}
