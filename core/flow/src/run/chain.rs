//! Running a bundle that is made of others. Each child is a [`Run`] of its own, within one request and one folder.

use super::{Run, RunOptions, Sitting};
use crate::clock::SystemClock;
use crate::error::{Error, Result, invalid};
use crate::{desktop, files};
use oaf_engine::attend::{Stage, State};
use oaf_engine::chain::{self, Ended, Source};
use oaf_engine::inputs::{Inputs, secret_variable};
use oaf_engine::lint::ignored_param;
use oaf_engine::ports::RecordSource;
use oaf_engine::run::{Job, Runner, World, parts};
use oaf_engine::save::{Attempt, save_id};
use oaf_model::Params;
use oaf_model::composition::Handoff;
use oaf_model::config::{ApprovalMode, Profile};
use oaf_model::report::{Report, Stop};
use oaf_model::widget::Widget;
use oaf_model::window::WindowSpec;
use oaf_model::workflow::Workflow;
use oaf_store::bundle::{Bundle, Composed};
use oaf_store::ledger::SqlLedger;

impl Run {
    /// Checks every child, so that none begins unless all could. A handed value is the demonstration's until its turn.
    pub(super) fn check_in_children(
        options: &RunOptions,
        bundle: &Bundle,
        composed: &Composed,
    ) -> Result<Self> {
        if let Some(set) = &composed.variants {
            return Self::check_in_variants(options, bundle, set);
        }
        refuse_what_is_for_one_app(options)?;
        super::prepare::check_pin(options, &bundle.workflow, None)?;
        let inputs = own_inputs(options, &bundle.workflow)?;
        let mut children = Vec::new();
        for (child, program) in composed.plan.children.iter().zip(&composed.programs) {
            let mut own = options.clone();
            (own.bundle, own.pin_digest) =
                (options.bundle.join(&child.bundle), Some(program.digest().to_owned()));
            if program.window.is_none() {
                own.window = Default::default();
            }
            own.params.retain(|name, _| program.param_specs.contains_key(name));
            for Handoff { target, .. } in composed.plan.handoffs.iter().filter(|it| it.to_child == child.name)
            {
                own.params.insert(target.clone(), program.params.get(target).cloned().unwrap_or_default());
            }
            let checked =
                Self::prepare(&own).and_then(|mut run| run.check_as(&child.name, composed).map(|()| run));
            children.push(checked.map_err(|why| why.within(&child.name))?);
        }
        Self::over(options, bundle.clone(), inputs, children)
    }

    /// The run that stands for `children`.
    pub(super) fn over(
        options: &RunOptions,
        bundle: Bundle,
        inputs: Inputs,
        mut children: Vec<Run>,
    ) -> Result<Self> {
        let first = children.first().ok_or_else(|| invalid("it has no children"))?;
        // The first save is the first child's, so that child's app and store stand for the request.
        let mut whole = Self { session: None, ..Self::prepare(&first.options)? };
        whole.deployment.runtime.ledger =
            agreed(&children, "runtime.ledger", |it| &it.deployment.runtime.ledger)?;
        whole.deployment.approvers = agreed(&children, "approvers", |it| &it.deployment.approvers)?;
        let strictest = [ApprovalMode::EachItem, ApprovalMode::ProblemsOnly, ApprovalMode::NotGated]
            .into_iter()
            .find(|mode| children.iter().any(|child| child.approval_mode() == *mode));
        whole.warnings = children.iter().flat_map(|child| child.warnings.clone()).collect();
        for child in &mut children {
            child.options.approval_mode = strictest;
            child.deployment.approvers = whole.deployment.approvers.clone();
        }
        let options = RunOptions { approval_mode: strictest, ..options.clone() };
        Ok(Self { options, bundle, inputs, children, ..whole })
    }

    fn check_as(&mut self, name: &str, composed: &Composed) -> Result<()> {
        let Some(store) = self.source.as_deref_mut().filter(|_| self.profile != Profile::Demo) else {
            return Err(invalid("each child's save must be confirmed, so use the standard profile"));
        };
        let workflow = &self.bundle.workflow;
        for handoff in &composed.plan.handoffs {
            if handoff.from_child == name {
                let wanted = Source::of(handoff, workflow).map_err(invalid)?;
                chain::check_column(wanted, workflow, store, &self.inputs.params).map_err(invalid)?;
            }
            let other = Params::from([(handoff.target.clone(), "\0".to_owned())]);
            let source = serde_json::json!(self.deployment.effects);
            if let Some(unused) =
                ignored_param(workflow, &other, &source).filter(|_| handoff.to_child == name)
            {
                return Err(invalid(format!(
                    "nothing in it uses {unused}; record it again, and enter that value"
                )));
            }
        }
        Ok(())
    }

