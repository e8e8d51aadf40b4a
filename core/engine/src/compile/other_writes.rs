//! What the demonstration's other writes were. Each is something less than a save, or the recording has several.

use super::entered::Entered;
use super::find_save::{carries, cells, holds, is_a_session, is_a_value, names_a_record, written};
use super::several::MORE_THAN_ONE;
use super::{CompileError, Demo, Result};
use crate::fence::values_at;
use crate::judge::words;
use crate::names::is_bookkeeping;
use crate::request::{call_name, label};
use crate::text::has_digit;
use crate::value::display;
use oaf_model::recording::{Change, ChangeKind, Exchange, RowChange};
use oaf_model::traffic::{Request, Slot};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lesser {
    /// The save itself, sent early by a page that saves on every change.
    Try,
    /// A copy of the entry that the save supersedes, or the removal of that copy.
    Draft,
    /// What the app remembers of its own screens, such as which records are open.
    ViewState,
    /// New rows that hold nothing entered, and bookkeeping.
    Log,
}

pub(super) struct Writes<'a> {
    pub demo: &'a Demo<'a>,
    pub changes: &'a [Change],
    pub main: &'a Change,
    /// The exchange that saved, if the browser showed it.
    pub save: Option<usize>,
}

impl<'a> Writes<'a> {
    /// `post` is the exchange that made `change`.
    pub fn explain(&self, change: &Change, post: usize) -> Result<Lesser> {
        let exchange = self.exchange(post);
        if let Some(save) = self.save.filter(|&save| self.is_a_try(change, post, save)) {
            return match self.data(change).find(|one| !carries(self.exchange(save), one)) {
                None => Ok(Lesser::Try),
                Some(_) => Err(CompileError(format!(
                    "the app saves each field by itself as it is changed, with {}. Each save needs an input of its own, so record a task for each field",
                    label(&exchange.request)
                ))),
            };
        }
        // One draft shows what the others of its kind are, which may hold only half a word.
        let mut of_its_kind =
            self.by_posts().filter(|(_, other)| same_address(&other.request, &exchange.request));
        if self.is_superseded(change) && of_its_kind.any(|(change, post)| self.is_a_draft(change, post)) {
            return Ok(Lesser::Draft);
        }
        let lasting: Vec<_> = change.rows.iter().filter(|row| !is_a_session(row)).collect();
        if !lasting.is_empty() && lasting.iter().all(|row| self.is_view_state(row, exchange)) {
            return Ok(Lesser::ViewState);
        }
        let is_a_save = |row: &&&RowChange| match row.kind {
            ChangeKind::Added => self.is_saved_table(row) || self.holds_data(row),
            ChangeKind::Changed => !row.columns.iter().all(|column| is_bookkeeping(column)),
            ChangeKind::Removed => true,
        };
        match lasting.iter().find(is_a_save) {
            None => Ok(Lesser::Log),
            Some(row) => Err(CompileError(format!(
                "{MORE_THAN_ONE}: {} also wrote to {}, and no input of its own sent it. Record again, and press Save once for each",
                label(&exchange.request),
                words::table(&row.table)
            ))),
        }
    }

