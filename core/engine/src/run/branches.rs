//! The branches that the screen decides: before the save, and between its input and its request.

use super::Runner;
use super::saving::look_once;
use super::step::IDLE_FOR_TARGET;
use crate::graph::{self, is_shown};
use crate::inputs::Inputs;
use crate::ports::{Input, Surface};
use crate::save::SavePermit;
use crate::screen::locate::{listed, locate};
use crate::screen::{Tree, overlay};
use oaf_model::ledger::Delivery;
use oaf_model::report::{StepResult, Stop, StopKind};
use oaf_model::screen::Screen;
use oaf_model::workflow::{Step, When};
use std::collections::BTreeSet;
use std::time::Duration;

/// A dialog may come over a page that is already drawn, so the page must rest this long before a run goes on.
const QUIET: Duration = Duration::from_millis(600);
/// For a page that never rests.
const QUIET_LIMIT_S: f64 = 3.0;

/// What a run has decided so far.
#[derive(Default)]
pub(super) struct Decisions {
    /// The first steps of the branches that were not taken.
    passed_over: BTreeSet<String>,
    /// One of them, whose dialog or field has come after all.
    late: Option<String>,
    /// The page has had its time since the last input.
    has_waited: bool,
}

impl Runner<'_> {
    /// Does a step if this run takes it, and first any earlier branch that comes late.
    pub(super) fn step(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        if step.implied && !step.saves() {
            result.skipped = step.when.is_some();
            return Ok(());
        }
        // Each turn uses up a branch.
        loop {
            self.decisions.late = None;
            let done = self.takes(surface, step).and_then(|takes| {
                result.skipped = !takes;
                if takes { self.take_on_this_path(surface, step, result) } else { Ok(()) }
            });
            match self.decisions.late.take().filter(|_| done.is_err()) {
                Some(head) => self.take_late(surface, &head)?,
                None => return done,
            }
        }
    }

    pub(super) fn passes_over(&self, step: &Step) -> bool {
        (step.implied && step.when.is_some())
            || self.decisions.passed_over.iter().any(|head| step.is_in_branch(head))
    }

    /// Ends the wait for `step` if the screen now shows a branch that was passed over.
    pub(super) fn yield_to_a_late_branch(&mut self, step: &Step) -> Result<(), Stop> {
        if self.decisions.passed_over.is_empty() || self.attempt.standing().intent.is_some() {
            return Ok(());
        }
        let tree = Tree::new(&self.screen);
        let is_its_own = |head: &Step| {
            head.target == step.target
                || (!head.target.question.is_empty() && head.target.question == step.target.question)
        };
        let mut heads =
            self.job.workflow.steps.iter().filter(|it| self.decisions.passed_over.contains(&it.id));
        let Some(head) = heads.find(|head| !is_its_own(head) && is_shown(&tree, head, &self.inputs)) else {
            return Ok(());
        };
        self.decisions.late = Some(head.id.clone());
        Err(Stop::new(StopKind::Screen, format!("it is too late to {}", head.intent)))
    }

    pub(super) fn has_a_late_branch(&self) -> bool {
        self.decisions.late.is_some()
    }

    fn takes(&mut self, surface: &mut dyn Surface, step: &Step) -> Result<bool, Stop> {
        self.decisions.passed_over.remove(&step.id);
        let takes = match &step.when {
            None => true,
            Some(When::After(head)) => return Ok(!self.decisions.passed_over.contains(head)),
            Some(When::Shown { .. }) => self.decide(surface, step)?,
            Some(When::EachLine { param, .. }) => {
                return Err(Stop::new(StopKind::WrongValue, format!("the lines of {param} were not read")));
            }
            Some(_) => graph::holds(step, &self.inputs.params) == Some(true),
        };
        if !takes {
            self.decisions.passed_over.insert(step.id.clone());
        }
        Ok(takes)
    }

    /// Waits until one of the ways on is there. If none comes, the next step says what is missing.
    fn decide(&mut self, surface: &mut dyn Surface, head: &Step) -> Result<bool, Stop> {
        let whole = self.whole;
        let later =
            || whole.steps.iter().skip_while(|step| step.id != head.id).skip(1).filter(|it| !it.implied);
        let is_open = |step: &&Step| matches!(step.when, Some(When::Shown { .. } | When::After(_)));
        let (siblings, onward) = (later().take_while(is_open), later().find(|step| !is_open(step)));
        let which = |tree: &Tree, inputs: &Inputs| match is_shown(tree, head, inputs) {
            true => Some(true),
            false => siblings.clone().any(|other| is_shown(tree, other, inputs)).then_some(false),
        };
        let goes_on = |tree: &Tree, inputs: &Inputs| {
            onward.is_some_and(|step| match crate::widgets::find(tree, step, inputs) {
                Ok(found) => overlay::check(tree, found.node, &step.target).is_ok(),
                Err(_) => !listed(tree, &step.target, inputs).is_empty(),
            })
        };
        // With no target, the wait dismisses banners and nothing more.
        let mut wait = Step { timeout_s: head.timeout_s, ..Step::default() };
        let idle = if self.decisions.has_waited { Duration::ZERO } else { IDLE_FOR_TARGET };
        let mut found = self.until(surface, &wait, idle, |inputs, screen, _| {
            let tree = Tree::new(screen);
            match which(&tree, inputs) {
                None if screen.busy || !goes_on(&tree, inputs) => Err(Stop::default()),
                which => Ok(which),
            }
        });
        if found == Ok(None) && !self.decisions.has_waited {
            wait.timeout_s = QUIET_LIMIT_S;
            found = self.until(surface, &wait, QUIET, |inputs, screen, _| {
                which(&Tree::new(screen), inputs).map(Some).ok_or_else(Stop::default)
            });
        }
        let found = found.or_else(|stop| if stop == Stop::default() { Ok(None) } else { Err(stop) })?;
        self.decisions.has_waited = true;
        if found == Some(true) {
            self.check_is_given(head)?;
        }
        Ok(found == Some(true))
    }

    fn check_is_given(&self, head: &Step) -> Result<(), Stop> {
        let own = graph::own_params(self.whole, head);
        if own.is_empty() || own.iter().any(|name| graph::is_given(&self.inputs.params, name)) {
            return Ok(());
        }
        let reason = format!("for this record the app asks for {}, which was not given", own.join(" and "));
        Err(Stop::new(StopKind::WrongValue, reason))
    }

    /// A save is checked for what this run has entered.
    fn take_on_this_path(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        self.decisions.has_waited = false;
        if !step.saves() || self.decisions.passed_over.is_empty() {
            return self.take(surface, step, result);
        }
        let (mut save, request) = (step.clone(), self.job.traffic.save.clone());
        for head in &self.decisions.passed_over {
            let branch = self.job.workflow.steps.iter().filter(|step| step.is_in_branch(head));
            graph::leave_out(&branch.cloned().collect::<Vec<_>>(), &mut save, &mut self.job.traffic.save);
        }
        let done = self.take(surface, &save, result);
        self.job.traffic.save = request;
        done
    }

    fn take_late(&mut self, surface: &mut dyn Surface, head: &str) -> Result<(), Stop> {
        self.decisions.passed_over.remove(head);
        // A yes was for the form as it stood.
        self.approved = None;
        let workflow = self.job.workflow;
        for step in workflow.steps.iter().filter(|step| step.is_in_branch(head)) {
            if step.id == head {
                self.check_is_given(step)?;
            }
            let (step_id, intent) = (step.id.clone(), step.intent.clone());
            let mut result = StepResult { step_id, intent, ..StepResult::default() };
            let done = self.step(surface, &Step { when: None, ..step.clone() }, &mut result);
            result.ok = done.is_ok();
            if let Some(place) = self.results.iter_mut().rfind(|earlier| earlier.step_id == step.id) {
                *place = result;
            }
            done?;
        }
        Ok(())
    }

    /// Spends the permit. If the page then asks a question that was taught, the same permit covers the answer:
    /// the fence still lets out one request, with this run's values.
    pub(super) fn spend(
        &mut self,
        surface: &mut dyn Surface,
        permit: SavePermit,
        input: &Input,
        save: &Step,
    ) -> Delivery {
        if self.whole.window.is_some() || save.then.is_empty() {
            return surface.save(permit, input);
        }
        let mut answers =
            Answers { save, steps: &self.job.workflow.steps, given: Vec::new(), complaint: None };
        // The check was resolved on the page as it was before the question.
        let mut inputs = self.inputs.clone();
        let mut last = None;
        let mut delivery = surface.save_and_answer(permit, input, &mut |screen, missed| {
            answers.given.truncate(answers.given.len().saturating_sub(usize::from(missed)));
            last = Some(screen.clone());
            answers.next(screen, &mut inputs)
        });
        if let Delivery::NotSent { stop } = &mut delivery {
            let is_refused = self.fence.passage() != crate::fence::Passage::Nothing;
            if let Some(complaint) = answers.complaint.filter(|_| !is_refused) {
                *stop = complaint;
            }
            self.screen = last.unwrap_or_else(|| self.screen.clone());
        }
        delivery
    }
}

