//! Takes a repaired program along kept screens, as far as they show where it would be.

use super::align::counterparts;
use crate::graph;
use crate::inputs::Inputs;
use crate::screen::locate::{Found, label};
use crate::screen::{Tree, identity, overlay, repair, row};
use oaf_model::observation::Observation;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::Screen;
use oaf_model::widget::Widget;
use oaf_model::workflow::{Step, When, Workflow};
use serde_json::{Value, json};

/// A repair, and what became of its steps on the evidence.
pub struct Trial<'a> {
    pub(super) prior: &'a Workflow,
    pub(super) proposed: &'a Workflow,
    pairs: Vec<Option<usize>>,
    pub(super) sights: Vec<Sight<'a>>,
    pub(super) misses: Vec<Miss>,
    /// The stops that no step gets past, by the step at which each came.
    pub(super) unmended: Vec<String>,
}

/// A screen on which a step found its control and the right record.
pub(super) struct Sight<'a> {
    pub step: usize,
    pub screen: &'a Screen,
    pub found: Found,
    pub inputs: Inputs,
    /// The prior program's step acted here, in a run that was verified.
    pub is_proven: bool,
}

pub(super) struct Miss {
    pub step: usize,
    pub why: String,
    /// It is this very step's screen, so that a sight of it elsewhere makes up for nothing.
    pub is_firm: bool,
}

/// The program as one row of steps: with the lines of its demonstration, and each confirmation behind its save.
pub fn laid_out(workflow: &Workflow) -> Workflow {
    let (mut flat, mut inputs) =
        (graph::with_shown_lines(workflow).into_owned(), Inputs::of(workflow.params.clone()));
    // For the parameters that it gives each line.
    drop(graph::path(workflow, &mut inputs));
    let with_confirmations = |mut step: Step| {
        let then = if workflow.window.is_none() { std::mem::take(&mut step.then) } else { Vec::new() };
        std::iter::once(step).chain(then)
    };
    let steps = std::mem::take(&mut flat.steps).into_iter().flat_map(with_confirmations).collect();
    Workflow { steps, params: inputs.params, ..flat }
}

impl<'a> Trial<'a> {
    /// Both programs are [`laid_out`].
    pub fn new(prior: &'a Workflow, proposed: &'a Workflow, evidence: &'a [Observation]) -> Self {
        let raw = |workflow: &Workflow| workflow.steps.iter().map(|step| json!(step)).collect::<Vec<Value>>();
        let pairs = counterparts(&raw(prior), &raw(proposed));
        let mut trial =
            Self { prior, proposed, pairs, sights: Vec::new(), misses: Vec::new(), unmended: Vec::new() };
        for observation in evidence.iter().filter(|it| !it.views.is_empty()) {
            match [prior.digest(), proposed.digest()].contains(&observation.bundle_digest.as_str()) {
                true => trial.follow(observation),
                false => trial.search(observation),
            }
        }
        trial
    }

