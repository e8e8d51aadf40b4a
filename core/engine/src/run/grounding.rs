//! The last resort for a control that has gone: a model proposes one, and every check applies to it.

use super::Runner;
use crate::ports::Surface;
use crate::screen::locate::{describe, has_no_candidate, locate};
use crate::screen::{Tree, identity, repair};
use crate::text::{quoted, without_numbers};
use oaf_model::report::{StepResult, Stop, StopKind};
use oaf_model::target::{Heal, Target};
use oaf_model::traffic::Held;
use oaf_model::workflow::{Action, Step};

pub(super) const RUNG: &str = "grounder";
/// A screen that has lost more controls than this is another screen.
const MOST_CALLS: u32 = 3;
const MOST_CANDIDATES: usize = 80;
const MOST_NAME_CHARS: usize = 80;

/// A model, which is shown only the names of controls.
pub trait Grounder {
    /// The index of the candidate that does what `wanted` did, if one clearly does.
    fn propose(&mut self, wanted: &str, candidates: &[String]) -> Result<Option<usize>, String>;
}

impl<'a> Runner<'a> {
    pub fn with_grounder(self, grounder: Option<&'a mut dyn Grounder>) -> Self {
        Self { grounder, ..self }
    }

    /// Tries `step` again on a proposed control, or gives back why it had stopped.
    pub(super) fn ground(
        &mut self,
        surface: &mut dyn Surface,
        step: &Step,
        result: &mut StepResult,
        mut stop: Stop,
    ) -> Result<(), Stop> {
        let is_allowed = self.grounder.is_some() && self.model_calls < MOST_CALLS;
        if !is_allowed || stop.kind != StopKind::Screen || !self.a_mistake_would_be_caught(step) {
            return Err(stop);
        }
        let heal = match self.proposed_repair(step) {
            Ok(Some((target, heal))) => {
                self.inputs.grounded.push((step.target.clone(), target));
                heal
            }
            Ok(None) => return Err(stop),
            Err(why) => {
                stop.reason += &format!(", and {why}");
                return Err(stop);
            }
        };
        let done = self.ordinary_step(surface, step, result);
        result.heal = Some(heal);
        result.resolution.iter_mut().for_each(|found| RUNG.clone_into(&mut found.rung));
        done
    }

    /// The fence must be able to tell the save from a wrong press, and to see where a typed value went.
    fn a_mistake_would_be_caught(&self, step: &Step) -> bool {
        let Some(save) = &self.job.traffic.save else { return false };
        let is_carried = |param: &String| {
            let holds_it =
                |held: &Held| matches!(held, Held::Value(value) if value.param.as_ref() == Some(param));
            save.carries.iter().any(|carried| holds_it(&carried.holds))
        };
        let is_plain = step.target.row.is_none()
            && step.target.line.is_none()
            && step.widget.is_none()
            && step.dialog.is_none()
            && !step.secret
            // Such a control is named after the record, so it chooses one.
            && !step.target.name.contains('{');
        is_plain
            && match step.action {
                Action::Click => true,
                Action::Type | Action::SelectOption => step.param.as_ref().is_some_and(is_carried),
                _ => false,
            }
    }

    fn proposed_repair(&mut self, step: &Step) -> Result<Option<(Target, Heal)>, String> {
        let (tree, inputs) = (Tree::new(&self.screen), &self.inputs);
        let is_missing = has_no_candidate(&tree, &step.target, inputs);
        if !is_missing || identity::confirm(&tree, &step.shows, inputs).is_err() {
            return Ok(None);
        }
        let others = self.whole.steps.iter().filter_map(|other| locate(&tree, &other.target, inputs).ok());
        let taken: Vec<_> = others.map(|found| found.node).collect();
        let fits = |at: &usize| {
            let (node, is_field) = (tree.node(*at), tree.is_field(*at));
            let is_like = if step.enters_a_value() { is_field } else { !is_field && tree.is_pressable(*at) };
            let is_secret = tree.control(*at).is_some_and(|control| control.secret);
            // What stands in a row belongs to a record.
            let is_listed = tree.closest(*at, &["row"]).is_some();
            is_like && !node.hidden && !node.disabled && !is_secret && !is_listed && !taken.contains(at)
        };
        let candidates: Vec<_> = tree.all().filter(fits).take(MOST_CANDIDATES).collect();
        let shown = |target: &Target| {
            let words = [&target.name, &target.field, &target.id].into_iter().find(|it| !it.is_empty());
            let words = without_numbers(&repair::without_data(words.map_or("", String::as_str), inputs));
            format!("{} {}", target.role, quoted(&words.chars().take(MOST_NAME_CHARS).collect::<String>()))
        };
        let names: Vec<_> = candidates.iter().map(|&at| shown(&describe(&tree, at))).collect();
        let Some(grounder) = self.grounder.as_deref_mut().filter(|_| !names.is_empty()) else {
            return Ok(None);
        };
        self.model_calls += 1;
        let chosen = grounder.propose(&shown(&step.target), &names)?.filter(|&index| index < names.len());
        let index = chosen.ok_or("the model proposed no other")?;
        let (at, target) = (candidates[index], repair::describe_anew(&tree, candidates[index], inputs));
        let is_clear = names.iter().filter(|name| **name == names[index]).count() == 1
            && locate(&tree, &target, inputs).is_ok_and(|found| found.node == at);
        if !is_clear {
            return Err("the control that the model proposed cannot be told from another".to_owned());
        }
        let heal = Heal {
            step_id: step.id.clone(),
            kind: "anchor_refresh".to_owned(),
            rung_used: RUNG.to_owned(),
            old_anchor: serde_json::json!(step.target),
            new_anchor: serde_json::json!(target),
            changes: vec![format!("a model proposed the {} in its place", names[index])],
            ..Heal::default()
        };
        Ok(Some((target, heal)))
    }
}
