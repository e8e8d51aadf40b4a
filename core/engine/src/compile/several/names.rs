//! Which parameter, and which of the user's own checks, belongs to which save.

use crate::compile::entered::is_overwritten;
use crate::screen::Tree;
use crate::teach::chosen_label;
use crate::value::equals;
use oaf_model::Params;
use oaf_model::check::Effect;
use oaf_model::recording::{Change, Recording};

/// `--param note` names a field, which may take another value for each save. The first is `note`, and
/// that of the second save `note_2`, unless `--param NAME=VALUE` has named it.
pub(super) fn one_for_each_value(whole: &Recording, ends: &[usize]) -> Recording {
    let trees: Vec<_> = whole.screens.iter().map(Tree::new).collect();
    let text =
        |at: usize| chosen_label(&whole.events[at], &whole.screens[at]).or(whole.events[at].text.clone());
    let is_a_field = |name: &String| whole.events.iter().any(|event| event.param.as_ref() == Some(name));
    let mut named = whole.clone();
    for field in whole.meta.params.keys().filter(|name| is_a_field(name)) {
        let enters_it = |at: &usize| {
            let event = &whole.events[*at];
            event.param.as_ref() == Some(field) && !event.secret && !is_overwritten(whole, &trees, *at)
        };
        let starts = [0].into_iter().chain(ends.iter().copied());
        let entries =
            starts.zip(ends).map(|(from, end)| (from..*end.min(&whole.events.len())).rfind(enters_it));
        let mut values: Vec<(String, String)> = Vec::new();
        for (number, at) in (1..).zip(entries) {
            let Some((at, value)) = at.and_then(|at| Some((at, text(at)?))) else { continue };
            let is_given = |(name, given): &(&String, &String)| !is_a_field(name) && **given == value;
            let is_free = |name: &String| !named.meta.params.contains_key(name);
            let name = (values.iter().find(|(_, earlier)| *earlier == value).map(|(name, _)| name.clone()))
                .or_else(|| whole.meta.params.iter().find(is_given).map(|(name, _)| name.clone()))
                .or_else(|| values.iter().all(|(name, _)| name != field).then(|| field.clone()))
                .or_else(|| (number..).map(|number: usize| format!("{field}_{number}")).find(is_free))
                .unwrap_or_default();
            named.meta.params.insert(name.clone(), value.clone());
            named.events[at].param = Some(name.clone());
            values.push((name, value));
        }
        if !values.is_empty() && values.iter().all(|(name, _)| name != field) {
            named.meta.params.remove(field);
        }
    }
    named
}

/// The save whose rows hold most of what a check from a verify.yaml expects; of equals, the first.
pub(super) fn owner(effect: &Effect, params: &Params, saves: &[Vec<Change>]) -> Option<usize> {
    let expected =
        effect.values().filter_map(|expr| expr.literal.as_ref().or_else(|| params.get(expr.param.as_ref()?)));
    let expected: Vec<_> = expected.collect();
    let agreement = |changes: &Vec<Change>| {
        let rows = changes.iter().flat_map(|change| &change.rows);
        rows.filter(|row| effect.table.is_empty() || row.table == effect.table)
            .map(|row| expected.iter().filter(|text| row.row.values().any(|cell| equals(text, cell))).count())
            .max()
    };
    (0..saves.len()).rev().max_by_key(|&at| agreement(&saves[at]))
}
