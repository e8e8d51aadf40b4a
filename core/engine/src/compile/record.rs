//! Ties steps to a record: which row a step chooses and by what, and where later screens say which
//! record is open. It also takes the demonstration's data out of every target.

use super::Demo;
use super::entered::Entered;
use super::find_save::Save;
use super::steps::Draft;
use crate::screen::locate::locate;
use crate::screen::row::{self, ROW_ROLES};
use crate::screen::{Tree, identity};
use crate::text::{
    framings, has_digit, is_an_amount, is_an_id, mentions, replace_whole, tidy, without_numbers,
};
use crate::value::display;
use oaf_model::check::{Form, ValueExpr};
use oaf_model::target::{Framing, Place, RowFact, RowKey, Shown, Subject};
use oaf_model::workflow::Action;

/// A card holds about a line or two. More text than this is a page, not one item of a list.
const MOST_CARD_CHARS: usize = 400;

/// A value that names the record.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Key {
    pub expr: ValueExpr,
    /// As screens show it.
    pub text: String,
    /// The step that opens its record.
    pub chosen_at: usize,
}

/// Something else that a chosen row said.
struct Fact {
    fact: RowFact,
    text: String,
    chosen_at: usize,
}

pub(super) fn tie(demo: &Demo, drafts: &mut [Draft], save: Option<&Save>) -> Vec<Key> {
    let mut keys: Vec<Key> = Vec::new();
    let mut facts: Vec<Fact> = Vec::new();
    let stored = demo
        .named_rows()
        .iter()
        .map(|named| &named.row)
        .chain(save.iter().flat_map(|save| &save.rows).map(|change| &change.row));
    let mut data: Vec<String> = stored
        .flat_map(|row| row.values().map(|cell| tidy(&display(cell))))
        .filter(|text| is_data(text))
        .collect();
    for (at, draft) in drafts.iter_mut().enumerate() {
        let tree = &demo.trees[draft.event];
        let chosen = keyed_row(demo, draft).or_else(|| fixed_row(demo, draft, &data));
        let Some((in_row, row_keys)) = chosen else { continue };
        for (key, text) in &row_keys {
            if keys.iter().all(|known| known.text != *text) {
                keys.push(Key { expr: key.value.clone(), text: text.clone(), chosen_at: at });
            }
        }
        let own_name_is_data = name_is_data(demo, draft, in_row, &data);
        for (part, text) in row::parts(tree, in_row) {
            let is_control = tree
                .lineage(part)
                .take_while(|&up| up != in_row)
                .any(|up| tree.is_pressable(up) && !(own_name_is_data && up == draft.node));
            if !is_control
                && !is_passing(&text)
                && text.chars().count() > 2
                && !keys.iter().any(|key| mentions(&text, &key.text))
            {
                let cell = row::describe_cell(tree, in_row, part);
                let mut name =
                    if cell.heading.is_empty() { "detail".to_owned() } else { cell.heading.clone() };
                if facts.iter().any(|known| known.fact.name == name) {
                    name = format!("{name} {}", facts.len() + 1);
                }
                data.extend(Some(text.clone()).filter(|text| is_data(text)));
                facts.push(Fact { fact: RowFact { name, cell }, text, chosen_at: at });
            }
        }
        let target = &mut draft.step.target;
        target.row = Some(oaf_model::target::Row {
            keys: row_keys.into_iter().map(|(key, _)| key).collect(),
            ..row::describe(tree, draft.node, in_row)
        });
        target.section = row::column_heading(tree, draft.node);
        target.value.clear();
        [&mut target.id, &mut target.test_id, &mut target.field]
            .into_iter()
            .for_each(|signal| *signal = without_numbers(signal));
        if own_name_is_data {
            target.name.clear();
        }
    }
    keys.extend(typed_keys(demo, drafts, &keys));
    data.sort_by_key(|text| std::cmp::Reverse(text.len()));
    for at in 0..drafts.len() {
        generalise(demo, &mut drafts[at], &data);
        let follows_a_choice = keys.iter().any(|key| key.chosen_at + 1 == at);
        if follows_a_choice || !drafts[at].step.enters_a_value() || at + 1 == drafts.len() {
            drafts[at].step.shows = shown(demo, drafts, at, &keys, &facts);
        }
    }
    for Fact { fact, chosen_at, .. } in facts {
        let is_used = drafts
            .iter()
            .flat_map(|draft| &draft.step.shows)
            .any(|shown| shown.what == Subject::Fact(fact.name.clone()));
        if let Some(row) = drafts[chosen_at].step.target.row.as_mut().filter(|_| is_used) {
            row.facts.push(fact);
        }
    }
    keys
}

