//! Takes a repaired program along kept screens, as far as they show where it would be.

use super::align::counterparts;
use crate::inputs::Inputs;
use crate::screen::locate::{Found, label};
use crate::screen::{Tree, identity, overlay, repair, row};
use oaf_model::observation::Observation;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::Screen;
use oaf_model::widget::Widget;
use oaf_model::workflow::{Step, Workflow};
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

impl<'a> Trial<'a> {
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
        let is_same =
            |old: &Step| old.target == new.target && old.shows == new.shows && old.widget == new.widget;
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

    /// The screens of a run, each of which is known to be one step's.
    fn follow(&mut self, run: &'a Observation) {
        let (is_own_run, last) = (run.bundle_digest == self.proposed.digest(), run.views.len() - 1);
        let (mut inputs, mut next) = (self.inputs(run), 0);
        // After a press or behind a banner, what this view shows is no longer what a step would meet.
        let mut left = None;
        let (prior, proposed) = (self.prior, self.proposed);
        let has_a_new_banner = |tree: &Tree| {
            let mut new = proposed.banners.iter().filter(|banner| !prior.banners.contains(banner));
            new.any(|banner| overlay::find(tree, banner).is_some())
        };
        let mut is_mended = !run.stopped || has_a_new_banner(&Tree::new(&run.views[last].screen));
        for (at, step) in self.steps() {
            let id = if is_own_run { Some(step) } else { self.counterpart(at) }.map(|step| &step.id);
            let own = (next..=last).find(|&view| Some(&run.views[view].step_id) == id);
            let view = own.unwrap_or(next.min(last));
            next = own.map_or(next, |own| own + 1);
            if own.is_none() && left == Some(view) {
                continue;
            }
            let (screen, is_the_stop) = (&run.views[view].screen, run.stopped && view == last);
            let (tree, before) = (Tree::new(screen), inputs.clone());
            match self.find_outright(&tree, at, &mut inputs) {
                Ok(found) => {
                    is_mended |= is_the_stop;
                    if !step.enters_a_value() && !tree.is_field(found.node) {
                        left = Some(view);
                    }
                    let is_proven = own.is_some() && run.verified && !is_own_run;
                    self.sights.push(Sight { step: at, screen, found, inputs: before, is_proven });
                }
                Err(_) if left == Some(view) || has_a_new_banner(&tree) => left = Some(view),
                Err(stop) if self.is_changed(at) || (is_the_stop && own.is_some()) => {
                    self.misses.push(Miss { step: at, why: stop.reason, is_firm: own.is_some() });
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
    identity::confirm(tree, &step.shows, inputs)?;
    if let (Some(at), Some(wanted)) = (found.row, &step.target.row) {
        for fact in &wanted.facts {
            inputs.facts.insert(fact.name.clone(), row::cell_text(tree, at, &fact.cell).unwrap_or_default());
        }
    }
    Ok(found)
}
