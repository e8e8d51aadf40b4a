//! Which request is the save: the one after which the store showed what was entered.

use super::entered::Entered;
use super::{CompileError, Demo, Result};
use crate::fence::is_read;
use crate::judge::words;
use crate::names::{holds_credentials, is_bookkeeping};
use crate::text::is_an_id;
use oaf_model::recording::{Change, ChangeKind, Exchange, RowChange};
use serde_json::Value;

pub(super) struct Save {
    /// None when it did not travel as a request that the browser shows.
    pub exchange: Option<usize>,
    /// How many events lead up to it, the one that saves included.
    pub after_events: usize,
    /// What it did to the store.
    pub rows: Vec<RowChange>,
    /// What the app did to the store at other times.
    pub routine: Vec<RowChange>,
    pub notes: Vec<String>,
}

impl Save {
    pub fn was_sent(&self, demo: &Demo, one: &Entered) -> bool {
        self.exchange.is_some_and(|at| carries(&demo.recording.exchanges[at], one))
    }

    /// The parameters that the app kept from an earlier page, so that the fence cannot check them.
    pub fn unsent<'d>(&self, demo: &'d Demo) -> Vec<&'d Entered> {
        let request = self.exchange.map(|at| &demo.recording.exchanges[at]);
        let is_unsent = |one: &&Entered| {
            one.expr.param.is_some()
                && one.is_telling()
                && request.is_none_or(|request| !carries(request, one))
        };
        demo.entered.iter().filter(is_unsent).collect()
    }

    pub fn took_as_data(&self, demo: &Demo, one: &Entered) -> bool {
        let is_its_table =
            |table: &String| self.rows.iter().any(|row| row.table == *table && row.kind == ChangeKind::Added);
        let mut elsewhere =
            demo.named_rows().iter().filter(|named| !is_its_table(&named.table) && one.is_telling());
        let names_a_row =
            elsewhere.any(|named| named.row.get(&named.by).is_some_and(|cell| one.expr_for(cell).is_some()));
        let searched = demo.recording.exchanges.iter().enumerate().any(|(at, other)| {
            Some(at) != self.exchange && is_read(&other.request.method) && carries(other, one)
        });
        let is_written = self.rows.iter().flat_map(cells).any(|cell| holds(one, cell));
        is_written
            && one.event.is_some()
            && !names_a_row
            && !searched
            && !(is_an_id(&one.text) && one.is_telling())
    }
}

pub(super) fn find(demo: &Demo) -> Result<Option<Save>> {
    match &demo.recording.store {
        Some(store) => from_the_store(demo, &store.changes).map(Some),
        None => from_traffic_alone(demo),
    }
}

/// How much a change looks like the save. Searches and sign-ins are often logged with what was
/// typed, so only values that were entered as data count.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    values: usize,
    by_a_post: bool,
}

fn likeness(demo: &Demo, change: &Change) -> Likeness {
    let cause = change.during.and_then(|at| demo.recording.exchanges.get(at));
    if cause.is_some_and(|cause| signs_in(demo, cause)) {
        return Likeness { values: 0, by_a_post: false };
    }
    Likeness {
        values: written(demo, change).filter(|one| !names_a_record(demo, one)).count(),
        by_a_post: cause.is_some_and(|cause| !is_read(&cause.request.method)),
    }
}

fn from_the_store(demo: &Demo, changes: &[Change]) -> Result<Save> {
    let exchanges = &demo.recording.exchanges;
    let lasting =
        |change: &&Change| change.after_events > 0 && change.rows.iter().any(|row| !is_a_session(row));
    // Of equals, the last: a preview or a draft comes before the save.
    let Some(main) = changes.iter().filter(lasting).max_by_key(|change| likeness(demo, change)) else {
        return Err(CompileError(
            "the record source did not change during the demonstration; check that --verify names the app's own store, and that you saved before the recording stopped".to_owned(),
        ));
    };
    let exchange = cause_of(demo, main)?;
    let after_events =
        exchange.map_or(main.after_events, |at| exchanges[at].after_events).min(demo.trees.len());
    if after_events == 0 || exchange.is_some_and(|at| signs_in(demo, &exchanges[at])) {
        return Err(CompileError("the record source changed, but not with anything that was entered; record again, and save before you stop".to_owned()));
    }
    let mut save = Save { exchange, after_events, rows: Vec::new(), routine: Vec::new(), notes: Vec::new() };
    for change in changes {
        let post = change
            .during
            .filter(|at| Some(*at) != exchange)
            .and_then(|at| exchanges.get(at))
            .filter(|other| !is_read(&other.request.method));
        if let Some(post) = post.filter(|post| !signs_in(demo, post)) {
            other_write(demo, main, change, post, &mut save)?;
        }
        let after_the_save =
            exchange.map_or(change.after_events >= after_events, |at| change.after_exchanges > at);
        let follows = change.after_events == after_events
            || (exchange.is_some() && change.during == exchange)
            || (change.during.is_none() && likeness(demo, change).values > 0);
        if std::ptr::eq(change, main) || (after_the_save && follows) {
            change.rows.iter().for_each(|row| merge(&mut save.rows, row));
        } else {
            save.routine.extend(change.rows.iter().cloned());
        }
    }
    Ok(save)
}