/// The confirmations of one save. Each is answered at most once.
struct Answers<'s> {
    save: &'s Step,
    steps: &'s [Step],
    given: Vec<&'s str>,
    /// What the latest screen was not answered for.
    complaint: Option<Stop>,
}

impl Answers<'_> {
    fn next(&mut self, screen: &Screen, inputs: &mut Inputs) -> Option<Input> {
        let (tree, save) = (Tree::new(screen), self.save);
        let is_due = |step: &&Step| match &step.when {
            _ if self.given.contains(&step.id.as_str()) => false,
            Some(When::After(head)) => self.given.contains(&head.as_str()),
            _ => is_shown(&tree, step, inputs),
        };
        let Some(step) = save.then.iter().find(is_due) else {
            let pressed = locate(&tree, &save.target, inputs).ok();
            self.complaint = pressed.and_then(|found| overlay::check(&tree, found.node, &save.target).err());
            return None;
        };
        let is_watched = |entry: &&Step| step.form.contains(&entry.id) && save.form.contains(&entry.id);
        let entries: Vec<_> = self.steps.iter().filter(is_watched).collect();
        let look = locate(&tree, &step.target, inputs)
            .and_then(|found| overlay::check(&tree, found.node, &step.target))
            .and_then(|()| look_once(screen, step, &entries, inputs));
        self.complaint = look.as_ref().err().cloned();
        let input = look.ok()?.aim.input;
        self.given.push(&step.id);
        Some(input)
    }
}
