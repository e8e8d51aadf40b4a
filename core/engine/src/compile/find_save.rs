//! Which request is the save: the one after which the store showed what was entered.

use super::entered::Entered;
use super::in_window::writes_a_value;
use super::other_writes::{Lesser, Writes, is_same_row};
use super::{CompileError, Demo, Result, causes};
use crate::fence::is_read;
use crate::judge::words;
use crate::names::holds_credentials;
use crate::request::{label, reads};
use crate::teach::is_entry;
use crate::text::is_an_id;
use oaf_model::recording::{Change, ChangeKind, EventKind, Exchange, RowChange};
use oaf_model::traffic::Request;
use serde_json::Value;

#[derive(Default)]
pub(super) struct Save {
    /// None when it did not travel as a request that the browser shows.
    pub exchange: Option<usize>,
    /// How many events lead up to it, the one that saves included.
    pub after_events: usize,
    /// What it did to the store.
    pub rows: Vec<RowChange>,
    /// What the app did to the store at other times.
    pub routine: Vec<RowChange>,
    /// Of those, the drafts and the state of screens, which may be written at any moment of a run.
    pub drafts: Vec<RowChange>,
    pub beside: Vec<Beside>,
    pub notes: Vec<String>,
}

/// Another request that wrote.
pub(super) struct Beside {
    pub exchange: usize,
    pub kind: Lesser,
    pub tables: Vec<String>,
    /// It only removed rows, after the input that saves.
    pub with_the_save: bool,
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
        Some(store) => from_the_store(demo, &causes::by_address(demo, &store.changes)).map(Some),
        None if demo.recording.meta.window.is_some() => {
            Ok(Some(Save { after_events: demo.trees.len(), ..Save::default() }))
        }
        None => from_traffic_alone(demo),
    }
}

/// How much a change looks like the save. Searches and sign-ins are often logged with what was
/// typed, so only values that were entered as data count.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    values: usize,
    /// What it wrote was still there at the end.
    stays: bool,
    by_a_post: bool,
}

fn likeness(demo: &Demo, changes: &[Change], change: &Change) -> Likeness {
    let cause = change.during.and_then(|at| demo.recording.exchanges.get(at));
    if cause.is_some_and(|cause| signs_in(demo, cause)) {
        return Likeness { values: 0, stays: false, by_a_post: false };
    }
    let is_ever = |row: &RowChange, kind| {
        changes
            .iter()
            .flat_map(|change| &change.rows)
            .any(|other| other.kind == kind && is_same_row(row, other))
    };
    let stays =
        change.rows.iter().any(|row| !(is_ever(row, ChangeKind::Added) && is_ever(row, ChangeKind::Removed)));
    Likeness {
        values: written(demo, change).filter(|one| stays && !names_a_record(demo, one)).count(),
        stays,
        by_a_post: cause.is_some_and(|cause| !reads(&cause.request)),
    }
}

