//! Takes a program up to its save behind a sealed fence. There is no ledger, so there can be no permit.

use super::step::act;
use super::{Job, Progress, Runner, Stuck, World, surface_stop};
use crate::fence::Passage;
use crate::inputs::Inputs;
use crate::judge::Check;
use crate::names::{is_a_counter, is_bookkeeping};
use crate::ports::{Clock, Ledger, LedgerError, Query, RecordSource, Surface, SurfaceError};
use crate::save::Attempt;
use oaf_model::Params;
use oaf_model::check::Effect;
use oaf_model::ledger::{Entry, Logged};
use oaf_model::observation::View;
use oaf_model::records::{Record, Table};
use oaf_model::report::{StepResult, Stop, StopKind};
use oaf_model::target::Target;
use oaf_model::traffic::{Shape, SideEffect};
use oaf_model::workflow::{Action, Step, Workflow};
use std::collections::BTreeSet;
use std::time::Duration;

/// How long a press has to show what it sends.
pub(super) const LINGER: Duration = Duration::from_secs(1);
const FOR_THE_SAVE: Duration = Duration::from_secs(5);
pub(super) const GLANCE: Duration = Duration::from_millis(100);
pub const STORE_CHANGED: &str = "the store changed meanwhile. Unless someone else saved just then, a press \
    has written by a request that looks like a read, so look in the app";

/// What a probe acts through.
pub struct Prober<'a> {
    /// The program before its repair. With none, every press is on trial.
    pub prior: Option<&'a Workflow>,
    pub source: Option<&'a mut dyn RecordSource>,
    pub clock: &'a dyn Clock,
    pub progress: &'a mut dyn FnMut(Progress<'_>),
    pub canceled: &'a dyn Fn() -> bool,
}

#[derive(Default)]
pub struct Probed {
    /// Why it failed.
    pub stop: Option<Stop>,
    /// The screen of each step that was done.
    pub views: Vec<View>,
    pub params: Params,
    pub held_back: Vec<String>,
    /// The save was pressed, and the request that was held back carried the right record and values.
    pub checked_the_request: bool,
    /// The page on which it failed.
    pub stuck: Option<Stuck>,
}

pub(super) struct Probing<'a> {
    prior: Option<&'a Workflow>,
    views: Vec<View>,
    /// Only the save's request can show where a value went that a changed step entered.
    entered_anew: bool,
}

/// Says why nothing could keep `program` from writing, or why a probe would prove nothing.
pub fn check_probe(program: &Workflow, prior: Option<&Workflow>) -> Result<(), &'static str> {
    let later = |program: &Workflow| -> Vec<Step> {
        program.steps.iter().skip_while(|step| !step.saves()).skip(1).cloned().collect()
    };
    if program.window.is_some() || program.is_anchored() || program.traffic.save.is_none() {
        Err("only the input of this program's save is fenced, so a wrong press could not be held back")
    } else if program.save_step().is_none_or(|save| save.effects.is_empty()) {
        Err(
            "this program has no record check, so nothing says which of its requests write; record it with --verify",
        )
    } else if prior.is_some_and(|prior| later(prior) != later(program)) {
        Err("it is changed after its first save, and a probe cannot get past a save")
    } else {
        Ok(())
    }
}

