//! A run in a desktop window. Nothing can be held back there, so the permit gates the input that hands the
//! entry to the app, and covers the inputs that make the app write it.

use super::Runner;
use crate::judge::Check;
use crate::ports::Surface;
use crate::save::source_stop;
use oaf_model::ledger::Delivery;
use oaf_model::report::{Cause, StepResult, Stop, StopKind};
use oaf_model::workflow::Step;
use std::time::Duration;

const EARLY: &str = "the app wrote before the save step";
const TO_WRITE: Duration = Duration::from_secs(10);

fn is_early(stop: &Stop) -> bool {
    stop.cause == Some(Cause::WrittenEarly)
}

impl Runner<'_> {
    /// As [`Runner::steps`].
    pub(super) fn window_steps(
        &mut self,
        surface: &mut dyn Surface,
        steps: &[Step],
        before: usize,
        of: usize,
    ) -> Result<(), Stop> {
        let (way, save) = steps.split_at(steps.iter().position(Step::saves).unwrap_or(steps.len()));
        self.stored_at_first = Some(self.times_stored()?);
        let ended = self.steps(surface, steps, before, of);
        let has_entered = way.iter().any(|step| {
            step.enters_a_value() && self.results.iter().any(|it| it.step_id == step.id && it.ok)
        });
        match (ended, save.first()) {
            (Ok(()), Some(save)) => self.finish_the_save(surface, save),
            (Err(stop), Some(save))
                if is_early(&stop)
                    || (has_entered && self.check_not_written_early().is_err_and(|it| is_early(&it))) =>
            {
                // The app is not as it was taught, so no read-back could say that all is well.
                if self.attempt.standing().intent.is_none() {
                    let prepared =
                        self.attempt.prepare(self.world.ledger, &save.id, &Check::default(), None)?;
                    self.attempt.commit(self.world.ledger, prepared, Vec::new())?;
                }
                let why = if is_early(&stop) { stop.reason } else { format!("{EARLY}, and {}", stop.reason) };
                self.attempt
                    .delivered(self.world.ledger, Delivery::Unknown { why: self.inputs.conceal(&why) });
            }
            (ended, _) => return ended,
        }
        Ok(())
    }

    /// No fence would have seen an app that saves by itself, and the save would then make the entry twice.
    pub(super) fn check_not_written_early(&mut self) -> Result<(), Stop> {
        let Some(at_first) = self.stored_at_first else { return Ok(()) };
        if self.times_stored()? > at_first {
            Err(Stop::new(StopKind::Screen, EARLY).because(Cause::WrittenEarly))
        } else {
            Ok(())
        }
    }

    fn finish_the_save(&mut self, surface: &mut dyn Surface, save: &Step) {
        if !self.attempt.is_fresh()
            || !matches!(self.attempt.standing().delivery, Some(Delivery::Sent { .. }))
        {
            return;
        }
        // An entry that is left half made is worse than a run that ends a moment late.
        let canceled = std::mem::replace(&mut self.world.canceled, &|| false);
        let stopped = save.then.iter().find_map(|step| {
            let stop = self.ordinary_step(surface, step, &mut StepResult::default()).err()?;
            Some(format!(
                "the app has the entry, perhaps unsaved, and the run could not {}: {}",
                step.intent, stop.reason
            ))
        });
        self.world.canceled = canceled;
        // A read of its file while the app writes it could make that write fail.
        let _ = surface.observe();
        let (clock, began) = (self.world.clock, self.world.clock.elapsed());
        while self.world.source.as_ref().is_some_and(|source| source.is_being_written())
            && clock.elapsed().saturating_sub(began) < TO_WRITE
            && !clock.canceled()
        {
            clock.sleep(Duration::from_millis(20));
        }
        if let Some(why) = stopped {
            self.attempt.delivered(self.world.ledger, Delivery::Unknown { why: self.inputs.conceal(&why) });
        }
    }

    /// How many of the record's cells hold what this run is to write.
    fn times_stored(&mut self) -> Result<usize, Stop> {
        let (Some(save), Some(source)) = (self.job.workflow.save_step(), self.world.source.as_deref_mut())
        else {
            return Ok(0);
        };
        // A choice is known only from the screen, and would change what is counted.
        let inputs = crate::inputs::Inputs { choices: Default::default(), page: None, ..self.inputs.clone() };
        let check = Check::as_far_as_known(save, &inputs);
        let reading = source.read(&check.queries(), false, &inputs.params).map_err(source_stop)?;
        let mut times = 0;
        for (effect, known) in save.effects.iter().zip(&check.effects) {
            let mut of_the_record = known.clone();
            of_the_record.selector.retain(|column, _| known.keyed_by.contains(column));
            let rows = check.selected(&of_the_record, &reading);
            let data = effect.selector.iter().filter(|(column, _)| !effect.keyed_by.contains(column));
            let data =
                data.chain(effect.field.iter().zip(&effect.value)).filter(|(_, expr)| expr.lookup.is_none());
            for (column, value) in
                data.filter_map(|(column, expr)| Some((column, inputs.resolve(expr).ok()?)))
            {
                times += rows.iter().filter(|row| row.get(column).is_some_and(|cell| value.is(cell))).count();
            }
        }
        Ok(times)
    }
}