fn from_the_store(demo: &Demo, changes: &[Change]) -> Result<Save> {
    let exchanges = &demo.recording.exchanges;
    let lasting =
        |change: &&Change| change.after_events > 0 && change.rows.iter().any(|row| !is_a_session(row));
    // Of equals, the last: a preview or a draft comes before the save.
    let Some(best) = changes.iter().filter(lasting).max_by_key(|change| likeness(demo, changes, change))
    else {
        return Err(CompileError(
            "the record source did not change during the demonstration; check that --verify names the app's own store, and that you saved before the recording stopped".to_owned(),
        ));
    };
    // A draft may hold as much as the record, or more if the app tidies what it keeps.
    let supersedes_it = |later: &&Change| {
        let writes = Writes { demo, changes, main: later, save: later.during };
        later.during > best.during
            && likeness(demo, changes, later).values > 0
            && best.during.is_some_and(|post| {
                post < exchanges.len()
                    && matches!(writes.explain(best, post), Ok(Lesser::Try | Lesser::Draft))
            })
    };
    let main = changes
        .iter()
        .filter(|change| change.during.is_some_and(|at| at < exchanges.len()))
        .rfind(supersedes_it)
        .unwrap_or(best);
    let exchange = causes::of_the_save(demo, main)?;
    let asked = exchange.map_or(main.after_events, |at| exchanges[at].after_events).min(demo.trees.len());
    // A desktop app may write each value as it comes, and all of those writes are one save.
    let is_a_part = |change: &Change| demo.recording.meta.window.is_some() && writes_a_value(demo, change);
    let asked = changes
        .iter()
        .filter(|it| is_a_part(it))
        .map(|it| it.after_events.min(demo.trees.len()))
        .fold(asked, usize::max);
    if asked == 0 || exchange.is_some_and(|at| signs_in(demo, &exchanges[at])) {
        return Err(CompileError("the record source changed, but not with anything that was entered; record again, and save before you stop".to_owned()));
    }
    let mut save = Save { exchange, after_events: asked, ..Save::default() };
    let writes = Writes { demo, changes, main, save: exchange };
    for change in changes {
        let is_another_post = |&at: &usize| {
            Some(at) != exchange
                && !std::ptr::eq(change, main)
                && exchanges.get(at).is_some_and(|other| !reads(&other.request) && !signs_in(demo, other))
        };
        let post = change.during.filter(is_another_post);
        let kind = post.map(|post| writes.explain(change, post)).transpose()?;
        if let Some((post, kind)) = post.zip(kind) {
            save.note_beside(demo, change, post, kind);
        }
        let after_the_save = exchange.map_or(change.after_events >= asked, |at| change.after_exchanges > at);
        let follows = change.after_events == asked
            || (exchange.is_some() && change.during == exchange)
            || (change.during.is_none() && likeness(demo, changes, change).values > 0);
        if matches!(kind, Some(Lesser::Draft | Lesser::ViewState)) {
            save.drafts.extend(change.rows.iter().cloned());
            save.routine.extend(change.rows.iter().cloned());
        } else if std::ptr::eq(change, main)
            || kind == Some(Lesser::Try)
            || (after_the_save && follows)
            || is_a_part(change)
        {
            change.rows.iter().for_each(|row| merge(&mut save.rows, row));
        } else {
            save.routine.extend(change.rows.iter().cloned());
        }
    }
    if exchange.is_none_or(|at| !exchanges[at].request.navigation) {
        let was_tried = save.beside.iter().any(|one| one.kind == Lesser::Try);
        save.after_events = entry_before(demo, asked, was_tried).unwrap_or(asked);
    }
    Ok(save)
}

impl Save {
    fn note_beside(&mut self, demo: &Demo, change: &Change, exchange: usize, kind: Lesser) {
        let post = &demo.recording.exchanges[exchange];
        let lasting = change.rows.iter().filter(|row| !is_a_session(row));
        let mut tables: Vec<_> = lasting.map(|row| words::table(&row.table).to_owned()).collect();
        tables.dedup();
        let Some(table) = tables.first() else { return };
        let note = match kind {
            Lesser::Draft => format!(
                "The app keeps drafts in {table}. A run that stops before the save may leave one, and says so."
            ),
            _ => format!(
                "{} also writes to {table}, even in a run that stops before the save.",
                label(&post.request)
            ),
        };
        if kind != Lesser::Try && post.after_events <= self.after_events && !self.notes.contains(&note) {
            self.notes.push(note);
        }
        let removes = change.rows.iter().all(|row| row.kind == ChangeKind::Removed);
        self.beside.push(Beside {
            exchange,
            kind,
            tables,
            with_the_save: removes && post.after_events >= self.after_events,
        });
    }
}