    /// `first` is the request's first save.
    pub(super) fn perform_children(
        &mut self,
        composed: &Composed,
        sitting: &mut Sitting,
        first: Attempt,
    ) -> (Report, Option<Vec<u8>>) {
        if composed.variants.is_some() {
            return self.perform_variant(sitting, first);
        }
        let (Composed { plan, programs, .. }, request_id) = (composed, first.request_id().to_owned());
        let first_save = |at: usize| 1 + programs.iter().take(at).map(chain::saves_of).sum::<usize>();
        let mut attempts = Vec::new();
        if first.is_fresh() && !self.resumed.only_reads {
            let canceled = sitting.hooks.canceled.unwrap_or(&|| false);
            let mut later = self.children.iter().zip(&plan.children).skip(1);
            sitting.withheld = later.find_map(|(run, child)| {
                let why = look_for(run.window.as_ref()?, canceled).err()?;
                Some(format!("{} could not follow, as {why}", child.name))
            });
        }
        for (at, child) in self.children.iter_mut().enumerate().skip(1) {
            let ahead = || first.ahead(first_save(at), child.app(), child.store());
            let (noted, attempt, mut known) = (ahead(), ahead(), child.inputs.clone());
            for handoff in plan.handoffs.iter().filter(|it| it.to_child == plan.children[at].name) {
                known.params.remove(&handoff.target);
            }
            child.look_ahead(&mut sitting.ledger, known, noted);
            attempts.push(attempt);
        }
        let (mut ended, mut picture, mut params) = (Ended::default(), None, self.inputs.params.clone());
        sitting.steps = Some((0, self.bundle.workflow.steps.len()));
        for (at, attempt) in std::iter::once(first).chain(attempts).enumerate() {
            let begun = if at == 0 {
                Ok(attempt)
            } else {
                let saves = |at| save_id(&request_id, first_save(at));
                self.hand_over(composed, at, &saves, &mut sitting.ledger, &mut params)
                    .and_then(|()| attempt.take_up(&mut sitting.ledger).map_err(|why| why.to_string()))
            };
            // A child that was given no screen has not been tried.
            let is_tried =
                sitting.withheld.is_none() && !self.resumed.only_reads && !self.resumed.is_attended;
            let mut report;
            match begun {
                Ok(attempt) => (report, picture) = self.children[at].perform(sitting, attempt),
                Err(why) => {
                    ended.blocked = Some(why);
                    break;
                }
            }
            if let Some(stop) = chain::allowed_stop(&plan.children[at], &report).filter(|_| is_tried)
                && let Some(passed) =
                    pass_over(&mut sitting.ledger, &save_id(&request_id, first_save(at)), stop)
            {
                report = Report { results: report.results, ..self.children[at].perform(sitting, passed).0 };
            }
            let is_complete = report.execution_completed;
            ended.reports.push(report);
            if !is_complete {
                break;
            }
            sitting.steps.iter_mut().for_each(|(before, _)| *before += programs[at].steps.len());
        }
        let report = chain::joined(plan, &programs.iter().collect::<Vec<_>>(), &self.bundle.workflow, ended);
        (Report { params, ..report }, picture)
    }

    fn look_ahead(&mut self, ledger: &mut SqlLedger, mut inputs: Inputs, attempt: Attempt) {
        let workflow = &*oaf_engine::graph::path(&self.bundle.workflow, &mut inputs);
        let (parts, clock) = (parts(workflow), SystemClock::new());
        let job = Job { sign_in: Default::default(), ..self.job(workflow, &parts, &self.url) };
        let source = self.source.as_deref_mut().map(|source| source as &mut dyn RecordSource);
        let world = World {
            ledger,
            source,
            approver: None,
            clock: &clock,
            progress: &mut |_| {},
            canceled: &|| false,
        };
        Runner::new(job, world, inputs, attempt).look_ahead();
    }

