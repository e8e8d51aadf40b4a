//! Which row begins next, and when no more should.

use super::{List, Planned, Status};
use std::collections::VecDeque;

/// So many stops in a row are the app's doing, not the rows'.
const MOST_STOPS_IN_A_ROW: usize = 5;

pub struct Queue<'a> {
    list: &'a List,
    planned: &'a [Planned],
    waiting: VecDeque<usize>,
    under_way: Vec<usize>,
    keep_going: bool,
    stops_in_a_row: usize,
    ended: Option<String>,
}

impl<'a> Queue<'a> {
    /// What an earlier run left in doubt is read back first. The rest go in the list's order.
    pub fn new(list: &'a List, planned: &'a [Planned], keep_going: bool) -> Self {
        let mut due: Vec<_> = (0..planned.len()).filter(|at| planned[*at].is_due).collect();
        due.sort_by_key(|at| planned[*at].status != Status::Uncertain);
        Self {
            list,
            planned,
            waiting: due.into(),
            under_way: Vec::new(),
            keep_going,
            stops_in_a_row: 0,
            ended: None,
        }
    }

    /// The place of a row that may begin now. Rows of one record go one at a time, and in order.
    pub fn take(&mut self) -> Option<usize> {
        let record = |at: &usize| &self.list.entries[*at].record;
        let is_free = |at: &usize| {
            record(at).is_empty() || self.under_way.iter().all(|busy| record(busy) != record(at))
        };
        let at = self.waiting.remove(self.waiting.iter().position(is_free)?)?;
        self.under_way.push(at);
        Some(at)
    }

    pub fn finished(&mut self, at: usize, status: Status) {
        self.under_way.retain(|busy| *busy != at);
        let (number, before) = (self.list.entries[at].number, &self.planned[at]);
        let (entries, record) = (&self.list.entries, &self.list.entries[at].record);
        if !status.is_done() && !self.list.adds && !record.is_empty() {
            // A later run would otherwise write this row over those that follow it.
            self.waiting.retain(|later| *later < at || entries[*later].record != *record);
        }
        match status {
            // The person has heard of it, and has started the list again.
            Status::Uncertain if before.status == Status::Uncertain => {}
            Status::Uncertain => self.end(format!("row {number} is uncertain")),
            Status::Stopped if !self.keep_going => self.end(format!("row {number} stopped")),
            // Otherwise the rows that stopped last time would keep the list from ever going past them.
            Status::Stopped if before.run_dir.is_empty() => self.stops_in_a_row += 1,
            Status::Entered => self.stops_in_a_row = 0,
            _ => {}
        }
        if self.stops_in_a_row >= MOST_STOPS_IN_A_ROW {
            self.end(format!("{MOST_STOPS_IN_A_ROW} rows stopped one after another"));
        }
    }

    /// No more rows begin.
    pub fn end(&mut self, why: String) {
        self.waiting.clear();
        self.ended.get_or_insert(why);
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.is_empty()
    }

    pub fn why_ended(self) -> Option<String> {
        self.ended
    }
}