/// How many events lead up to the last entry, if the rest of the first `events` only left its field.
/// A plain element with a script may be a button, so a click on one counts only when `lenient`.
pub(super) fn entry_before(demo: &Demo, events: usize, lenient: bool) -> Option<usize> {
    const PLAIN: [&str; 12] =
        ["html", "body", "main", "form", "section", "fieldset", "label", "p", "h1", "h2", "h3", "h4"];
    let leaves_a_field = |&at: &usize| {
        let (event, tree) = (&demo.recording.events[at], &demo.trees[at]);
        let is_idle = |node| {
            tree.is_field(node) && tree.node(node).role == "textbox"
                || !tree.is_pressable(node) && (lenient || PLAIN.contains(&tree.node(node).tag.as_str()))
        };
        event.key.as_deref() == Some("Tab")
            || (event.kind == EventKind::Click && tree.by_uid(event.uid).is_some_and(is_idle))
    };
    let last = (0..events.min(demo.trees.len())).rfind(|at| !leaves_a_field(at))?;
    is_entry(&demo.recording.events[last]).then_some(last + 1)
}

/// With no store to watch, a save is known only when a single kind of post follows the last entry.
fn from_traffic_alone(demo: &Demo) -> Result<Option<Save>> {
    let exchanges = &demo.recording.exchanges;
    let origin = crate::request::address(&demo.recording.meta.app_url).origin;
    let is_a_post = |exchange: &Exchange| {
        !reads(&exchange.request) && exchange.after_events > demo.from && !signs_in(demo, exchange)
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
            notes: vec![note],
            ..Save::default()
        }));
    };
    let is_rival = |other: &Exchange| {
        other.request != best.request
            && (weight(other) == weight(best) || other.after_events > best.after_events)
    };
    match posts.iter().find(|(_, other)| is_rival(other)) {
        Some((_, other)) => Err(cannot_tell(
            &other.request,
            &best.request,
            "record again with --verify, so that the store shows which",
        )),
        None => {
            let note = "With no record source, the save was told from the traffic alone.".to_owned();
            let after_events = best.after_events.min(demo.trees.len());
            Ok(Some(Save { exchange: Some(at), after_events, notes: vec![note], ..Save::default() }))
        }
    }
}

pub(super) fn cannot_tell(one: &Request, other: &Request, fix: &str) -> CompileError {
    CompileError(format!(
        "the recording cannot tell which request saves, {} or {}; {fix}",
        label(one),
        label(other)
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
                earlier.columns.retain(|column| !next.columns.contains(column));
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

pub(super) fn written<'d>(demo: &'d Demo, change: &'d Change) -> impl Iterator<Item = &'d Entered> {
    let in_time = |one: &&Entered| one.event.is_none_or(|event| event < change.after_events);
    demo.entered
        .iter()
        .filter(in_time)
        .filter(|one| change.rows.iter().flat_map(cells).any(|cell| holds(one, cell)))
}

pub(super) fn holds(one: &Entered, (column, cell): (&String, &Value)) -> bool {
    if one.is_telling() {
        one.is_within(cell)
    } else {
        one.kinship(column) > 0 && one.expr_for(cell).is_some()
    }
}

/// Whether a cell holds something that was entered as data, rather than to find a record.
pub(super) fn is_a_value(demo: &Demo, cell: (&String, &Value)) -> bool {
    demo.entered.iter().any(|one| !names_a_record(demo, one) && holds(one, cell))
}

pub(super) fn names_a_record(demo: &Demo, one: &Entered) -> bool {
    let is_named = demo.named_rows().iter().any(|named| {
        named.row.get(&named.by).is_some_and(|cell| one.is_telling() && one.expr_for(cell).is_some())
    });
    let searched = |exchange: &Exchange| is_read(&exchange.request.method) && carries(exchange, one);
    one.event.is_none()
        || one.kind == "search"
        || (is_named && (is_an_id(&one.text) || one.expr.param.is_none()))
        || (is_an_id(&one.text) && demo.recording.exchanges.iter().any(searched))
}

pub(super) fn carries(exchange: &Exchange, one: &Entered) -> bool {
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
        .filter(|other| !reads(&other.request) && other.after_events < exchange.after_events);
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