    /// Gives the child `at` its handed values, and notes each in `shown` as `CHILD.PARAMETER`.
    fn hand_over(
        &mut self,
        Composed { plan, programs, .. }: &Composed,
        at: usize,
        first_save: &dyn Fn(usize) -> String,
        ledger: &mut SqlLedger,
        shown: &mut Params,
    ) -> std::result::Result<(), String> {
        let mut given = self.children[at].options.params.clone();
        let stage = Stage::of(ledger, &first_save(at), chain::saves_of(&programs[at]));
        let is_done = stage.map_err(|why| why.to_string())?.state == State::Done;
        for handoff in plan.handoffs.iter().filter(|it| it.to_child == plan.children[at].name) {
            let from = plan.children.iter().position(|it| it.name == handoff.from_child).unwrap_or_default();
            let giver = &mut self.children[from];
            let store = giver.source.as_deref_mut().ok_or("there is no record source")?;
            let wanted = Source::of(handoff, &programs[from])?;
            // As it was given, since the taker may write a date in another way.
            let params =
                if let Source::Param(_) = wanted { &giver.options.params } else { &giver.inputs.params };
            let value = match chain::confirmed_value(
                wanted,
                &programs[from],
                &first_save(from),
                ledger,
                store,
                params,
            ) {
                Ok(value) => value,
                // Only its result is asked for. No later child may take the stand-in for a confirmed value.
                Err(_) if is_done => {
                    self.children[at].options.params.remove(&handoff.target);
                    continue;
                }
                Err(why) => {
                    return Err(format!(
                        "{}.{} cannot be handed on, as {why}",
                        handoff.from_child, handoff.source
                    ));
                }
            };
            shown.insert(format!("{}.{}", handoff.to_child, handoff.target), value.clone());
            self.children[at].options.params.insert(handoff.target.clone(), value.clone());
            given.insert(handoff.target.clone(), value);
        }
        self.children[at].inputs.replace_params(&programs[at], given).map_err(|problems| problems.join("; "))
    }
}

/// `None` if another process has come between.
fn pass_over(ledger: &mut SqlLedger, save: &str, stop: &Stop) -> Option<Attempt> {
    let mut attempt = Attempt::adopt(ledger, save).ok()?;
    attempt.pass_over(ledger, stop).inspect_err(|_| attempt.close(ledger)).ok()?;
    Some(attempt)
}

/// An app that is not open is the usual reason for a program to stop halfway.
fn look_for(window: &WindowSpec, canceled: &dyn Fn() -> bool) -> std::result::Result<(), String> {
    let _turn = desktop::take_turn(window, canceled).map_err(|why| why.to_string())?;
    let mut desk = desktop::open_desk(window).map_err(|why| why.to_string())?;
    oaf_window::choose(&desk.windows().map_err(|why| why.to_string())?, window).map(drop)
}

/// Checks the names. How a value is typed is each child's own affair.
fn own_inputs(options: &RunOptions, whole: &Workflow) -> Result<Inputs> {
    let mut whole = whole.clone();
    whole.steps.iter_mut().for_each(|step| drop(step.widget.take_if(|widget| *widget != Widget::File)));
    Inputs::for_program(&whole, options.params.clone(), &|name| files::env(&secret_variable(name)))
        .map_err(|problems| invalid(problems.join("; ")))
}

fn refuse_what_is_for_one_app(options: &RunOptions) -> Result<()> {
    if options.replay {
        return Err(invalid("a rehearsal confirms nothing, so the second child could not begin; use `run`"));
    }
    let given = [
        (options.config.is_some(), "--config"),
        (options.url.is_some(), "--url"),
        (options.source != Default::default(), "--effects-*"),
        (options.window.backend.is_some(), "--backend"),
        (options.window.app.is_some() || options.window.title.is_some(), "a window's name"),
        (options.session.is_some(), "--session"),
        (options.sign_in.is_some(), "--sign-in"),
        (options.save_healed_to.is_some(), "--save-healed-to"),
    ];
    given.iter().find(|(is_given, _)| *is_given).map_or(Ok(()), |(_, flag)| Err(for_one_app(flag)))
}

pub(super) fn for_one_app(what: &str) -> Error {
    invalid(format!("{what} is for one app, and this bundle has several; edit each one's deploy.yaml"))
}

/// The one value that any child's deploy file sets.
fn agreed<T: Clone + Default + PartialEq>(children: &[Run], key: &str, of: impl Fn(&Run) -> &T) -> Result<T> {
    let mut set = children.iter().map(of).filter(|value| **value != T::default());
    let first = set.next().cloned().unwrap_or_default();
    if set.any(|other| *other != first) {
        return Err(invalid(format!("the children's deploy files differ in {key}, and a run has only one")));
    }
    Ok(first)
}