/// `job` must have passed [`check_probe`].
pub fn probe(
    mut job: Job<'_>,
    prober: Prober<'_>,
    inputs: Inputs,
    start: impl FnOnce() -> Result<Box<dyn Surface>, SurfaceError>,
) -> Probed {
    let Prober { prior, source, clock, progress, canceled } = prober;
    if let Some(prior) = prior {
        // A repair cannot vouch for a request of its own, but is believed when it says that one writes.
        let own = &job.workflow.traffic.harmless;
        let is_news = |shape: &&Shape| shape.side_effect.is_some() && !prior.traffic.harmless.contains(shape);
        let side_effect = Some(SideEffect { draft: true, ..SideEffect::default() });
        let held =
            |shape: &Shape| Shape { side_effect: side_effect.clone(), carries: Vec::new(), ..shape.clone() };
        job.traffic.harmless.retain(|shape| !own.contains(shape));
        job.traffic
            .harmless
            .splice(..0, prior.traffic.save.iter().chain(own.iter().filter(is_news)).map(held));
        job.traffic.harmless.extend(prior.traffic.harmless.iter().cloned());
    }
    job.sign_in.follow(job.workflow);
    let (mut ledger, (keeper, kept)) = (NoLedger, std::sync::mpsc::channel());
    let source = source.map(|source| source as &mut dyn RecordSource);
    let world = World { ledger: &mut ledger, source, approver: None, clock, progress, canceled };
    let mut runner = Runner::new(job, world, inputs, Attempt::unreserved()).with_keeper(Some(keeper));
    runner.probing = Some(Probing { prior, views: Vec::new(), entered_anew: false });
    let ended =
        start().map_err(surface_stop).and_then(|mut surface| runner.probe_on(surface.as_mut(), prior));
    Probed {
        stop: ended.err().map(|stop| runner.inputs.conceal_stop(stop)),
        held_back: runner.fence.held_back().iter().map(|note| runner.inputs.conceal(note)).collect(),
        checked_the_request: runner.fence.saw_the_save(),
        views: runner.probing.map(|probing| probing.views).unwrap_or_default(),
        params: runner.inputs.params,
        stuck: kept.try_recv().ok(),
    }
}

/// The tables that the task is about, if its audit reads them whole anyway. No fence can see a GET write.
pub fn task_tables(
    program: &Workflow,
    source: &mut dyn RecordSource,
    params: &Params,
) -> Option<Vec<Vec<Record>>> {
    let save = program.save_step()?;
    Check { effects: Vec::new(), audit: save.audit.clone() }.reads_everything().then_some(())?;
    let lookups = save.effects.iter().flat_map(Effect::values).filter_map(|value| value.lookup.as_ref());
    let names: BTreeSet<_> =
        save.effects.iter().map(|effect| &effect.table).chain(lookups.map(|lookup| &lookup.table)).collect();
    let queries: Vec<_> =
        names.into_iter().map(|name| Query { table: name.clone(), filter: Vec::new() }).collect();
    let rows = |table: &Table| {
        let mut rows: Vec<_> = table.rows.iter().map(|row| table.record(row)).collect();
        // Opening a record may count as a visit.
        rows.iter_mut()
            .for_each(|row| row.retain(|column, _| !is_bookkeeping(column) && !is_a_counter(column)));
        rows
    };
    Some(source.read(&queries, false, params).ok()?.answers.iter().map(rows).collect())
}

/// All that a control is called, by people and by programmers.
pub(super) fn called(target: &Target) -> String {
    [&target.name, &target.id, &target.test_id, &target.class, &target.icon].map(String::as_str).join(" ")
}

