//! A recording with several saves is cut after each. Every part is compiled like a recording of its
//! own, from the store's changes in that part, and knows what went [`Before`] it.

mod names;
mod scope;

pub(super) use scope::{Before, Made};

use super::find_save::{self, Save, carries, signs_in};
use super::other_writes::Lesser;
use super::{CompileError, Demo, Part, Result, causes};
use crate::request::{label, reads};
use crate::text::mentions;
use oaf_model::recording::{Change, Recording};

/// How the refusal begins when a recording taken for one save has another.
pub(super) const MORE_THAN_ONE: &str = "the recording shows more than one save";
const SAVE_WORDS: [&str; 8] = ["save", "add", "create", "submit", "post", "update", "record", "send"];

/// The recording as one save's part sees it.
struct Cut {
    recording: Recording,
    /// How many events lead up to the next part.
    end: usize,
    /// The exchange that saved.
    sent: Option<usize>,
}

/// The recording with a parameter for each value, and its parts. `refusal` is why it is not one save.
pub(super) fn parts(whole: &Recording, audit: bool, refusal: CompileError) -> Result<(Recording, Vec<Part>)> {
    let cuts = match &whole.store {
        Some(store) if refusal.0.starts_with(MORE_THAN_ONE) => by_the_store(whole, &store.changes)?,
        Some(_) => Vec::new(),
        None => by_the_buttons(whole),
    };
    if cuts.len() < 2 {
        return Err(refusal);
    }
    refuse_a_repeat(whole, &cuts)?;
    let ends: Vec<_> = cuts.iter().map(|cut| cut.end).collect();
    let named = names::one_for_each_value(whole, &ends);
    let changes: Vec<_> = cuts.iter().map(|cut| changes_of(&cut.recording).to_vec()).collect();
    let (mut parts, mut before) = (Vec::<Part>::new(), Before { is_a_part: true, ..Before::default() });
    for (at, Cut { mut recording, end, .. }) in cuts.into_iter().enumerate() {
        (recording.meta, recording.events) = (named.meta.clone(), named.events.clone());
        if let Some(store) = &mut recording.store {
            store.effects.retain(|effect| names::owner(effect, &named.meta.params, &changes) == Some(at));
        }
        let part = super::part(&recording, audit, &before)
            .map_err(|why| CompileError(format!("in save {} of {}, {why}", at + 1, ends.len())))?;
        let effects =
            |part: &Part| part.drafts.last().map(|save| save.step.effects.clone()).unwrap_or_default();
        if parts.last().is_some_and(|last| !effects(last).is_empty() && effects(last) == effects(&part)) {
            return Err(twice("it wrote the same values again"));
        }
        before.follow(&part, end, at + 1);
        parts.push(part);
    }
    scope::join(&mut parts, &before);
    Ok((named, parts))
}

fn changes_of(recording: &Recording) -> &[Change] {
    recording.store.as_ref().map_or(&[], |store| &store.changes)
}

/// Each part is the longest run of changes that one save explains, so a draft stays with its save.
fn by_the_store(whole: &Recording, changes: &[Change]) -> Result<Vec<Cut>> {
    let (mut left, mut cuts, mut from) = (changes.to_vec(), Vec::new(), 0);
    loop {
        let attempt = |count: usize| {
            let mut recording = whole.clone();
            recording.store.iter_mut().for_each(|store| store.changes = left[..count].to_vec());
            let save = find_save::find(&Demo::of(&recording));
            save.map(|save| (recording, save.unwrap_or_default(), count))
        };
        let is_settled =
            |tried: &Result<_>| !tried.as_ref().is_err_and(|why| why.0.starts_with(MORE_THAN_ONE));
        let Some(found) = (1..=left.len()).rev().map(attempt).find(is_settled) else { return Ok(Vec::new()) };
        let (recording, save, count) = found?;
        let end = end_of(whole, &save);
        if end <= from {
            return Ok(Vec::new());
        }
        cuts.push(Cut { recording, end, sent: save.exchange });
        if count == left.len() {
            return Ok(cuts);
        }
        // What the app logs on the way to the next save is that part's business too.
        let is_a_draft = |change: &Change| {
            save.beside.iter().any(|one| Some(one.exchange) == change.during && one.kind == Lesser::Draft)
        };
        let is_on_the_way = |change: &Change| {
            change.after_events > end
                && !is_a_draft(change)
                && change.during.is_some()
                && change.during != save.exchange
        };
        let later = left.split_off(count);
        left.retain(is_on_the_way);
        left.extend(later);
        from = end;
    }
}

fn end_of(whole: &Recording, save: &Save) -> usize {
    let sent = save.exchange.and_then(|at| whole.exchanges.get(at));
    sent.map_or(save.after_events, |exchange| exchange.after_events)
}

/// With no store to watch, a save is a post of what was just entered, from a button that says so.
fn by_the_buttons(whole: &Recording) -> Vec<Cut> {
    let demo = Demo::of(whole);
    let mut cuts: Vec<Cut> = Vec::new();
    let posts =
        whole.exchanges.iter().enumerate().filter(|(_, one)| !reads(&one.request) && !signs_in(&demo, one));
    for (at, post) in posts {
        let (from, end) = (cuts.last().map_or(0, |cut| cut.end), post.after_events);
        let pressed = end.checked_sub(1).and_then(|event| {
            let tree = demo.trees.get(event)?;
            Some(tree.name(tree.by_uid(whole.events.get(event)?.uid)?).to_lowercase())
        });
        let mut entered =
            demo.entered.iter().filter(|one| one.event.is_some_and(|at| (from..end).contains(&at)));
        if pressed.is_some_and(|name| SAVE_WORDS.iter().any(|word| mentions(&name, word)))
            && entered.any(|one| one.is_telling() && carries(post, one))
        {
            cuts.push(Cut { recording: whole.clone(), end, sent: Some(at) });
        }
    }
    // The last keeps what follows it, so that a post which nothing explains is still refused.
    for cut in cuts.iter_mut().rev().skip(1) {
        cut.recording.exchanges.retain(|exchange| exchange.after_events <= cut.end);
    }
    cuts
}

fn refuse_a_repeat(whole: &Recording, cuts: &[Cut]) -> Result<()> {
    let sent: Vec<_> = cuts.iter().filter_map(|cut| Some(&whole.exchanges.get(cut.sent?)?.request)).collect();
    match sent.windows(2).find(|pair| {
        causes::repeats(pair[0], pair[1])
            && pair[0].fields.iter().zip(&pair[1].fields).all(is_the_same_record)
    }) {
        Some(pair) => Err(twice(&format!("it sent {} again unchanged", label(pair[0])))),
        None => Ok(()),
    }
}

/// A poll's `id` numbers the call, but a save's may name its record.
fn is_the_same_record<T: PartialEq>((one, other): (&(String, T), &(String, T))) -> bool {
    one == other || !crate::names::is_a_bare_key(&one.0)
}

fn twice(how: &str) -> CompileError {
    CompileError(format!(
        "the demonstration made the same save twice: {how}. Remove the double from the app, and record again"
    ))
}
