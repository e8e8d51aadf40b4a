//! Brings the asked record's row onto the screen: scrolls, loads more, or turns pages.
//!
//! [`Runner::seek`] makes at most one move for each look, so every move is judged by what it showed.

use super::act;
use super::obstacles::gesture_at;
use crate::ports::{Gesture, Surface};
use crate::run::Runner;
use crate::screen::locate::{keys, listed, locate};
use crate::screen::pager::{self, Turn};
use crate::screen::{Tree, row};
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::Scroll;
use oaf_model::workflow::Step;
use std::collections::BTreeSet;
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_64;

/// A search that filters as one types waits about this long for the next key.
const BEFORE_THE_FIRST_MOVE: Duration = Duration::from_millis(700);
/// Rows that have not changed this long after a move are not going to.
const AFTER_A_SCROLL: Duration = Duration::from_millis(200);
const AFTER_A_TURN: Duration = Duration::from_secs(3);
const MOST_TURNS: usize = 200;
const MOST_SCROLLS: usize = 3000;
const MOST_TIME: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq)]
enum Move {
    Scroll(u32),
    /// `None` for the pager that was taught.
    Turn(Option<Turn>),
}

/// How far one search through a list has come.
#[derive(Default)]
pub(super) struct Search {
    began: Option<Duration>,
    /// The keys of the rows that were drawn, and since when.
    rows: Vec<String>,
    since: Duration,
    last: Option<Move>,
    /// The last move that was not a scroll.
    turned: Option<Move>,
    /// The last move has changed the rows.
    has_moved: bool,
    turns: usize,
    scrolls: usize,
    pages_seen: BTreeSet<u64>,
    /// Pagers that showed nothing new.
    spent: Vec<Move>,
    began_midway: bool,
    sweep: Option<Sweep>,
}

/// One pass down a scrolling list, in strides that leave no row out.
struct Sweep {
    /// Where the last rows were read, and the last of them.
    from: u32,
    last_row: String,
    stride: u32,
}

impl Runner<'_> {
    /// Makes one move if the step's row is not on the screen, and says whether it did.
    pub(super) fn seek(
        &self,
        surface: &mut dyn Surface,
        step: &Step,
        search: &mut Search,
    ) -> Result<bool, Stop> {
        let Some(wanted) = step.target.row.as_ref().filter(|_| !self.screen.busy) else { return Ok(false) };
        let (tree, now) = (Tree::new(&self.screen), self.world.clock.elapsed());
        if row::is_shown(&tree, &step.target, &self.inputs) {
            return Ok(false);
        }
        let rows = listed(&tree, &step.target, &self.inputs);
        let Some(&last_row) = rows.last() else { return Ok(false) };
        let key = |&at: &usize| {
            row::key_cells(&tree, Some(at), &step.target).iter().map(|&at| tree.says(at)).collect()
        };
        if !search.has_settled(rows.iter().map(key).collect(), now) {
            return Ok(false);
        }

        let taught = wanted.pager.as_ref().and_then(|pager| locate(&tree, pager, &self.inputs).ok());
        let taught = taught.map(|found| found.node).filter(|&at| !tree.node(at).disabled);
        let mut turns = pager::beside(&tree, &rows);
        // A wizard's "Next" is a step of the task.
        turns.retain(|(_, at)| {
            let is_its =
                |step: &Step| locate(&tree, &step.target, &self.inputs).is_ok_and(|found| found.node == *at);
            !self.job.workflow.steps.iter().filter(|other| other.target.name == tree.name(*at)).any(is_its)
        });
        let turn = search.next_turn(taught, &turns);
        let scroller = tree.lineage(last_row).find_map(|at| Some((at, tree.node(at).scroll?)));
        // A pager that scrolls with the rows comes after all of them, so they are all drawn.
        let scroller =
            scroller.filter(|(at, _)| turn.is_none_or(|(_, pager)| !tree.subtree(*at).contains(&pager)));
        let scroll = scroller.and_then(|(at, scroll)| Some((Move::Scroll(search.next_scroll(scroll)?), at)));
        let Some((next, at)) = scroll.or(turn) else { return Ok(false) };

        let took = now - *search.began.get_or_insert(now);
        if search.turns >= MOST_TURNS || search.scrolls >= MOST_SCROLLS || took > MOST_TIME {
            let keys = keys(&step.target, &self.inputs);
            let reason =
                format!("the list is too long to look through for {keys}; show the task with a search first");
            return Err(Stop::new(StopKind::Screen, reason));
        }
        let gesture = if let Move::Scroll(to) = next { Gesture::ScrollTo(to) } else { Gesture::Click };
        let Ok(landed) = act(surface, &gesture_at(&self.screen, tree.node(at).uid, gesture)) else {
            return Ok(false);
        };
        landed?;
        search.made(next, self.world.clock.elapsed());
        Ok(true)
    }
}

