//! Ties steps to a record: which row a step chooses and by what, and where later screens say which
//! record is open. It also takes the demonstration's data out of every target.

use super::Demo;
use super::entered::Entered;
use super::find_save::Save;
use super::rows::{fixed_row, keyed_row, name_is_data, spellings};
use super::shown::shown;
use super::steps::Draft;
use crate::screen::row;
use crate::text::{has_digit, is_an_amount, is_an_id, mentions, replace_whole, tidy, without_numbers};
use crate::value::display;
use oaf_model::check::ValueExpr;
use oaf_model::target::{Row, RowFact, Subject};

/// A value that names the record.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Key {
    pub expr: ValueExpr,
    /// As screens show it.
    pub text: String,
    /// The step that opens its record.
    pub chosen_at: usize,
}

impl Key {
    pub fn is(&self, expr: &ValueExpr) -> bool {
        (&self.expr.param, &self.expr.literal) == (&expr.param, &expr.literal)
    }
}

/// Something else that a chosen row said.
pub(super) struct Fact {
    pub fact: RowFact,
    pub text: String,
    pub chosen_at: usize,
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
        target.row = Some(Row {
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
            let unsent =
                save.filter(|_| at + 1 == drafts.len()).map(|save| save.unsent(demo)).unwrap_or_default();
            drafts[at].step.shows = shown(demo, drafts, at, &keys, &facts, &unsent);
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

/// Text that is particular enough not to be a word of the app's own.
pub(super) fn is_data(text: &str) -> bool {
    let is_a_count = text.len() < 5 && text.bytes().all(|byte| byte.is_ascii_digit());
    text.chars().count() > 3 && (text.contains(' ') || has_digit(text)) && !is_a_count && !is_an_amount(text)
}

/// Text that differs from one visit to the next, such as "4 minutes ago" or a time of day.
pub(super) fn is_passing(text: &str) -> bool {
    let lower = text.to_lowercase();
    without_numbers(text).contains("#:#")
        || ["ago", "now", "today", "yesterday"].iter().any(|word| mentions(&lower, word))
}