/// The ways in which a screen may spell an entered value that could name a record.
fn spellings(one: &Entered) -> Vec<(ValueExpr, String)> {
    let text = tidy(&one.text);
    let could_name = one.kind != "checkbox"
        && !is_an_amount(&text)
        && (one.is_telling() || one.expr.param.is_some())
        && !text.is_empty();
    let upper = match one.expr.param {
        Some(_) => ValueExpr { form: Some(Form::Upper), ..one.expr.clone() },
        None => ValueExpr::literal(text.to_uppercase()),
    };
    if could_name { vec![(one.expr.clone(), text.clone()), (upper, text.to_uppercase())] } else { Vec::new() }
}

type ChosenRow = (usize, Vec<(RowKey, String)>);

/// The nearest row or card around the control that shows a value which the person gave.
fn keyed_row(demo: &Demo, draft: &Draft) -> Option<ChosenRow> {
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
    let is_a_card = |at: usize| {
        is_click
            && !tree.subtree(at).any(|inside| tree.node(inside).role == "textbox")
            && tree.text(at).chars().count() <= MOST_CARD_CHARS
    };
    let mut past_a_page = false;
    for at in tree.lineage(draft.node).take(10) {
        let is_a_row = ROW_ROLES.contains(&tree.node(at).role.as_str());
        // A row's button often sits in a small form or list of its own.
        past_a_page |= is_a_page(at) && tree.subtree(at).len() > 24;
        if !is_a_row && (past_a_page || is_a_page(at) || !is_a_card(at)) {
            continue;
        }
        // When the control itself says the value, the row around it still holds what else to compare.
        let outer = tree.closest(at, &ROW_ROLES).filter(|&outer| {
            tree.subtree(outer).len() < 200
                && !tree.subtree(outer).skip(1).any(|inside| tree.node(inside).role == "row")
        });
        let key_in = |one: &Entered| {
            spellings(one).into_iter().find_map(|(value, text)| {
                let holder = tree
                    .holders(tree.subtree(at), &text)
                    .into_iter()
                    .min_by_key(|&holder| tree.text(holder).len())?;
                let in_row = outer.unwrap_or(at);
                let holder = tree
                    .holders(tree.subtree(in_row), &text)
                    .into_iter()
                    .find(|outer| tree.subtree(*outer).contains(&holder))
                    .unwrap_or(holder);
                let framing = framings(&tree.text(holder), &text).next()?;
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
fn fixed_row(demo: &Demo, draft: &Draft, data: &[String]) -> Option<ChosenRow> {
    let tree = &demo.trees[draft.event];
    let is_ambiguous = locate(tree, &draft.step.target, &demo.inputs).is_err()
        || has_digit(&draft.step.target.id) && tree.closest(draft.node, &["row"]).is_some();
    let lists_records = |&at: &usize| {
        tree.node(at).role == "row"
            && !draft.step.enters_a_value()
            && !row::column_heading(tree, draft.node).is_empty()
    };
    let rows = tree.lineage(draft.node).take(6).filter(|at| is_ambiguous || lists_records(at));
    let rows = rows.filter(|&at| tree.closest(draft.node, &ROW_ROLES).is_none_or(|row| at <= row));
    for in_row in rows {
        let is_control =
            |part: usize| tree.lineage(part).take_while(|&up| up != in_row).any(|up| tree.is_pressable(up));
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
            target.row = Some(oaf_model::target::Row {
                keys: vec![key.clone()],
                ..row::describe(tree, draft.node, in_row)
            });
            if locate(tree, &target, &demo.inputs).is_ok_and(|found| found.node == draft.node) {
                return Some((in_row, vec![(key, text)]));
            }
        }
    }
    None
}

/// Whether a row's control is called after its record ("Ada Marsh") rather than its action ("Open").
fn name_is_data(demo: &Demo, draft: &Draft, in_row: usize, data: &[String]) -> bool {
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

/// Values that opened a record without a list: typed, then shown by a later screen or held by the store.
fn typed_keys(demo: &Demo, drafts: &[Draft], known: &[Key]) -> Vec<Key> {
    let key = |one: &Entered| {
        let spellings = spellings(one);
        if known.iter().any(|key| spellings.iter().any(|(_, text)| *text == key.text)) {
            return None;
        }
        let entered_at = drafts.iter().position(|draft| Some(draft.event) == one.event).unwrap_or_default();
        let chosen_at =
            (entered_at..drafts.len()).find(|&at| !drafts[at].step.enters_a_value()).unwrap_or(entered_at);
        let in_store = |text: &str| {
            demo.named_rows()
                .iter()
                .any(|named| named.row.get(&named.by).is_some_and(|cell| display(cell) == text))
        };
        let on_screen = |text: &str| {
            drafts
                .iter()
                .skip(chosen_at + 1)
                .map(|draft| &demo.trees[draft.event])
                .any(|tree| !tree.holders(tree.all(), text).is_empty())
        };
        let is_an_id = |text: &str| {
            is_an_id(text) && one.is_telling() && !["date", "number", "time"].contains(&one.kind.as_str())
        };
        let opens_a_record = chosen_at + 1 < drafts.len() && one.expr.param.is_some();
        let names_it = |(_, text): &(ValueExpr, String)| {
            (is_an_id(text) && (in_store(text) || on_screen(text)))
                || (opens_a_record && in_store(text) && on_screen(text))
        };
        spellings.into_iter().find(names_it).map(|(expr, text)| Key { expr, text, chosen_at })
    };
    demo.entered.iter().filter_map(key).collect()
}

/// Puts parameters and wildcards where a target or a dialog held the demonstration's data.
fn generalise(demo: &Demo, draft: &mut Draft, data: &[String]) {
    let params: Vec<_> = demo
        .inputs
        .params
        .iter()
        .filter(|(_, value)| value.chars().count() > 2)
        .map(|(name, value)| (name, tidy(value)))
        .collect();
    let blank = |text: &str| {
        params
            .iter()
            .map(|(_, value)| value)
            .chain(data)
            .fold(tidy(text), |text, value| replace_whole(&text, value, "*"))
    };
    let step = &mut draft.step;
    let keyed = params.iter().filter(|(_, value)| is_an_id(value) || step.target.row.is_some());
    let name = keyed.fold(step.target.name.clone(), |name, (param, value)| {
        replace_whole(&name, value, &format!("{{{param}}}"))
    });
    // A field's label is fixed, and a control that is called by its data alone would fit anything.
    let blanked = blank(&name);
    step.target.name = if step.enters_a_value() && step.target.row.is_none()
        || !blanked.chars().any(char::is_alphanumeric)
    {
        name
    } else {
        blanked
    };
    step.target.section = blank(&step.target.section);
    let slugs: Vec<_> = params.iter().map(|(_, value)| value).chain(data).map(|text| slug(text)).collect();
    let parts = step
        .target
        .link
        .split('/')
        .map(|part| if !part.is_empty() && slugs.contains(&slug(part)) { "*" } else { part });
    step.target.link = parts.collect::<Vec<_>>().join("/");
    if let Some(dialog) = &mut step.dialog {
        let message = blank(&dialog.message);
        dialog.message = message
            .split(' ')
            .map(|word| if has_digit(word) { "*" } else { word })
            .collect::<Vec<_>>()
            .join(" ");
    }
}

pub(super) fn slug(text: &str) -> String {
    text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// Where the screen of step `at` says which record is open.
fn shown(demo: &Demo, drafts: &[Draft], at: usize, keys: &[Key], facts: &[Fact]) -> Vec<Shown> {
    let tree = &demo.trees[drafts[at].event];
    let is_ours = |node: usize| {
        let (id, field) = (&tree.node(node).id, tree.control(node).map(|control| &control.field));
        let entries =
            drafts.iter().filter(|draft| draft.step.enters_a_value()).map(|draft| &draft.step.target);
        !tree.node(node).hidden
            && entries.into_iter().any(|target| {
                (!id.is_empty() && target.id == *id)
                    || field.is_some_and(|field| !field.is_empty() && target.field == *field)
            })
    };
    let places = |text: &str, chosen_at: usize| {
        let before = &demo.trees[drafts[chosen_at].event];
        let fields = tree.all().filter(|&node| {
            tree.is_field(node)
                && !is_ours(node)
                && tree.says(node) == text
                && tree.node(node).role != "radio"
        });
        let mut found: Vec<(u8, usize, Place)> = Vec::new();
        for node in tree.holders(tree.all(), text).into_iter().chain(fields) {
            let Some(rank) = rank(tree, node) else { continue };
            let place =
                identity::describe(tree, node, framings(&tree.says(node), text).next().unwrap_or_default());
            // What already said it before the record was opened, such as "Results for ...", proves nothing.
            let is_stale =
                identity::find(before, &place).is_some_and(|old| before.says(old) == tree.says(node));
            if !is_stale && identity::find(tree, &place) == Some(node) {
                found.push((rank, node, place));
            }
        }
        found.sort_by_key(|(rank, node, _)| (*rank, *node));
        found
    };
    let mut shown = Vec::new();
    let mut key_nodes = Vec::new();
    for key in keys.iter().filter(|key| key.chosen_at < at) {
        let found = places(&key.text, key.chosen_at);
        let visible = found.iter().filter(|(_, node, _)| !tree.node(*node).hidden);
        let best = visible.clone().next().map(|(rank, ..)| *rank);
        let kept = visible
            .filter(|(rank, ..)| Some(*rank) == best)
            .take(2)
            .chain(found.iter().find(|(_, node, _)| tree.node(*node).hidden));
        let (nodes, places): (Vec<_>, Vec<_>) = kept.map(|(_, node, place)| (*node, place.clone())).unzip();
        key_nodes.extend(nodes);
        if !places.is_empty() {
            shown.push(Shown { what: Subject::Key(key.expr.clone()), places });
        }
    }
    for Fact { fact, text, chosen_at } in facts.iter().filter(|fact| fact.chosen_at < at) {
        let is_no_accident = |(rank, node, place): &(u8, usize, Place)| {
            *rank < 2
                && (key_nodes.contains(node)
                    || is_data(text)
                    || (!place.label.is_empty() && tree.says(*node) == *text))
        };
        let mut found = places(text, *chosen_at);
        found.sort_by_key(|(_, node, _)| !key_nodes.contains(node));
        if let Some((_, _, place)) = found.into_iter().find(is_no_accident) {
            shown.push(Shown { what: Subject::Fact(fact.name.clone()), places: vec![place] });
        }
    }
    shown
}

/// How well a place speaks for the open record; lower is better. An item of a list does not at all.
fn rank(tree: &Tree, node: usize) -> Option<u8> {
    let beside = ["navigation", "complementary", "contentinfo"].contains(&tree.region(node));
    let is_listed =
        tree.closest(node, &["listitem", "option"]).is_some() || !row::column_heading(tree, node).is_empty();
    let is_passing = tree.closest(node, &["status", "alert"]).is_some();
    match () {
        () if is_passing
            || (is_listed
                && (beside
                    || tree.is_pressable(node)
                    || tree.subtree(node).any(|inside| tree.is_pressable(inside)))) =>
        {
            None
        }
        () if is_listed => tree
            .closest(node, &["listitem"])
            .filter(|_| {
                !tree.holders(tree.subtree(node), &tree.text(node)).contains(&node)
                    || tree.text(node).contains(':')
            })
            .map(|_| 3),
        () if beside => Some(2),
        () if tree.closest(node, &["heading", "definition"]).is_some() || tree.is_field(node) => Some(0),
        () => Some(1),
    }
}

/// Text that is particular enough not to be a word of the app's own.
fn is_data(text: &str) -> bool {
    let is_a_count = text.len() < 5 && text.bytes().all(|byte| byte.is_ascii_digit());
    text.chars().count() > 3 && (text.contains(' ') || has_digit(text)) && !is_a_count && !is_an_amount(text)
}

/// Text that differs from one visit to the next, such as "4 minutes ago" or a time of day.
fn is_passing(text: &str) -> bool {
    let lower = text.to_lowercase();
    without_numbers(text).contains("#:#")
        || ["ago", "now", "today", "yesterday"].iter().any(|word| mentions(&lower, word))
}