    pub(super) fn counterpart(&self, step: usize) -> Option<&'a Step> {
        self.pairs[step].map(|at| &self.prior.steps[at])
    }

    /// Whether it finds its control or confirms its record in another way than before.
    pub(super) fn is_changed(&self, step: usize) -> bool {
        let new = &self.proposed.steps[step];
        let is_same = |old: &Step| {
            (&old.target, &old.shows, &old.widget, &old.when)
                == (&new.target, &new.shows, &new.widget, &new.when)
        };
        !new.implied && !self.counterpart(step).is_some_and(is_same)
    }

    /// A list of suggestions is gone before a screen is kept.
    fn steps(&self) -> impl Iterator<Item = (usize, &'a Step)> + use<'a> {
        let is_kept = |step: &Step| !step.implied && !matches!(step.widget, Some(Widget::Suggestion(_)));
        self.proposed.steps.iter().enumerate().filter(move |(_, step)| is_kept(step))
    }

    fn inputs(&self, observation: &Observation) -> Inputs {
        Inputs::of(self.proposed.params.clone().into_iter().chain(observation.params.clone()).collect())
    }

    /// Whether the run's values, or the way that it took, rule the step out. `taken` has the steps that were found.
    fn is_off_the_way(&self, step: &Step, run: &Observation, taken: &[&String]) -> bool {
        let was_left_out =
            |name: &String| self.prior.params.contains_key(name) && !run.params.contains_key(name);
        match &step.when {
            Some(When::After(head)) => !taken.contains(&head),
            Some(When::Given(_) | When::Among { .. }) => graph::holds(step, &run.params) != Some(true),
            _ => !step.secret && step.param.as_ref().is_some_and(was_left_out),
        }
    }

    /// The screens of a run, each of which is known to be one step's.
    fn follow(&mut self, run: &'a Observation) {
        let (is_own_run, last) = (run.bundle_digest == self.proposed.digest(), run.views.len() - 1);
        let trees: Vec<_> = run.views.iter().map(|view| Tree::new(&view.screen)).collect();
        let (mut inputs, mut next, mut taken) = (self.inputs(run), 0, Vec::new());
        // After a press or behind a banner, what this view shows is no longer what a step would meet.
        let mut left = None;
        let (prior, proposed) = (self.prior, self.proposed);
        let has_a_new_banner = |view: usize| {
            let mut new = proposed.banners.iter().filter(|banner| !prior.banners.contains(banner));
            new.any(|banner| overlay::find(&trees[view], banner).is_some())
        };
        // The step that stopped may have two views: where it found its control, and where it gave up.
        let stop_after = |view: usize| {
            (run.stopped && view + 1 == last && run.views[view].step_id == run.views[last].step_id)
                .then_some(last)
        };
        let mut is_mended = !run.stopped || has_a_new_banner(last);
        for (at, step) in self.steps() {
            let id = if is_own_run { Some(step) } else { self.counterpart(at) }.map(|step| &step.id);
            let own = (next..=last).find(|&view| Some(&run.views[view].step_id) == id);
            let mut view = own.unwrap_or(next.min(last));
            next = own.map_or(next, |own| own + 1);
            if own.is_none() && (left == Some(view) || self.is_off_the_way(step, run, &taken)) {
                continue;
            }
            if let Some(stop) = stop_after(view)
                && self.find_outright(&trees[stop], at, &mut inputs.clone()).is_ok()
            {
                (is_mended, view) = (true, own.unwrap_or(stop));
            }
            let (is_the_stop, before) = (run.stopped && view == last, inputs.clone());
            match self.find_outright(&trees[view], at, &mut inputs) {
                Ok(found) => {
                    is_mended |= is_the_stop;
                    taken.push(&step.id);
                    if !step.enters_a_value() && !trees[view].is_field(found.node) {
                        left = Some(view);
                    }
                    let (screen, is_proven) =
                        (&run.views[view].screen, own.is_some() && run.verified && !is_own_run);
                    self.sights.push(Sight { step: at, screen, found, inputs: before, is_proven });
                }
                Err(_) if left == Some(view) || has_a_new_banner(view) => left = Some(view),
                Err(stop) if self.is_changed(at) || (is_the_stop && own.is_some()) => {
                    let is_firm = own.is_some() && step.when.is_none();
                    self.misses.push(Miss { step: at, why: stop.reason, is_firm });
                }
                Err(_) => {}
            }
        }
        if !is_mended {
            self.unmended.push(run.views[last].step_id.clone());
        }
    }

    /// The screens of a recording, or of another program's run. They may show any part of the task.
    fn search(&mut self, shown: &'a Observation) {
        let (mut inputs, mut from) = (self.inputs(shown), 0);
        let trees: Vec<_> = shown.views.iter().map(|view| Tree::new(&view.screen)).collect();
        for (at, _) in self.steps() {
            let before = inputs.clone();
            let seen = (from..trees.len())
                .find_map(|view| Some((view, self.find_outright(&trees[view], at, &mut inputs).ok()?)));
            if let Some((view, found)) = seen {
                let screen = &shown.views[view].screen;
                self.sights.push(Sight { step: at, screen, found, inputs: before, is_proven: false });
                from = view;
            }
        }
    }

    /// A repaired step must not need the fallback that it is meant to end.
    fn find_outright(&self, tree: &Tree, at: usize, inputs: &mut Inputs) -> Result<Found, Stop> {
        let step = &self.proposed.steps[at];
        let found = would_act(tree, step, inputs)?;
        if self.is_changed(at) && repair::is_a_guess(tree, found, &step.target, inputs) {
            let why = format!("{} is on the screen only under another name", label(&step.target, inputs));
            return Err(Stop::new(StopKind::Screen, why));
        }
        Ok(found)
    }
}

/// What a run asks before any input: one clear control, no untaught dialog, and the right record.
pub(super) fn would_act(tree: &Tree, step: &Step, inputs: &mut Inputs) -> Result<Found, Stop> {
    let found = crate::widgets::find(tree, step, inputs)?;
    overlay::check(tree, found.node, &step.target)?;
    if matches!(step.when, Some(When::Shown { .. })) && !graph::is_shown(tree, step, inputs) {
        return Err(Stop::new(StopKind::Screen, "the screen does not say what this branch is taken for"));
    }
    identity::confirm(tree, &step.shows, inputs)?;
    if let (Some(at), Some(wanted)) = (found.row, &step.target.row) {
        for fact in &wanted.facts {
            inputs.facts.insert(fact.name.clone(), row::cell_text(tree, at, &fact.cell).unwrap_or_default());
        }
    }
    Ok(found)
}