impl Search {
    /// Notes the rows, and says whether the page has had its time to answer the last move.
    fn has_settled(&mut self, rows: Vec<String>, now: Duration) -> bool {
        if rows != self.rows {
            let is_new = self.pages_seen.insert(xxh3_64(rows.join("\n").as_bytes()));
            // A pager that goes round must not hold the run.
            if let Some(last @ Move::Turn(None | Some(Turn::Next | Turn::Onward | Turn::More))) = self.last {
                self.spent.extend(Some(last).filter(|_| !is_new));
            }
            (self.rows, self.since, self.has_moved) = (rows, now, true);
        }
        match self.last {
            None => now - self.since >= BEFORE_THE_FIRST_MOVE,
            Some(_) if self.has_moved => true,
            Some(Move::Scroll(_)) => now - self.since >= AFTER_A_SCROLL,
            Some(turn) => {
                let is_over = now - self.since >= AFTER_A_TURN;
                self.spent.extend(Some(turn).filter(|turn| is_over && !self.spent.contains(turn)));
                is_over
            }
        }
    }

    /// Forward while there is a way, then back if the list did not begin on its first page.
    fn next_turn(&mut self, taught: Option<usize>, turns: &[(Turn, usize)]) -> Option<(Move, usize)> {
        if self.turns == 0 {
            self.began_midway = turns.iter().any(|(turn, _)| *turn == Turn::Previous);
        }
        let going_back = self.turned == Some(Move::Turn(Some(Turn::Previous)));
        let has_a_next = |turn: &Move| matches!(turn, Move::Turn(None | Some(Turn::Next | Turn::More)));
        let page = match self.turned {
            Some(Move::Turn(Some(Turn::Page(page)))) => page.checked_add(1),
            Some(_) => None,
            None => Some(2),
        };
        let is_open = |(turn, _): &(Move, usize)| match turn {
            _ if self.spent.contains(turn) => false,
            Move::Turn(Some(Turn::Previous)) => self.began_midway,
            _ if going_back => false,
            Move::Turn(Some(Turn::Page(number))) => Some(*number) == page,
            // The taught pager and the one that is found by its name are most often one.
            _ => !(has_a_next(turn) && self.spent.iter().any(has_a_next)),
        };
        let found = turns.iter().map(|(turn, at)| (Move::Turn(Some(*turn)), *at));
        taught.map(|at| (Move::Turn(None), at)).into_iter().chain(found).find(is_open)
    }

    fn next_scroll(&mut self, Scroll { above, height, below }: Scroll) -> Option<u32> {
        let last_row = self.rows.last()?.clone();
        let least = (height / 4).max(1);
        let stride = match self.sweep.take() {
            None if above > 0 && self.last != Some(Move::Scroll(0)) => return Some(0),
            None => height - height / 10,
            // Rows were jumped over.
            Some(sweep) if !self.rows.contains(&sweep.last_row) && sweep.stride > least => {
                let stride = (above.saturating_sub(sweep.from).min(sweep.stride) / 2).max(least);
                return Some(self.sweep.insert(Sweep { stride, ..sweep }).from.saturating_add(stride));
            }
            Some(sweep) if self.has_moved => sweep.stride.max(height / 2),
            // These rows were all drawn already.
            Some(sweep) => sweep.stride.saturating_mul(2).min(above.saturating_add(below)),
        };
        self.sweep = Some(Sweep { from: above, last_row, stride });
        (below > 1).then(|| above.saturating_add(stride.min(below)))
    }

    fn made(&mut self, made: Move, now: Duration) {
        match made {
            Move::Scroll(_) => self.scrolls += 1,
            Move::Turn(_) => (self.turns, self.sweep, self.turned) = (self.turns + 1, None, Some(made)),
        }
        (self.last, self.since, self.has_moved) = (Some(made), now, false);
    }
}
