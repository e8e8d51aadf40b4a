//! One compiled demonstration, with the screen that each step was made on.

use super::{Result, doubt};
use crate::compile::{Traced, traced};
use crate::graph::prose;
use crate::inputs::Inputs;
use crate::request::address;
use crate::screen::locate::interchangeable;
use crate::screen::{Tree, overlay, row};
use crate::text::{fits, has_digit, replace_whole, tidy};
use crate::value::display;
use oaf_model::recording::Recording;
use oaf_model::workflow::{Action, Step, When, Workflow};

/// A step, and the input that it was made of.
#[derive(Clone)]
pub(super) struct Move {
    pub step: Step,
    pub event: usize,
    pub node: usize,
}

pub(super) struct Demo<'a> {
    pub label: &'a str,
    pub recording: &'a Recording,
    /// Without its steps.
    pub program: Workflow,
    /// Each save has its own requests, the first too.
    pub moves: Vec<Move>,
    pub inputs: Inputs,
    trees: Vec<Tree<'a>>,
}

impl<'a> Demo<'a> {
    pub fn of(label: &'a str, recording: &'a Recording, name: &str, audit: bool) -> Result<Self> {
        let Traced { mut program, sources, inputs } = traced(recording, name, audit).map_err(|why| {
            doubt("not_compiled", format!("in {label}, {why}"), format!("Record {label} again."))
        })?;
        let mut steps = std::mem::take(&mut program.steps);
        steps.retain(|step| !step.implied);
        if let Some(first) = steps.iter_mut().find(|step| step.saves()) {
            first.traffic = Some(Box::new(program.traffic.clone()));
        }
        let moves =
            steps.into_iter().zip(sources).map(|(step, (event, node))| Move { step, event, node }).collect();
        let trees = recording.screens.iter().map(Tree::new).collect();
        Ok(Self { label, recording, program, moves, inputs, trees })
    }

    pub fn tree(&self, one: &Move) -> &Tree<'a> {
        &self.trees[one.event]
    }

    pub fn origin(&self) -> String {
        address(&self.recording.meta.app_url).origin
    }

    pub fn saves(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.moves.len()).filter(|&at| self.moves[at].step.saves())
    }

    /// The control that `step` would use on the screen of `one`.
    pub fn finds(&self, step: &Step, one: &Move) -> Option<usize> {
        let tree = self.tree(one);
        let found = crate::widgets::find(tree, step, &self.inputs).ok()?;
        overlay::check(tree, found.node, &step.target).ok().map(|()| found.node)
    }

    /// Whether `step` does what the person did in `one`, whatever the value.
    pub fn is_the_same(&self, step: &Step, one: &Move) -> bool {
        let gesture = |it: &Step| {
            (it.action, it.key.clone(), it.modifiers.clone(), it.widget.as_ref().map(std::mem::discriminant))
        };
        let is_its_control = |node| node == one.node || interchangeable(self.tree(one), node, one.node);
        gesture(step) == gesture(&one.step)
            && step.target.role == one.step.target.role
            && step.target.question.is_empty() == one.step.target.question.is_empty()
            && (step.target == one.step.target || self.finds(step, one).is_some_and(is_its_control))
    }

    /// The step of `one` as the start of a branch that the screen decides. `None` if nothing there says what it is for.
    pub fn as_head(&self, one: &Move) -> Option<Step> {
        let mut step = one.step.clone();
        if is_asked(&step) {
            step.target.question = self.without_data(&step.target.question);
        }
        let says = match prose(self.tree(one), one.node) {
            _ if step.enters_a_value() && step.target.question.is_empty() => String::new(),
            Some((_, text)) if is_asked(&step) && fits(&step.target.question, &text) => {
                step.target.question.clone()
            }
            Some((_, text)) => {
                Some(self.without_data(&text)).filter(|says| says.contains(char::is_alphabetic))?
            }
            None => return None,
        };
        Some(Step { when: Some(When::Shown { says }), ..step })
    }

    /// With `*` for whatever belongs to this demonstration's record.
    fn without_data(&self, text: &str) -> String {
        let named = self.recording.store.iter().flat_map(|store| &store.named).flat_map(|it| it.row.values());
        let chosen = self.moves.iter().filter_map(|one| {
            let (tree, wanted) = (self.tree(one), one.step.target.row.as_ref()?);
            let mut parts = row::parts(tree, row::around(tree, one.node, wanted)?);
            parts.retain(|(part, _)| !tree.is_pressable(*part));
            Some(parts.into_iter().map(|(_, text)| text))
        });
        let given = self.inputs.params.values().cloned();
        let mut data: Vec<_> =
            named.map(display).chain(chosen.flatten()).chain(given).map(|it| tidy(&it)).collect();
        data.retain(|value| value.chars().count() > 2);
        data.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let blanked = data.iter().fold(text.to_owned(), |text, value| replace_whole(&text, value, "*"));
        blanked.split(' ').map(|word| if has_digit(word) { "*" } else { word }).collect::<Vec<_>>().join(" ")
    }
}

/// It answers a dialog that is only a text and its buttons.
pub(super) fn is_asked(step: &Step) -> bool {
    !["", "*"].contains(&step.target.question.as_str())
}

/// A click or a tick that is the same in every run.
pub(super) fn is_an_answer(step: &Step) -> bool {
    matches!(step.action, Action::Click | Action::SetChecked)
        && step.param.is_none()
        && step.widget.is_none()
        && step.target.row.is_none()
}

/// The labels of the demonstrations that `chosen` marks.
pub(super) fn labels(demos: &[Demo], chosen: impl Fn(usize) -> bool) -> String {
    Vec::from_iter((0..demos.len()).filter(|&at| chosen(at)).map(|at| demos[at].label)).join(", ")
}
