//! Which row or card a step acts in, and what picks that row out from its neighbours.

use super::Demo;
use super::entered::Entered;
use super::record::{is_data, is_passing};
use super::steps::Draft;
use crate::screen::locate::locate;
use crate::screen::row::{self, ROW_ROLES};
use crate::teach::is_entry;
use crate::text::{framings, has_digit, is_an_amount, is_an_id, tidy};
use oaf_model::check::{Form, ValueExpr};
use oaf_model::target::{Framing, Row, RowKey, Target};
use oaf_model::widget::Widget;
use oaf_model::workflow::Action;

/// A card holds about a line or two. More text than this is a page, not one item of a list.
const MOST_CARD_CHARS: usize = 400;

/// The ways in which a screen may spell an entered value that could name a record.
pub(super) fn spellings(one: &Entered) -> Vec<(ValueExpr, String)> {
    let text = tidy(&one.text);
    let could_name = !one.is_data
        && one.kind != "checkbox"
        && !is_an_amount(&text)
        && (one.is_telling() || one.expr.param.is_some())
        && !text.is_empty();
    let upper = match one.expr.param {
        Some(_) => ValueExpr { form: Some(Form::Upper), ..one.expr.clone() },
        None => ValueExpr::literal(text.to_uppercase()),
    };
    if could_name { vec![(one.expr.clone(), text.clone()), (upper, text.to_uppercase())] } else { Vec::new() }
}

pub(super) type ChosenRow = (usize, Vec<(RowKey, String)>);

/// The nearest row or card around the control that shows a value which the person gave.
pub(super) fn keyed_row(demo: &Demo, draft: &Draft) -> Option<ChosenRow> {
    let tree = &demo.trees[draft.event];
    let is_click = matches!(draft.step.action, Action::Click | Action::DoubleClick);
    let given = demo.entered.iter().filter(|one| {
        one.event.is_none_or(|event| event < draft.event)
            && (one.choice.is_none() || one.expr.param.is_some())
    });
    let is_a_page = |at: usize| {
        tree.parent(at).is_none()
            || ["main", "form", "table", "list", "rowgroup", "navigation", "banner", "dialog"]
                .contains(&tree.node(at).role.as_str())
    };
    // One of several like it, each with a control like this one.
    let is_repeated = |at: usize| {
        let is_like = |inside: usize| {
            let (own, other) = (tree.node(draft.node), tree.node(inside));
            (&own.tag, &own.role) == (&other.tag, &other.role) && tree.name(inside) == tree.name(draft.node)
        };
        let siblings = tree.parent(at).into_iter().flat_map(|list| tree.children(list));
        let mut others =
            siblings.filter(|&other| other != at && tree.node(other).tag == tree.node(at).tag).take(50);
        at != draft.node && others.any(|other| tree.subtree(other).any(is_like))
    };
    let is_a_card = |at: usize| {
        let is_small = is_click
            && !tree.subtree(at).any(|inside| tree.node(inside).role == "textbox")
            && tree.text(at).chars().count() <= MOST_CARD_CHARS;
        is_small || is_repeated(at)
    };
    // A grid may show even a record's number in a field, but one that the person typed in is no key.
    let holders = |scope: usize, text: &str| {
        let is_typed_in = |at: usize| {
            let mut events = demo.recording.events.iter().zip(&demo.trees);
            events.any(|(event, then)| {
                is_entry(event)
                    && event.uid == tree.node(at).uid
                    && then.screen.document == tree.screen.document
            })
        };
        let mut holders = tree.holders(tree.subtree(scope), text);
        let is_listed = || is_repeated(scope) || !row::column_heading(tree, draft.node).is_empty();
        if holders.is_empty() && is_listed() {
            let fields =
                tree.subtree(scope).filter(|&at| tree.node(at).role == "textbox" && !tree.node(at).hidden);
            holders.extend(fields.filter(|&at| tree.says(at) == text && !is_typed_in(at)));
        }
        holders
    };
    let is_a_repeated_form = |at: usize| tree.node(at).role == "form" && is_repeated(at);
    let mut past_a_page = false;
    for at in tree.lineage(draft.node).take(10) {
        let is_a_row = ROW_ROLES.contains(&tree.node(at).role.as_str());
        // A row's button often sits in a small form or list of its own.
        past_a_page |= is_a_page(at) && tree.subtree(at).len() > 24;
        if !is_a_row && (past_a_page || is_a_page(at) || !is_a_card(at)) && !is_a_repeated_form(at) {
            continue;
        }
        // When the control itself says the value, the row around it still holds what else to compare.
        let outer = tree.closest(at, &ROW_ROLES).filter(|&outer| {
            tree.subtree(outer).len() < 200
                && !tree.subtree(outer).skip(1).any(|inside| tree.node(inside).role == "row")
        });
        let key_in = |one: &Entered| {
            spellings(one).into_iter().find_map(|(value, text)| {
                let holder = holders(at, &text).into_iter().min_by_key(|&holder| tree.says(holder).len())?;
                let in_row = outer.unwrap_or(at);
                let around =
                    holders(in_row, &text).into_iter().find(|outer| tree.subtree(*outer).contains(&holder));
                let holder = around.unwrap_or(holder);
                let framing = framings(&tree.says(holder), &text).next()?;
                Some((RowKey { cell: row::describe_cell(tree, in_row, holder), value, framing }, text))
            })
        };
        let keys: Vec<_> = given.clone().filter_map(key_in).collect();
        if !keys.is_empty() {
            return Some((outer.unwrap_or(at), keys));
        }
    }
    None
}

