//! Confirming the record with no browser: in the app's pages, or in what its scripts read.

use super::Miss;
use crate::direct::fill::Values;
use crate::direct::visit::Visit;
use crate::ports::{Gesture, Input, Reading};
use crate::run::Runner;
use crate::run::saving::{Look, look_at};
use crate::run::step::{Aim, value};
use crate::screen::Tree;
use crate::text::{quoted, tidy};
use oaf_model::direct::Recorded;
use oaf_model::report::{StepResult, Stop, StopKind};
use oaf_model::screen::Screen;
use oaf_model::traffic::Held;
use oaf_model::workflow::Step;

impl Runner<'_> {
    /// The store's keys of the record. Where it has none, or several, no screen could do better.
    pub(super) fn stored_keys(&self) -> Result<Vec<String>, Stop> {
        let carries = self.job.traffic.save.iter().flat_map(|shape| &shape.carries).filter(|it| it.identity);
        let mut keys = Vec::new();
        for carried in carries {
            let Held::Value(expr) = &carried.holds else { continue };
            let Some(lookup) = expr.lookup.as_ref().filter(|it| it.picked_by.is_none()) else { continue };
            // One that goes by a chosen option is not known yet.
            if self.inputs.before_lookup(expr).is_ok() {
                let key = self.inputs.resolve(expr)?.text;
                keys.extend(lookup.then.is_none().then_some(key));
            }
        }
        Ok(keys)
    }

    pub(super) fn look_at_pages(
        &mut self,
        visit: &mut Visit,
        step: &Step,
        recorded: &Recorded,
    ) -> Result<Look, Miss> {
        let look = self.without_waiting(|runner| {
            runner.signed_in_steps(visit, true)?;
            runner.look(visit, step, false)
        })?;
        if look.aim.heal.is_some() || self.results.iter().any(|result| result.heal.is_some()) {
            return Err("a control is not as it was shown".to_owned().into());
        }
        visit.page.check_form(visit.node(look.aim.input.uid)?, recorded)?;
        Ok(look)
    }

    /// No model is asked either: a page that differs is the screen's business.
    fn without_waiting<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Stop>) -> Result<T, Miss> {
        let grounder = self.grounder.take();
        self.direct.is_walking = true;
        let done = work(self);
        (self.direct.is_walking, self.grounder) = (false, grounder);
        done.map_err(|stop| if stop.kind == StopKind::Canceled { stop.into() } else { stop.reason.into() })
    }

    pub(super) fn look_in_reads(
        &mut self,
        visit: &mut Visit,
        recorded: &Recorded,
        stored: &[String],
    ) -> Result<Look, Miss> {
        let steps = self.whole.steps.as_slice();
        for (step, options) in steps.iter().filter_map(|step| Some((step, recorded.options.get(&step.id)?))) {
            let wanted = tidy(&value(step, &self.inputs));
            let mut fitting = options.iter().filter(|it| tidy(&it.label) == wanted || it.value == wanted);
            let choice = fitting.next().filter(|_| fitting.next().is_none());
            let choice =
                choice.ok_or_else(|| format!("the demonstration showed no option {}", quoted(&wanted)))?;
            self.inputs.choices.extend(step.param.clone().map(|name| (name, choice.clone())));
        }
        visit.go_to(self.job.url)?;
        let needs_a_session = self.job.sign_in.may_be_signed_in || !self.job.sign_in.is_empty();
        let is_signed_out = !self.job.sign_in.may_be_signed_in || recorded.reads.is_empty();
        if let Some(template) = recorded.sign_in.as_ref().filter(|_| is_signed_out) {
            visit.sign_in_by(template, Values { inputs: &self.inputs, steps, row: None })?;
            visit.go_to(self.job.url)?;
        } else if visit.asks_for_a_password() && recorded.sign_in.is_none() {
            let sign_in = steps.get(..recorded.sign_in_steps).unwrap_or_default();
            self.without_waiting(|runner| runner.steps(visit, sign_in, 0, steps.len()))?;
            if visit.asks_for_a_password() {
                return Err("the app asks for a password, so the session may have ended".to_owned().into());
            }
            visit.tried_a_password = false;
        } else if recorded.reads.is_empty() && needs_a_session {
            return Err("nothing but the save could show whether the session has ended".to_owned().into());
        }
        let keys = recorded.keys.iter().map(|key| self.inputs.resolve(key).map(|key| key.text));
        let keys = keys.collect::<Result<Vec<_>, _>>().map_err(|stop| stop.reason)?;
        let values = Values { inputs: &self.inputs, steps, row: None };
        if keys.is_empty() {
            visit.try_session(&recorded.reads, values)?;
        }
        let record =
            (!keys.is_empty()).then(|| visit.confirm(&recorded.reads, &keys, stored, values)).transpose()?;
        visit.tried_a_password = false;
        Ok(self.look_at_nothing(record)?)
    }

    /// Passes over the steps, for which the request stands. `row` is what the app says about the record.
    pub(super) fn look_at_nothing(&mut self, row: Option<String>) -> Result<Look, Stop> {
        let steps = self.whole.steps.split_inclusive(Step::saves).next().unwrap_or_default();
        let passed = |step: &Step| StepResult {
            step_id: step.id.clone(),
            intent: step.intent.clone(),
            risk: step.risk,
            ok: true,
            skipped: !step.saves(),
            ..StepResult::default()
        };
        (self.results, self.signed_in_at) = (steps.iter().map(passed).collect(), 0);
        let input = Input {
            document: String::new(),
            uid: 0,
            gesture: Gesture::Click,
            watch: Vec::new(),
            dialog: None,
        };
        let aim = Aim { input, done: false, confidence: 1.0, sightings: Vec::new(), row, heal: None };
        look_at(&Tree::new(&Screen::default()), aim, &mut self.inputs)
    }

    /// A form that cannot be seen is taken to have changed when its table has.
    pub(super) fn same_columns(&self, recorded: &Recorded, reading: &Reading) -> Result<(), String> {
        let has_a_schema = self.world.source.as_ref().is_some_and(|source| source.substrate() == "sql");
        for table in reading.answers.iter().filter(|table| has_a_schema && !table.columns.is_empty()) {
            let Some(shown) = recorded.columns.get(&table.name) else { continue };
            let gained = table.columns.iter().find(|column| !shown.contains(column));
            if let Some(column) = gained.or(shown.iter().find(|column| !table.columns.contains(column))) {
                let change = if gained.is_some() { "gained" } else { "lost" };
                return Err(format!(
                    "{} has {change} the column {column}, so the form may have changed",
                    table.name
                ));
            }
        }
        Ok(())
    }
}