/// A post beside the save may keep a log or a session. One that does more is a second save.
fn other_write(demo: &Demo, main: &Change, change: &Change, post: &Exchange, save: &mut Save) -> Result<()> {
    let is_saved_table = |row: &RowChange| {
        main.rows
            .iter()
            .any(|saved| saved.table == row.table && cells(saved).any(|cell| is_a_value(demo, cell)))
    };
    // A row that the save takes away again was a draft.
    let is_a_draft = |row: &RowChange| {
        main.rows.iter().any(|later| later.table == row.table && later.kind == ChangeKind::Removed)
            && !is_saved_table(row)
    };
    let is_a_save = |row: &&RowChange| match row.kind {
        _ if is_a_draft(row) => false,
        ChangeKind::Added => is_saved_table(row) || cells(row).any(|cell| is_a_value(demo, cell)),
        ChangeKind::Changed => !row.columns.iter().all(|column| is_bookkeeping(column)),
        ChangeKind::Removed => true,
    };
    let request = format!("{} /{}", post.request.method, post.request.path.join("/"));
    let mut lasting = change.rows.iter().filter(|row| !is_a_session(row));
    if let Some(row) = lasting.clone().find(is_a_save) {
        return Err(CompileError(format!(
            "the recording shows more than one save: {request} also wrote to {}. A program makes one save, so record each as a task of its own",
            words::table(&row.table)
        )));
    }
    if let Some(row) = lasting.next().filter(|_| post.after_events <= save.after_events) {
        save.notes.push(format!(
            "{request} also writes to {}, even in a run that stops before the save.",
            words::table(&row.table)
        ));
    }
    Ok(())
}

fn cause_of(demo: &Demo, change: &Change) -> Result<Option<usize>> {
    let exchanges = &demo.recording.exchanges;
    let values: Vec<_> = written(demo, change).collect();
    let carried = |at: usize| values.iter().filter(|one| carries(&exchanges[at], one)).count();
    if let Some(at) = change.during.filter(|&at| {
        at < exchanges.len()
            && (!is_read(&exchanges[at].request.method)
                || (!values.is_empty() && carried(at) == values.len()))
    }) {
        return Ok(Some(at));
    }
    // The write came after its answer, so only what the requests carried can tell.
    let entered_by = values.iter().filter_map(|one| one.event).max().map_or(0, |event| event + 1);
    let possible = |at: &usize| {
        exchanges[*at].after_events >= entered_by
            && !is_read(&exchanges[*at].request.method)
            && !signs_in(demo, &exchanges[*at])
    };
    let posts: Vec<_> = (0..change.after_exchanges.min(exchanges.len())).filter(possible).collect();
    let Some(best) = posts.iter().copied().max_by_key(|&at| carried(at)) else { return Ok(None) };
    match posts.iter().rfind(|&&later| exchanges[later].after_events > exchanges[best].after_events) {
        Some(&later) => Err(cannot_tell(
            &exchanges[best],
            &exchanges[later],
            "record again, and after the save wait a few seconds before doing anything else",
        )),
        None => Ok(Some(best)),
    }
}

/// With no store to watch, a save is known only when a single kind of post follows the last entry.
fn from_traffic_alone(demo: &Demo) -> Result<Option<Save>> {
    let exchanges = &demo.recording.exchanges;
    let origin = crate::request::address(&demo.recording.meta.app_url).origin;
    let is_a_post = |exchange: &Exchange| {
        !is_read(&exchange.request.method) && exchange.after_events > 0 && !signs_in(demo, exchange)
    };
    let weight = |exchange: &Exchange| {
        demo.entered.iter().filter(|one| one.is_telling() && carries(exchange, one)).count()
    };
    let posts: Vec<_> = exchanges
        .iter()
        .enumerate()
        .filter(|(_, one)| is_a_post(one) && (one.request.origin == origin || weight(one) > 0))
        .collect();
    let Some(&(at, best)) = posts.iter().max_by_key(|(_, exchange)| weight(exchange)) else {
        let fills_a_form = demo.entered.iter().filter(|one| one.event.is_some()).count() > 1;
        let note = "No request showed a save, so the last step is taken for one.".to_owned();
        return Ok(fills_a_form.then(|| Save {
            exchange: None,
            after_events: demo.trees.len(),
            rows: Vec::new(),
            routine: Vec::new(),
            notes: vec![note],
        }));
    };
    let is_rival = |other: &Exchange| {
        other.request != best.request
            && (weight(other) == weight(best) || other.after_events > best.after_events)
    };
    match posts.iter().find(|(_, other)| is_rival(other)) {
        Some((_, other)) => {
            Err(cannot_tell(other, best, "record again with --verify, so that the store shows which"))
        }
        None => {
            let note = "With no record source, the save was told from the traffic alone.".to_owned();
            let after_events = best.after_events.min(demo.trees.len());
            Ok(Some(Save {
                exchange: Some(at),
                after_events,
                rows: Vec::new(),
                routine: Vec::new(),
                notes: vec![note],
            }))
        }
    }
}

