//! When a save needs a yes. Runs and guards share these rules.

use crate::judge::Check;
use crate::ports::{Proposal, Reading};
use crate::run::store::selected;
use crate::value::display;
use oaf_model::check::{Effect, EffectKind};
use oaf_model::config::ApprovalMode;

/// What could be wrong with a save that has passed every check.
#[derive(Default)]
pub struct Doubts {
    pub record_unseen: bool,
    pub screen_changed: bool,
    pub tried_before: bool,
    pub values_from_a_document: bool,
    /// Something about the latest saves, rather than this one.
    pub standing: Option<String>,
}

impl Doubts {
    /// Why somebody should look, even under `problems_only`. `reading` is `None` where there is no store.
    pub fn problems(self, check: &Check, reading: Option<&Reading>) -> Vec<String> {
        let repeats_a_row = reading.is_some_and(|reading| {
            let is_there = |effect: &Effect| !selected(check, effect, reading).is_empty();
            check.effects.iter().any(|effect| effect.count_new_only && is_there(effect))
        });
        let all = [
            (check.effects.is_empty() || reading.is_none(), "The save will not be read back."),
            (self.record_unseen, "The screen does not say which record is open."),
            (self.screen_changed, "The screen has changed since the task was shown."),
            (repeats_a_row, "A row with these values is already there."),
            (self.tried_before, "This request was tried before."),
            (self.values_from_a_document, "The values were read from a document. Check them against it."),
        ];
        let found = all.into_iter().filter(|(is_so, _)| *is_so).map(|(_, problem)| problem.to_owned());
        found.chain(self.standing).collect()
    }
}

pub fn needs_a_yes(mode: ApprovalMode, proposal: &Proposal) -> bool {
    mode != ApprovalMode::ProblemsOnly || !proposal.problems.is_empty()
}

/// What the store holds now in the field that is to take the parameter `param`.
pub fn replaced_by(param: &str, unresolved: &[Effect], check: &Check, reading: &Reading) -> Option<String> {
    let takes_it = |effect: &Effect| {
        effect.kind == EffectKind::FieldEquals
            && effect.value.as_ref().is_some_and(|value| value.param.as_deref() == Some(param))
    };
    let (_, effect) = unresolved.iter().zip(&check.effects).find(|(effect, _)| takes_it(effect))?;
    let adds_a_row = check.effects.iter().any(|other| other.count_new_only && other.table == effect.table);
    let rows = selected(check, effect, reading);
    let ([row], false) = (rows.as_slice(), adds_a_row) else { return None };
    Some(display(row.get(effect.field.as_ref()?)?))
}