    fn exchange(&self, at: usize) -> &'a Exchange {
        &self.demo.recording.exchanges[at]
    }

    /// The changes that a request other than the save made.
    fn by_posts(&self) -> impl Iterator<Item = (&'a Change, &'a Exchange)> {
        self.changes.iter().filter_map(|change| {
            let at = change.during.filter(|&at| Some(at) != self.save)?;
            Some((change, self.demo.recording.exchanges.get(at)?))
        })
    }

    /// What a change stored of the values that were entered as data.
    fn data(&self, change: &'a Change) -> impl Iterator<Item = &'a Entered> {
        written(self.demo, change).filter(|one| !names_a_record(self.demo, one))
    }

    fn holds_data(&self, row: &RowChange) -> bool {
        cells(row).any(|cell| is_a_value(self.demo, cell))
    }

    fn is_saved_table(&self, row: &RowChange) -> bool {
        self.main.rows.iter().any(|saved| saved.table == row.table && self.holds_data(saved))
    }

    fn is_superseded(&self, change: &Change) -> bool {
        let mut saved = self.main.rows.iter().flat_map(|row| &row.row);
        self.data(change).all(|one| saved.clone().any(|cell| holds(one, cell))) && saved.next().is_some()
    }

    /// Whether nothing but filling in the form had been done since the request's last entry.
    fn follows_an_entry(&self, post: &Exchange) -> bool {
        !post.request.navigation
            && super::find_save::entry_before(self.demo, post.after_events, true).is_some()
    }

    fn is_a_try(&self, change: &Change, post: usize, save: usize) -> bool {
        let (early, last) = (&self.exchange(post).request, &self.exchange(save).request);
        let is_entry_or_stamp = |name: &String| {
            let slot = Slot::Field(name.clone());
            [early, last].into_iter().flat_map(|request| values_at(&slot, request)).any(|value| {
                let is_its = |one: &Entered| one.is_within(&value) || one.kinship(name) == 2;
                has_digit(&display(&value)) && display(&value).len() > 1
                    || self.demo.entered.iter().any(is_its)
            }) || crate::names::is_a_counter(name)
                || crate::names::is_a_bare_key(name)
        };
        let differing = [(early, last), (last, early)]
            .into_iter()
            .flat_map(|(one, other)| one.fields.iter().filter(|field| !other.fields.contains(field)));
        let is_the_saved_row = |row: &RowChange| {
            row.kind == ChangeKind::Changed
                && self.main.rows.iter().any(|saved| is_same_row(saved, row) && self.holds_data(saved))
        };
        post < save
            && same_address(early, last)
            && self.follows_an_entry(self.exchange(post))
            && differing.map(|(name, _)| name).all(is_entry_or_stamp)
            && change.rows.iter().any(is_the_saved_row)
    }

    fn is_a_draft(&self, change: &Change, post: &Exchange) -> bool {
        let all_rows = || self.changes.iter().flat_map(|change| &change.rows);
        let comes_and_goes = |row: &RowChange| {
            let is_ever = |kind| all_rows().any(|other| other.kind == kind && is_same_row(other, row));
            let is_cleared =
                self.main.rows.iter().any(|one| one.table == row.table && one.kind == ChangeKind::Removed);
            (is_ever(ChangeKind::Removed) && (is_ever(ChangeKind::Added) || row.kind != ChangeKind::Removed))
                || (is_cleared && !self.is_saved_table(row))
        };
        let is_called_so = |row: &RowChange| {
            let mut names =
                row.columns.iter().chain([&row.table]).chain(&post.request.path).map(String::as_str);
            names.any(names_a_draft) || call_name(&post.request).is_some_and(names_a_draft)
        };
        // It stays, beside the row that the save adds: the entry is there twice.
        let is_a_twin = |row: &RowChange| {
            let edits =
                self.main.rows.iter().any(|one| one.kind == ChangeKind::Changed && self.holds_data(one));
            row.kind == ChangeKind::Added && self.is_saved_table(row) && !edits && !comes_and_goes(row)
        };
        let is_an_autosave = self.data(change).next().is_some() && self.follows_an_entry(post);
        let could_be_one = self.data(change).next().is_some() || self.follows_an_entry(post);
        let shows_it = |row: &RowChange| {
            !is_a_session(row) && (comes_and_goes(row) || (could_be_one && is_called_so(row)))
        };
        self.is_superseded(change)
            && !change.rows.iter().any(is_a_twin)
            && (is_an_autosave || change.rows.iter().any(shows_it))
    }

    fn is_view_state(&self, row: &RowChange, post: &Exchange) -> bool {
        const CALLED: [&str; 9] =
            ["ui", "pref", "prefs", "preference", "preferences", "recent", "layout", "presence", "locks"];
        let is_the_records = self.main.rows.iter().any(|saved| is_same_row(saved, row))
            || self.demo.named_rows().iter().any(|named| {
                named.table == row.table
                    && !row.key.is_empty()
                    && row.key.iter().all(|key| named.row.get(key) == row.row.get(key))
            });
        let exchanges = &self.demo.recording.exchanges;
        let is_unasked = exchanges
            .iter()
            .any(|other| other.after_events == 0 && same_address(&other.request, &post.request));
        let rewrites =
            self.by_posts().filter(|(change, _)| change.rows.iter().any(|other| is_same_row(other, row)));
        let is_called_so = row.table.to_lowercase().split(['_', '.']).any(|word| CALLED.contains(&word));
        !is_the_records
            && !self.holds_data(row)
            && (is_called_so || (!post.request.navigation && (is_unasked || rewrites.count() > 1)))
    }
}

fn names_a_draft(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    ["draft", "autosave", "revision"].iter().any(|word| name.contains(word))
}

pub(super) fn is_same_row(one: &RowChange, other: &RowChange) -> bool {
    let same_key = |key: &String| one.row.get(key).is_some_and(|cell| Some(cell) == other.row.get(key));
    one.table == other.table
        && if one.key.is_empty() { one.row == other.row } else { one.key.iter().all(same_key) }
}

fn same_address(one: &Request, other: &Request) -> bool {
    (&one.method, &one.origin, &one.path, one.navigation, call_name(one))
        == (&other.method, &other.origin, &other.path, other.navigation, call_name(other))
}