/// A row that no given value names is always that one record, known by its most telling cell.
pub(super) fn fixed_row(demo: &Demo, draft: &Draft, data: &[String]) -> Option<ChosenRow> {
    let tree = &demo.trees[draft.event];
    if draft.step.target.repeats_parent || matches!(draft.step.widget, Some(Widget::Suggestion(_))) {
        return None;
    }
    let is_ambiguous = locate(tree, &draft.step.target, &demo.inputs).is_err()
        || (!draft.step.enters_a_value()
            && has_digit(&draft.step.target.id)
            && tree.closest(draft.node, &["row"]).is_some());
    let lists_records = |&at: &usize| {
        tree.node(at).role == "row"
            && !draft.step.enters_a_value()
            && !row::column_heading(tree, draft.node).is_empty()
    };
    let rows = tree.lineage(draft.node).take(6).filter(|at| is_ambiguous || lists_records(at));
    let rows = rows.filter(|&at| tree.closest(draft.node, &ROW_ROLES).is_none_or(|row| at <= row));
    for in_row in rows {
        let is_control = |part: usize| {
            let is_all_of_it = |inner: usize| tree.is_pressable(inner) && tree.text(inner) == tree.text(part);
            tree.lineage(part).take_while(|&up| up != in_row).any(|up| tree.is_pressable(up))
                || (!is_ambiguous && tree.subtree(part).any(is_all_of_it))
        };
        let mut parts = row::parts(tree, in_row);
        parts.retain(|(part, text)| {
            !is_passing(text) && (!is_control(*part) || is_an_id(text) || data.contains(text))
        });
        parts.sort_by_key(|(_, text)| !is_an_id(text));
        for (part, text) in parts {
            let key = RowKey {
                cell: row::describe_cell(tree, in_row, part),
                value: ValueExpr::literal(&text),
                framing: Framing::default(),
            };
            let mut target = draft.step.target.clone();
            target.row = Some(Row { keys: vec![key.clone()], ..row::describe(tree, draft.node, in_row) });
            if locate(tree, &target, &demo.inputs).is_ok_and(|found| found.node == draft.node) {
                return Some((in_row, vec![(key, text)]));
            }
        }
    }
    None
}

/// Whether the control cannot be told from the one that the step before pressed, which revealed it.
pub(super) fn repeats_parent(demo: &Demo, parent: &Draft, child: &Draft) -> bool {
    let (before, tree) = (&demo.trees[parent.event], &demo.trees[child.event]);
    let target = Target { repeats_parent: true, ..child.step.target.clone() };
    before.screen.document == tree.screen.document
        && parent.step.target.name == target.name
        && before.by_uid(tree.node(child.node).uid).is_none()
        && locate(before, &target, &demo.inputs).is_err()
        && locate(tree, &child.step.target, &demo.inputs).is_err()
        && locate(tree, &target, &demo.inputs).is_ok_and(|found| found.node == child.node)
}

/// Whether a row's control is called after its record ("Ada Marsh") rather than its action ("Open").
pub(super) fn name_is_data(demo: &Demo, draft: &Draft, in_row: usize, data: &[String]) -> bool {
    let (tree, name) = (&demo.trees[draft.event], &draft.step.target.name);
    if demo.entered.iter().any(|one| one.text == *name) {
        return false;
    }
    let mut siblings = tree
        .parent(in_row)
        .into_iter()
        .flat_map(|list| tree.children(list))
        .filter(|&other| other != in_row && tree.node(other).tag == tree.node(in_row).tag)
        .peekable();
    let has_siblings = siblings.peek().is_some();
    let is_repeated =
        siblings.take(50).any(|other| tree.subtree(other).any(|inside| tree.name(inside) == *name));
    let is_shown_later = demo
        .trees
        .iter()
        .skip(draft.event + 1)
        .any(|later| later.holders(later.all(), name).iter().any(|&at| later.node(at).role == "heading"));
    let is_the_row =
        draft.node == in_row || !tree.is_pressable(draft.node) || tree.text(draft.node) == tree.text(in_row);
    !is_repeated
        && !tree.is_field(draft.node)
        && (is_the_row
            || data.contains(name)
            || (is_data(name) && (is_shown_later || has_siblings) && tree.node(draft.node).role == "link"))
}
