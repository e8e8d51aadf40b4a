//! Autocompletes. However a suggestion was chosen, a run types the whole value and clicks the one
//! suggestion that is exactly that. Enter and Tab would take whichever the page put first.

use super::{Tape, is_a_line, lines, overlay};
use crate::screen::Tree;
use crate::screen::locate::describe;
use crate::text::{count, id_in, is_an_id, mentions, occurrences, quoted, tidy};
use oaf_model::recording::EventKind;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::TEXT;
use oaf_model::target::Target;
use oaf_model::widget::{Suggestion, Widget};

const ARROWS: [&str; 2] = ["ArrowDown", "ArrowUp"];
/// More elements than this are a list or a form, not one suggestion.
const MOST_NODES: usize = 60;
const MOST_LISTED: usize = 12;

pub(super) fn fold(tape: &mut Tape, at: usize) -> Option<()> {
    if !tape.is_click(at) && !tape.is_key(at, &["Enter", "Tab"]) {
        return None;
    }
    let is_between = |&back: &usize| tape.is_key(back, &ARROWS) || tape.events[back].kind == EventKind::Part;
    let entry = (0..at).rev().find(|back| !is_between(back))?;
    let option = fold_typed(tape, entry, at).or_else(|| chosen_by_key(tape, at))?;
    tape.events[entry + 1..at].iter_mut().for_each(|event| event.kind = EventKind::Part);
    let event = &mut tape.events[at];
    (event.kind, event.key, event.uid) = (EventKind::Click, None, tape.trees[at].node(option).uid);
    Some(())
}

/// Enter in a drop-down list that takes no text.
fn chosen_by_key(tape: &Tape, at: usize) -> Option<usize> {
    let tree = &tape.trees[at];
    let takes_text =
        tree.control(tape.node(at)?).is_some_and(|field| !field.read_only && field.kind != "button");
    let closes = |&node: &usize| tree.node(node).role == "option" && tape.on(at, node, at + 1).is_none();
    let options: Vec<_> = tree.all().filter(closes).collect();
    highlighted(tree, &options)
        .filter(|_| !takes_text && tape.is_key(at, &["Enter"]) && at + 1 < tape.trees.len())
}