pub(super) fn cannot_tell(one: &Exchange, other: &Exchange, fix: &str) -> CompileError {
    let name =
        |exchange: &Exchange| format!("{} /{}", exchange.request.method, exchange.request.path.join("/"));
    CompileError(format!(
        "the recording cannot tell which request saves, {} or {}; {fix}",
        name(one),
        name(other)
    ))
}

/// A row that was added and then filled in counts as added.
fn merge(rows: &mut Vec<RowChange>, next: &RowChange) {
    let same_key = |earlier: &RowChange| {
        next.key
            .iter()
            .all(|column| earlier.row.get(column).is_some_and(|key| Some(key) == next.row.get(column)))
    };
    let same_row = |earlier: &&mut RowChange| {
        next.kind == ChangeKind::Changed && earlier.table == next.table && same_key(earlier)
    };
    match rows.iter_mut().find(same_row) {
        Some(earlier) => {
            earlier.row.clone_from(&next.row);
            if earlier.kind == ChangeKind::Changed {
                earlier.columns.extend(next.columns.iter().cloned());
            }
        }
        None => rows.push(next.clone()),
    }
}

/// The cells that a change wrote.
pub(super) fn cells(row: &RowChange) -> impl Iterator<Item = (&String, &Value)> + Clone {
    row.row.iter().filter(|(column, _)| row.kind == ChangeKind::Added || row.columns.contains(column))
}

fn written<'d>(demo: &'d Demo, change: &'d Change) -> impl Iterator<Item = &'d Entered> {
    let in_time = |one: &&Entered| one.event.is_none_or(|event| event < change.after_events);
    demo.entered
        .iter()
        .filter(in_time)
        .filter(|one| change.rows.iter().flat_map(cells).any(|cell| holds(one, cell)))
}

fn holds(one: &Entered, (column, cell): (&String, &Value)) -> bool {
    if one.is_telling() {
        one.is_within(cell)
    } else {
        one.kinship(column) > 0 && one.expr_for(cell).is_some()
    }
}

/// Whether a cell holds something that was entered as data, rather than to find a record.
fn is_a_value(demo: &Demo, cell: (&String, &Value)) -> bool {
    demo.entered.iter().any(|one| !names_a_record(demo, one) && holds(one, cell))
}

fn names_a_record(demo: &Demo, one: &Entered) -> bool {
    let is_named = demo.named_rows().iter().any(|named| {
        named.row.get(&named.by).is_some_and(|cell| one.is_telling() && one.expr_for(cell).is_some())
    });
    let searched = |exchange: &Exchange| is_read(&exchange.request.method) && carries(exchange, one);
    one.event.is_none()
        || one.kind == "search"
        || (is_named && (is_an_id(&one.text) || one.expr.param.is_none()))
        || (is_an_id(&one.text) && demo.recording.exchanges.iter().any(searched))
}

fn carries(exchange: &Exchange, one: &Entered) -> bool {
    let request = &exchange.request;
    request.fields.iter().any(|(_, value)| one.is_within(value))
        || request.path.iter().any(|part| one.is_telling() && *part == one.text)
}

/// The first post after a password was typed, on a screen where no parameter was entered.
pub(super) fn signs_in(demo: &Demo, exchange: &Exchange) -> bool {
    let events = &demo.recording.events;
    let earlier_posts = demo
        .recording
        .exchanges
        .iter()
        .filter(|other| !is_read(&other.request.method) && other.after_events < exchange.after_events);
    let since = earlier_posts.map(|other| other.after_events).max().unwrap_or_default();
    let Some(recent) = events.get(since..exchange.after_events) else { return false };
    let is_a_password = |at: usize| {
        let tree = &demo.trees[at];
        tree.by_uid(events[at].uid).and_then(|node| tree.control(node)).is_some_and(|control| control.secret)
    };
    let data = demo.entered.iter().filter(|one| {
        one.is_telling() && one.event.is_some_and(|event| (since..exchange.after_events).contains(&event))
    });
    // A save that asks for a password as a signature also carries the entry, or follows the choice of a record.
    let follows_work = demo
        .entered
        .iter()
        .any(|one| one.expr.param.is_some() && one.event.is_some_and(|event| event < since));
    (since..since + recent.len()).any(|at| events[at].secret && is_a_password(at))
        && data.count() <= 1
        && !follows_work
}

pub(super) fn is_a_session(row: &RowChange) -> bool {
    holds_credentials(&row.table) && row.row.is_empty()
}
