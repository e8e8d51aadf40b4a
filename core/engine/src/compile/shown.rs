//! Where a screen of the demonstration said which record was open.

use super::Demo;
use super::entered::Entered;
use super::keys::slots;
use super::record::{Fact, Key, is_data};
use super::steps::Draft;
use crate::request::page_address;
use crate::screen::{Tree, identity, row};
use crate::text::{framings, has_digit, mentions, tidy};
use crate::value::display;
use oaf_model::check::{Form, ValueExpr};
use oaf_model::target::{Place, Shown, Subject};
use oaf_model::traffic::Slot;

const MOST_INTRO_BYTES: usize = 40;

/// Where the screen of step `at` says which record is open, and repeats each `unsent` value.
pub(super) fn shown(
    demo: &Demo,
    drafts: &[Draft],
    at: usize,
    keys: &[Key],
    facts: &[Fact],
    unsent: &[&Entered],
) -> Vec<Shown> {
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
    let is_the_apps_own = |words: &str| {
        let stored = demo.named_rows().iter().flat_map(|named| named.row.values()).map(display);
        let said =
            facts.iter().map(|fact| fact.text.clone()).chain(demo.entered.iter().map(|one| one.text.clone()));
        // With nothing known about the record, only a colon shows that the words are not its name.
        let is_known = !(facts.is_empty() && demo.named_rows().is_empty()) || words.ends_with(':');
        is_known
            && words.chars().any(char::is_alphabetic)
            && words.len() <= MOST_INTRO_BYTES
            && !has_digit(words)
            && stored
                .chain(said)
                .all(|data| data.len() < 2 || !(mentions(words, &data) || mentions(&data, words)))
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
            let mut place =
                identity::describe(tree, node, framings(&tree.says(node), text).next().unwrap_or_default());
            let intro = identity::intro(tree, node, text);
            if place.label.is_empty() && !tree.is_field(node) && is_the_apps_own(&intro) {
                place.intro = intro;
            }
            // What already said it before the record was opened, such as "Results for ...", proves nothing.
            let is_stale = identity::find(before, &place).is_some_and(|old| {
                // A list's cell may by chance lie where the record's own table has "Number:" and its id.
                let is_the_lists = !place.intro.is_empty() && !row::column_heading(before, old).is_empty();
                before.says(old) == tree.says(node) && !is_the_lists
            });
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
        let address = in_address(tree, &key.text).filter(|slot| {
            in_address(&demo.trees[drafts[key.chosen_at].event], &key.text).as_ref() != Some(slot)
        });
        if !places.is_empty() || address.is_some() {
            shown.push(Shown { what: Subject::Key(key.expr.clone()), places, address });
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
            shown.push(Shown { what: Subject::Fact(fact.name.clone()), places: vec![place], address: None });
        }
    }
    for one in unsent.iter().filter(|one| keys.iter().all(|key| key.expr.param != one.expr.param)) {
        let entered_at = drafts.iter().position(|draft| Some(draft.event) == one.event).unwrap_or_default();
        let form = one.choice.as_ref().map(|_| Form::OptionLabel);
        let what = Subject::Value(ValueExpr { form, ..one.expr.clone() });
        let best =
            places(&tidy(&one.text), entered_at).into_iter().find(|(_, node, _)| !tree.node(*node).hidden);
        shown.extend(best.map(|(_, _, place)| Shown { what, places: vec![place], address: None }));
    }
    shown
}

/// A search term also travels from page to page in the address, but not under a search field's name.
fn in_address(tree: &Tree, key: &str) -> Option<Slot> {
    let is_a_search = |name: &str| ["q", "query", "search", "s", "term"].contains(&name);
    let mut parts = slots(&page_address(&tree.screen.url)).into_iter();
    parts
        .find(|(slot, name, value)| {
            key.len() > 2 && value == key && (matches!(slot, Slot::Segment(_)) || !is_a_search(name))
        })
        .map(|(slot, ..)| slot)
}

/// How well a place speaks for the open record; lower is better. A list of records does not at all.
fn rank(tree: &Tree, node: usize) -> Option<u8> {
    let is_beside = ["navigation", "complementary", "contentinfo"].contains(&tree.region(node));
    if tree.closest(node, &["status", "alert", "option"]).is_some()
        || !row::column_heading(tree, node).is_empty()
    {
        return None;
    }
    if let Some(item) = tree.closest(node, &["listitem"]) {
        // "Number: K-2041" in a list of the record's details.
        let is_a_detail =
            tree.text(item).contains(':') && !tree.subtree(item).any(|inside| tree.is_pressable(inside));
        return (is_a_detail && !is_beside).then_some(3);
    }
    let is_a_link = tree.closest(node, &["link"]).is_some();
    let is_prominent = tree.closest(node, &["heading", "definition"]).is_some() || tree.is_field(node);
    Some(if is_beside { 2 } else { u8::from(!is_prominent) }).filter(|_| is_prominent || !is_a_link)
}