/// Makes `entry` type the whole value. Returns the suggestion that event `at` chose.
fn fold_typed(tape: &mut Tape, entry: usize, at: usize) -> Option<usize> {
    let (before, tree, field) = (&tape.trees[entry], tape.same_page(entry, at)?, tape.node(entry)?);
    let first = &tape.events[entry];
    let typed = match first.kind {
        EventKind::Type if !first.secret && first.widget.is_none() => tidy(first.text.as_deref()?),
        EventKind::Click if !before.control(field)?.read_only => String::new(),
        _ => return None,
    };
    if !is_a_line(before, field) {
        return None;
    }
    // A list may open as its field is clicked, and so be there before the typing.
    let start = entry.checked_sub(1).filter(|&back| tape.is_click(back) && !typed.is_empty());
    let is_new = |node: usize| tape.on(at, node, start.unwrap_or(entry)).is_none();
    let held = tape.value_on(entry, field, at + 1).map(tidy).filter(|value| !value.is_empty());
    let is_filled_from = |option: usize| {
        let text = tree.text(option);
        held.as_ref().is_some_and(|held| *held != typed && mentions(&text, held))
    };
    let answers = |&option: &usize| {
        let text = tree.text(option).to_lowercase();
        let has_the_words =
            !typed.is_empty() && typed.to_lowercase().split(' ').all(|word| text.contains(word));
        let pops_up = overlay(tree, option).is_some_and(is_new) && tape.on(at, option, at + 1).is_none();
        (is_filled_from(option) && (is_new(option) || tree.node(option).role == "option"))
            || (has_the_words && (pops_up || tree.node(option).role == "option"))
    };
    let option = if tape.is_click(at) {
        option_around(tree, tape.node(at)?).filter(answers)?
    } else {
        let texts = tree.all().filter(|&node| tree.node(node).tag == TEXT);
        let near = texts.filter_map(|text| option_around(tree, tree.parent(text)?));
        let mut options: Vec<_> =
            near.filter(|&node| tree.node(node).role == "option" || is_new(node)).collect();
        options.dedup();
        options.retain(answers);
        let is_held = |&option: &usize| held.as_ref().is_some_and(|held| lines(tree, option).contains(held));
        let agrees = |&option: &usize| held.is_none() || is_held(&option) || is_filled_from(option);
        let by_value = || options.iter().copied().find(|one| is_filled_from(*one) && is_held(one));
        by_value().or_else(|| highlighted(tree, &options).filter(agrees))?
    };

    let (lines, text) = (lines(tree, option), tree.text(option));
    let given = tape.given().map(|(_, value)| tidy(value)).filter(|value| {
        mentions(&text, value) && (value.to_lowercase().contains(&typed.to_lowercase()) || is_an_id(value))
    });
    let has_typed = |text: &&str| !typed.is_empty() && text.to_lowercase().contains(&typed.to_lowercase());
    let whole_lines = || lines.iter().map(String::as_str);
    let value = (given.max_by_key(String::len))
        .or_else(|| whole_lines().find(|line| *line == typed).map(str::to_owned))
        .or_else(|| (is_an_id(&typed) && mentions(&text, &typed) && held.is_none()).then(|| typed.clone()))
        .or_else(|| id_in(&text).filter(has_typed).map(str::to_owned))
        .or_else(|| held.clone().filter(|_| is_filled_from(option)))
        .or_else(|| whole_lines().find(has_typed).or(whole_lines().next()).map(str::to_owned))?;
    let (line, borders) =
        lines.iter().enumerate().find_map(|(line, text)| Some((line, borders(text, &value).next()?)))?;

    let fills = held.is_some_and(|held| mentions(&held, &value) && mentions(&text, &held));
    let suggestion = Suggestion {
        field: describe(before, field),
        list: list_mark(tree, option),
        depth: depth(tree, option),
        value: None,
        line,
        borders,
        fills,
    };
    // Where more words follow the value, the click is left to be found as a row of a list.
    let is_exact = !suggestion.borders.iter().any(|border| border == " a");
    let param = tape.param_changed(entry, at + 1).map(|(name, _)| name);
    let first = &mut tape.events[entry];
    (first.kind, first.text, first.param) = (EventKind::Type, Some(value), first.param.take().or(param));
    tape.events[at].widget = is_exact.then(|| Widget::Suggestion(Box::new(suggestion)));
    Some(option)
}

/// The item of a list that a node is part of.
fn option_around(tree: &Tree, node: usize) -> Option<usize> {
    let top = overlay(tree, node).unwrap_or_default();
    let within = || tree.lineage(node).take(6).take_while(|&up| up >= top);
    let has_role = |roles: &[&str]| within().find(|&up| roles.contains(&tree.node(up).role.as_str()));
    let item = has_role(&["option"])
        .or_else(|| has_role(&["menuitem", "listitem", "row"]))
        .or_else(|| within().find(|&up| tree.is_pressable(up) && up != top))
        .or_else(|| within().find(|&up| !tree.node(up).inline));
    item.filter(|&item| tree.subtree(item).len() <= MOST_NODES && !tree.is_field(item))
}

/// The one option that Enter would take.
fn highlighted(tree: &Tree, options: &[usize]) -> Option<usize> {
    let only = |marks: &[&str]| {
        let is_marked = |&&option: &&usize| {
            tree.subtree(option).take(2).map(|at| tree.node(at)).any(|node| {
                (marks.is_empty() && node.selected)
                    || marks.iter().any(|mark| node.class.to_lowercase().contains(mark))
            })
        };
        let mut marked = options.iter().filter(is_marked);
        marked.next().filter(|_| marked.next().is_none()).copied()
    };
    only(&["highlighted", "focus"])
        .or_else(|| only(&[]))
        .or_else(|| only(&["active", "current", "selected", "hover"]))
}

