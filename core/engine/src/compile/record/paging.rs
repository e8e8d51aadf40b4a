//! Clicks that only turned a list's pages. They are no steps: another record is on another page,
//! so a run turns pages by need.

use crate::compile::Demo;
use crate::compile::rows::{fixed_row, keyed_row};
use crate::compile::steps::Draft;
use crate::screen::locate::{listed, note_look_alikes};
use crate::screen::pager::{Turn, turn_of};
use crate::screen::{Tree, row};
use oaf_model::target::{Row, Target};
use oaf_model::workflow::Action;
use std::collections::BTreeMap;

/// Takes those clicks out. Returns the control that went forward, by the event that chose the row.
pub(super) fn take(demo: &Demo, drafts: &mut Vec<Draft>, data: &[String]) -> BTreeMap<usize, Target> {
    let mut pagers = BTreeMap::new();
    let mut at = drafts.len();
    while let Some(chooser) = at.checked_sub(1).filter(|chooser| *chooser > 0) {
        at = chooser;
        let draft = &drafts[chooser];
        if !is_a_plain_click(&drafts[chooser - 1]) {
            continue;
        }
        let Some((in_row, keys)) = keyed_row(demo, draft).or_else(|| fixed_row(demo, draft, data)) else {
            continue;
        };
        let tree = &demo.trees[draft.event];
        let keys = keys.into_iter().map(|(key, _)| key).collect();
        // Any control of that kind marks a row of the list, whatever record it is called after.
        let wanted = Target {
            role: draft.step.target.role.clone(),
            region: draft.step.target.region.clone(),
            path: draft.step.target.path.clone(),
            row: Some(Row { keys, ..row::describe(tree, draft.node, in_row) }),
            ..Target::default()
        };
        while at > 0 && turns_a_page(demo, &drafts[at - 1], &drafts[at], &wanted) {
            at -= 1;
            let Draft { step, event, node } = &drafts[at];
            if matches!(turn_of(&demo.trees[*event], *node), None | Some(Turn::Next | Turn::More)) {
                let mut pager = step.target.clone();
                note_look_alikes(&demo.trees[*event], *node, &mut pager, &demo.inputs);
                pagers.insert(draft.event, pager);
            }
        }
        drafts.drain(at..chooser);
    }
    pagers
}

fn is_a_plain_click(draft: &Draft) -> bool {
    draft.step.action == Action::Click && draft.step.dialog.is_none() && draft.step.widget.is_none()
}

fn turns_a_page(demo: &Demo, draft: &Draft, next: &Draft, wanted: &Target) -> bool {
    let (before, after) = (&demo.trees[draft.event], &demo.trees[next.event]);
    let rows = listed(before, wanted, &demo.inputs);
    let is_in_a_row = rows.iter().any(|&row| before.subtree(row).contains(&draft.node));
    if !is_a_plain_click(draft) || rows.is_empty() || is_in_a_row {
        return false;
    }
    let keys = |tree: &Tree, rows: &[usize]| -> Vec<String> {
        rows.iter().flat_map(|&row| row::key_cells(tree, Some(row), wanted)).map(|at| tree.says(at)).collect()
    };
    let (old, new) = (keys(before, &rows), keys(after, &listed(after, wanted, &demo.inputs)));
    if old == new || new.is_empty() {
        return false;
    }
    // In any language, a pager is still there afterwards, or has added rows below the others.
    let is_marked = before.lineage(draft.node).take(4).any(|at| {
        let class = before.node(at).class.to_lowercase();
        ["pagina", "pager", "paging"].iter().any(|word| class.contains(word))
    });
    let is_repeated = next.step.action == Action::Click && next.step.target.name == draft.step.target.name;
    let stays_below = rows.iter().all(|&row| row < draft.node)
        && new.iter().all(|key| !old.contains(key))
        && after.all().any(|at| after.is_pressable(at) && after.name(at) == draft.step.target.name);
    turn_of(before, draft.node).is_some()
        || !row::is_shown(before, wanted, &demo.inputs)
            && (is_marked || is_repeated || stays_below || new.starts_with(&old))
}
