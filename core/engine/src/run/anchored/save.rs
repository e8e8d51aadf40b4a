//! What the save needs when its step has an anchor, and what to say when an earlier step may have written.

use super::input::gesture;
use crate::anchored::opened::check_hidden_keys;
use crate::anchored::{is_a_press, payload};
use crate::fence::untaught::Moment;
use crate::judge::Check;
use crate::ports::{Gesture, Input, Surface};
use crate::run::saving::{Look, look_at};
use crate::run::step::{Aim, IDLE_FOR_TARGET, act};
use crate::run::{Runner, store};
use crate::save::{Prepared, Store};
use crate::screen::Tree;
use oaf_model::ledger::Delivery;
use oaf_model::report::{StepResult, Stop, StopKind};
use oaf_model::workflow::Step;

impl Runner<'_> {
    pub(super) fn anchored_save(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        if self.walk.untouched.is_some() && self.early_write().is_some() {
            // The page that the earlier write brings must have come, so that the store shows that write.
            self.anchored_look(surface, step, false)?;
            let (check, now) = self.read_store(step)?;
            let before = self.walk.untouched.as_ref().map_or(&now.reading, |untouched| &untouched.reading);
            let differs = |effect| {
                store::selected(&check, effect, before) != store::selected(&check, effect, &now.reading)
            };
            if check.effects.iter().any(differs) {
                return Err(Stop::new(StopKind::Screen, "the records changed before the save step"));
            }
        }
        let saved = self.save(surface, step, result);
        let (rung, is_confirmed) = self.walk.at_the_save;
        result.resolution.iter_mut().for_each(|resolution| resolution.rung = rung.to_owned());
        if !is_confirmed {
            result.identity = None;
            result.not_evaluated.extend(self.walk.opened.as_ref().map(|_| "which record is open".to_owned()));
        }
        result.input_verified = result.input_verified.filter(|_| self.walk.sees_the_page);
        saved
    }

    /// Confirms the record and the form. See `look` for `approach`.
    pub(in crate::run) fn anchored_look(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        approach: bool,
    ) -> Result<Look, Stop> {
        let (aim, with_values) = self.view(surface, step, IDLE_FOR_TARGET, |mut view| {
            let tree = view.tree;
            // A wrong record explains a missing control better than the other way round.
            view.walk.opened.as_ref().map_or(Ok(()), |opened| opened.confirm(tree))?;
            let found = view.target(step)?;
            let button = tree.by_uid(found.candidate.uid);
            check_hidden_keys(tree, button, &step.effects, view.inputs)?;
            let fields = view.walk.form.check(tree, button, view.inputs)?;
            let shown = view.walk.opened.as_mut().map(|opened| opened.notice(tree)).unwrap_or_default();
            view.walk.at_the_save = (found.rung(), found.record.is_some() || !shown.is_empty());
            let mut input = view.input(step, &found, gesture(step));
            input.watch.extend(fields.iter().chain(&shown));
            if approach
                && let Err(stop) = act(view.surface, &Input { gesture: Gesture::Approach, ..input.clone() })?
            {
                return Ok(Err(stop));
            }
            let row = view.walk.opened.as_ref().map(|opened| opened.text.clone()).or(found.record);
            let aim = Aim {
                input,
                done: false,
                confidence: 1.0,
                sightings: Vec::new(),
                row,
                heal: Default::default(),
            };
            Ok(Ok((aim, !fields.is_empty())))
        })??;
        self.fence.enter(Moment::Saving { with_values });
        look_at(&Tree::new(&self.screen), aim, &mut self.inputs)
    }

    /// Reads a baseline now, if some step before the save may turn out to write.
    pub(super) fn note_untouched_store(&mut self) {
        let workflow = self.job.workflow;
        let Some(save) = workflow.save_step().filter(|_| self.world.source.is_some()) else { return };
        let first_entry = payload(workflow).first().map(|step| &step.id);
        let before = || workflow.steps.iter().take_while(|step| !step.saves());
        let mut after_an_entry = before().skip_while(|step| Some(&step.id) != first_entry);
        let may_write = |step: &Step| step.anchored.as_ref().is_some_and(|it| it.may_write);
        if before().any(may_write) || after_an_entry.any(is_a_press) {
            // A store that cannot be read stops the run at its save.
            self.walk.untouched = self.read_store(save).ok().map(|(_, prepared)| prepared);
        }
    }

    fn read_store(&mut self, save: &Step) -> Result<(Check, Prepared), Stop> {
        let check = self.resolve_check(save)?;
        let mut store = self.world.source.as_deref_mut().map(|source| Store {
            source,
            inputs: &self.inputs,
            clock: self.world.clock,
            pace: self.job.pace,
        });
        let prepared = self.attempt.prepare(self.world.ledger, &save.id, &check, store.as_mut())?;
        Ok((check, prepared))
    }

    fn early_write(&self) -> Option<String> {
        self.fence.early_write().or_else(|| self.walk.unseen_write.clone())
    }

    /// A stop says that nothing was written. After a write that may have saved, the run is left in doubt instead.
    pub(super) fn unless_written_early(&mut self, stop: Stop) -> Result<(), Stop> {
        let (Some(write), Some(save)) = (self.early_write(), self.job.workflow.save_step()) else {
            return Err(stop);
        };
        if self.attempt.standing().intent.is_none() {
            let prepared = match self.walk.untouched.take() {
                Some(prepared) => prepared,
                None => self.attempt.prepare(self.world.ledger, &save.id, &Check::default(), None)?,
            };
            // The permit is not spent: the intent only puts the doubt on record.
            self.attempt.commit(self.world.ledger, prepared, Vec::new())?;
        }
        self.fence.enter(Moment::Saving { with_values: false });
        let why =
            self.inputs.conceal(&format!("{write} left before the save step, and then {}", stop.reason));
        self.attempt.delivered(self.world.ledger, Delivery::Unknown { why });
        Ok(())
    }
}
