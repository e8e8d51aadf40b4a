//! Ties steps to a record: which row a step chooses and by what, and where later screens say which
//! record is open. It also takes the demonstration's data out of every target.

mod paging;

use super::Demo;
use super::entered::Entered;
use super::find_save::Save;
use super::rows::{fixed_row, keyed_row, name_is_data, repeats_parent, spellings};
use super::shown::shown;
use super::steps::Draft;
use crate::screen::locate::{note_line, note_look_alikes};
use crate::screen::{overlay, row};
use crate::text::{has_digit, is_an_amount, is_an_id, mentions, replace_whole, tidy, without_numbers};
use crate::value::display;
use oaf_model::check::ValueExpr;
use oaf_model::target::{Row, RowFact, Subject};
use oaf_model::widget::Widget;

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

pub(super) fn tie(demo: &Demo, drafts: &mut Vec<Draft>, save: Option<&Save>) -> Vec<Key> {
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
    for at in 1..drafts.len() {
        drafts[at].step.target.repeats_parent = repeats_parent(demo, &drafts[at - 1], &drafts[at]);
    }
    let mut pagers = paging::take(demo, drafts, &data);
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
            pager: pagers.remove(&draft.event).map(Box::new),
            ..row::describe(tree, draft.node, in_row)
        });
        target.section = row::column_heading(tree, draft.node);
        target.value.clear();
        [&mut target.id, &mut target.test_id, &mut target.field]
            .into_iter()
            .for_each(|signal| *signal = row::without_record(signal, &demo.inputs));
        if own_name_is_data {
            target.name.clear();
        }
    }
    keys.extend(typed_keys(demo, drafts, &keys));
    data.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let cells =
        demo.named_rows().iter().flat_map(|named| named.row.values()).map(|cell| tidy(&display(cell)));
    let given =
        demo.entered.iter().map(|one| tidy(&one.text)).chain(facts.iter().map(|fact| fact.text.clone()));
    let mut details: Vec<_> =
        cells.chain(given).chain(data.iter().cloned()).filter(|text| text.len() > 1).collect();
    details.sort_by_key(|text| std::cmp::Reverse(text.len()));
    for at in 0..drafts.len() {
        generalise(demo, &mut drafts[at], &data);
        note_surroundings(demo, &mut drafts[at], &details);
        let typed = drafts[..at]
            .iter()
            .rfind(|draft| draft.step.enters_a_value())
            .map(|draft| draft.step.target.clone());
        if let (Some(Widget::Suggestion(taught)), Some(typed)) = (&mut drafts[at].step.widget, typed)
            && (&typed.path, &typed.name, &typed.id)
                == (&taught.field.path, &taught.field.name, &taught.field.id)
        {
            taught.field = typed;
        }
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

/// Notes what else was on the step's screen: controls like its own, and dialogs.
fn note_surroundings(demo: &Demo, draft: &mut Draft, details: &[String]) {
    let (tree, target) = (&demo.trees[draft.event], &mut draft.step.target);
    let blank = |text: &str| details.iter().fold(text.to_owned(), |text, one| replace_whole(&text, one, "*"));
    // A field with no label of its own goes by the text beside it, which may be the record's name.
    let is_data = details.iter().any(|one| is_data(one) && mentions(&target.name, one));
    if tree.is_field(draft.node) && is_data && !(target.id.is_empty() && target.field.is_empty()) {
        target.name.clear();
    }
    // A button that opens a list is called after the record's present value.
    let has_an_id = !(target.test_id.is_empty() && (target.id.is_empty() || has_digit(&target.id)));
    let mut stored = demo.named_rows().iter().flat_map(|named| named.row.values());
    if target.role == "button"
        && target.row.is_none()
        && has_an_id
        && stored.any(|cell| display(cell) == target.name)
    {
        target.name.clear();
    }
    note_look_alikes(tree, draft.node, target, &demo.inputs);
    // A line that already holds a value may be a record's, and no record is chosen by its place.
    if tree.is_field(draft.node) && tree.says(draft.node).is_empty() {
        // More lines may appear as this one is filled.
        let same_page = demo.trees[draft.event..]
            .iter()
            .take_while(|later| later.screen.document == tree.screen.document);
        for (later, at) in
            same_page.filter_map(|later| Some((later, later.by_uid(tree.node(draft.node).uid)?)))
        {
            if target.line.is_none() {
                note_line(later, at, target, &demo.inputs);
            }
        }
    }
    target.modals = overlay::modals_beside(tree, draft.node).len();
    if let Some(question) = overlay::question(tree, draft.node) {
        let question = blank(&question);
        let words = question.split(' ').map(|word| if has_digit(word) { "*" } else { word });
        target.question = words.collect::<Vec<_>>().join(" ");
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
    let words = [
        "ago",
        "now",
        "today",
        "yesterday",
        "tomorrow",
        "heute",
        "gestern",
        "hier",
        "il y a",
        "hace",
        "hoy",
        "ayer",
    ];
    let units = [
        "s", "m", "h", "d", "sec", "min", "mins", "minute", "minutes", "minuten", "hour", "hours", "stunden",
    ];
    let shape = without_numbers(&lower);
    let age = shape.trim_start_matches("in ").trim_start_matches("vor ").strip_prefix('#').map(str::trim);
    shape.contains("#:#")
        || words.iter().any(|word| mentions(&lower, word))
        || (age.is_some_and(|unit| units.contains(&unit)) && text == lower || shape.starts_with("vor # "))
}