impl Runner<'_> {
    fn probe_on(&mut self, surface: &mut dyn Surface, prior: Option<&Workflow>) -> Result<(), Stop> {
        self.read_opened()?;
        self.fence.seal(prior, &self.inputs);
        let before = self.task_tables(prior);
        let ended = self.signed_in_steps(surface, true).and_then(|()| self.check_fence());
        if before.zip(self.task_tables(prior)).is_some_and(|(before, after)| before != after) {
            return Err(Stop::new(StopKind::RecordChanged, STORE_CHANGED));
        }
        self.hold_page(surface, &ended);
        ended
    }

    fn task_tables(&mut self, prior: Option<&Workflow>) -> Option<Vec<Vec<Record>>> {
        task_tables(
            prior.unwrap_or(self.job.workflow),
            self.world.source.as_deref_mut()?,
            &self.inputs.params,
        )
    }

    pub(super) fn probe_step(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
    ) -> Result<(), Stop> {
        let prior = self.probing.as_ref().and_then(|probing| probing.prior);
        let is_the_tasks = self.whole.steps.iter().any(|own| own.id == step.id);
        let is_new = is_the_tasks && !prior.is_some_and(|prior| prior.steps.contains(step));
        if is_new && !step.enters_a_value() && !step.saves() {
            self.fence.begin_trial(&called(&step.target), None);
        }
        match step.saves() {
            true => drop(self.look(surface, step, step.action == Action::Click)?),
            false => self.ordinary_step(surface, step, result)?,
        }
        // The press of a banner begins a trial too.
        if self.fence.is_on_trial() {
            self.world.clock.sleep(LINGER);
            let _ = surface.observe();
            self.fence.end_trial();
            self.check_fence()?;
        }
        let Some(probing) = &mut self.probing else { return Ok(()) };
        if is_the_tasks {
            let mut screen = self.screen.clone();
            super::conceal(&mut screen, &self.inputs);
            probing.views.push(View { step_id: step.id.clone(), screen });
        }
        probing.entered_anew |= is_new && step.enters_a_value();
        let is_in_doubt = prior.is_some() && (is_new || probing.entered_anew);
        let is_one_press = !step.enters_a_value() && step.then.is_empty();
        if step.saves() && is_in_doubt && is_one_press { self.try_the_save(surface, step) } else { Ok(()) }
    }

    /// Presses the save, to see that the request which is held back is the right one.
    fn try_the_save(&mut self, surface: &mut dyn Surface, step: &Step) -> Result<(), Stop> {
        self.await_mirrors(surface, step);
        self.resolve_check(step)?;
        let look = self.look(surface, step, false)?;
        let carries = self.job.traffic.save.iter().flat_map(|shape| &shape.carries);
        let demands =
            carries.filter_map(|one| self.demand(one, None).transpose()).collect::<Result<_, _>>()?;
        self.fence.begin_trial(&called(&step.target), Some(demands));
        act(surface, &look.aim.input)??;
        let began = self.world.clock.elapsed();
        while !self.fence.saw_the_save() {
            self.check_cancel()?;
            self.check_fence()?;
            if self.world.clock.elapsed() - began > FOR_THE_SAVE {
                return Err(Stop::new(
                    StopKind::Screen,
                    "the page sent no save like the one in the demonstration",
                ));
            }
            self.world.clock.sleep(GLANCE);
        }
        Ok(())
    }

    fn check_fence(&self) -> Result<(), Stop> {
        if let Passage::Refused(stop) = self.fence.passage() { Err(stop) } else { Ok(()) }
    }
}

struct NoLedger;

fn none<T>() -> Result<T, LedgerError> {
    Err(LedgerError::Unavailable("a probe has no ledger".to_owned()))
}

impl Ledger for NoLedger {
    fn fingerprint(&self, _: &[u8]) -> String {
        String::new()
    }
    fn hold(&mut self, _: &str, _: Duration) -> Result<bool, LedgerError> {
        none()
    }
    fn release(&mut self, _: &str) {}
    fn is_held(&mut self, _: &str) -> Result<bool, LedgerError> {
        none()
    }
    fn history(&mut self, _: &str) -> Result<Vec<Logged>, LedgerError> {
        none()
    }
    fn append(&mut self, _: &str, _: u64, _: &Entry, _: Option<&[u8]>) -> Result<u64, LedgerError> {
        none()
    }
    fn baseline(&mut self, _: &str) -> Result<Option<Vec<u8>>, LedgerError> {
        none()
    }
    fn keep_baseline(&mut self, _: &str, _: &[u8]) -> Result<(), LedgerError> {
        none()
    }
    fn head(&mut self) -> Result<u64, LedgerError> {
        none()
    }
    fn requests_like(&mut self, _: &str) -> Result<Vec<String>, LedgerError> {
        none()
    }
    fn requests_on(&mut self, _: &str, _: u64) -> Result<Vec<String>, LedgerError> {
        none()
    }
}