/// Tells a list of suggestions that has no role from the page's other lists.
fn list_mark(tree: &Tree, option: usize) -> String {
    if tree.node(option).role == "option" {
        return String::new();
    }
    let list = overlay(tree, option).or(tree.parent(option)).map(|list| tree.node(list));
    let class = list.and_then(|list| list.class.split(' ').find(|class| !crate::text::has_digit(class)));
    format!("{}.{} {}", list.map_or("", |list| &list.tag), class.unwrap_or_default(), tree.node(option).tag)
}

/// How far below its list's top a suggestion with no role lies.
fn depth(tree: &Tree, option: usize) -> usize {
    let top = overlay(tree, option).filter(|_| tree.node(option).role != "option");
    top.map_or(0, |top| tree.lineage(option).take_while(|&up| up != top).count())
}

/// For each place where `line` shows `value`, the marks between it and the next word on each side.
/// A space alone does not end a name, as "Bolt M6 long" shows, so there the word's kind is added.
fn borders<'a>(line: &'a str, value: &'a str) -> impl Iterator<Item = [String; 2]> + 'a {
    let border = move |beside: &mut dyn Iterator<Item = char>| {
        let mut border = String::new();
        for c in beside {
            if !c.is_alphanumeric() {
                border.push(c);
                continue;
            }
            if border == " " && !is_an_id(value) {
                border.push(if c.is_numeric() { '0' } else { 'a' });
            }
            break;
        }
        border
    };
    occurrences(line, value)
        .map(move |at| [border(&mut line[..at].chars().rev()), border(&mut line[at + value.len()..].chars())])
}

/// The one suggestion on the screen that is exactly `value`.
pub(crate) fn find(tree: &Tree, target: &Target, taught: &Suggestion, value: &str) -> Result<usize, Stop> {
    let value = tidy(value);
    let is_offered = |&at: &usize| {
        let node = tree.node(at);
        if taught.list.is_empty() {
            return node.role == "option" && !node.disabled;
        }
        let role = if node.role.is_empty() { &node.tag } else { &node.role };
        *role == target.role && list_mark(tree, at) == taught.list && option_around(tree, at) == Some(at)
    };
    let mut offered: Vec<_> = tree.all().filter(is_offered).collect();
    // With no roles, a list and its items are all alike but for their depth.
    offered.retain(|&at| depth(tree, at) == taught.depth);
    let showing = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
        let shows = |&at: &usize| lines(tree, at).get(taught.line).is_some_and(|line| fits(line));
        offered.iter().copied().filter(shows).collect()
    };
    let mut exact = showing(&|line| line == value);
    if exact.is_empty() {
        exact = showing(&|line| borders(line, &value).any(|found| found == taught.borders));
    }
    let reason = match exact.as_slice() {
        [only] => return Ok(*only),
        [] => format!("no suggestion is exactly {}", quoted(&value)),
        several => format!("{} show {}", count(several.len(), "suggestion"), quoted(&value)),
    };
    let listed = offered.iter().take(MOST_LISTED).map(|&at| quoted(&tree.text(at))).collect();
    Err(Stop::new(StopKind::WrongRecord, reason).expected(quoted(&value), listed))
}

/// What else to type when the whole value brings up no match. Some lists close once the text is
/// complete, and some search only the first words of what they show.
pub(crate) fn shorter_queries(value: &str) -> Vec<String> {
    let all_but_one = value.char_indices().next_back().map_or("", |(last, _)| &value[..last]);
    let first_word = value.split_once(' ').map_or("", |(word, _)| word);
    let mut queries = vec![all_but_one.to_owned(), first_word.to_owned()];
    queries.retain(|query| !query.trim().is_empty());
    queries.dedup();
    queries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_name_has_other_borders() {
        let of = |line, value| borders(line, value).next();
        assert_eq!(of("Washer (12)", "Washer"), of("Bolt M6 (3)", "Bolt M6"));
        assert_ne!(of("Washer (12)", "Washer"), of("Bolt M6 long (3)", "Bolt M6"));
        assert_ne!(of("Washer 12 left", "Washer"), of("Bolt M6 long 3 left", "Bolt M6"));
        assert_ne!(of("Income", "Income"), of("Expenses:Office:Rent", "Expenses:Office"));
        assert_eq!(of("MRN-10051 Ada", "MRN-1005"), None);
    }
}
