//! A script's clicks after its save, which leave the page where its next run begins. They change no outcome.

use super::Runner;
use crate::fence::Passage;
use crate::ports::Surface;
use oaf_model::report::StepResult;
use oaf_model::workflow::{Action, Step};

impl Runner<'_> {
    /// With no save, what was entered is taken back instead. The clicks come only once the fence has seen the save leave, since it then holds back any other.
    pub(super) fn lead_on(&mut self, surface: &mut dyn Surface) {
        let workflow = self.job.workflow;
        if self.attempt.standing().delivery.is_none() {
            surface.withdraw();
        }
        let is_confirmed = self.attempt.standing().is_complete() && self.fence.passage() == Passage::Left;
        if !is_confirmed || workflow.is_anchored() || self.done.len() + 1 < self.job.parts.len() {
            return;
        }
        let has_a_target = |step: &Step| step.implied && step.target != Default::default();
        let later = workflow.steps.iter().skip_while(|step| !step.saves()).skip(1);
        for step in later.take_while(|step| has_a_target(step) || step.action == Action::Scroll) {
            let began = self.world.clock.elapsed();
            let (step_id, intent) = (step.id.clone(), step.intent.clone());
            let mut result = StepResult { step_id, intent, ..StepResult::default() };
            let done = match step.action {
                Action::Scroll => Ok(()),
                _ => self.ordinary_step(surface, step, &mut result),
            };
            (result.ok, result.elapsed_ms) = (done.is_ok(), self.ms_since(began));
            result.error = done.as_ref().err().map(|stop| self.inputs.conceal(&stop.reason));
            self.walk.later.push(result);
            if done.is_err() {
                break;
            }
        }
    }
}
