//! Which request made a change in the store. Timing tells, unless the app writes after it has answered.

use super::find_save::{cannot_tell, carries, signs_in, written};
use super::{Demo, Result};
use crate::names::{is_a_bare_key, is_a_counter, is_bookkeeping};
use crate::request::reads;
use oaf_model::recording::{Change, ChangeKind, Exchange, RowChange};
use oaf_model::traffic::Request;

/// The store's changes, with each row that a request addresses by name laid at that request's door.
pub(super) fn by_address(demo: &Demo, changes: &[Change]) -> Vec<Change> {
    let exchanges = &demo.recording.exchanges;
    let rows = || changes.iter().flat_map(|change| &change.rows);
    let mut sorted: Vec<Change> = Vec::new();
    for change in changes {
        let first = sorted.len();
        for row in &change.rows {
            let begun = 0..change.after_exchanges.min(exchanges.len());
            let named =
                begun.clone().filter_map(|at| Some((addresses(&exchanges[at].request, row)?, at))).max();
            let writes_elsewhere = |at: usize| {
                changes
                    .iter()
                    .any(|one| one.during == Some(at) && one.rows.iter().all(|its| its.table != row.table))
            };
            let is_about_a_sibling = |request: &Request| {
                rows().any(|other| {
                    other.table == row.table && other != row && addresses(request, other).is_some()
                })
            };
            let is_no_rival = |at: usize| {
                let request = &exchanges[at].request;
                reads(request) || is_about_a_sibling(request)
            };
            let is_sure = |&at: &usize| !writes_elsewhere(at) && (at + 1..begun.end).all(is_no_rival);
            let during = named.map(|(_, at)| at).filter(is_sure).or(change.during);
            match sorted[first..].iter_mut().find(|part| part.during == during) {
                Some(part) => part.rows.push(row.clone()),
                None => sorted.push(Change { during, rows: vec![row.clone()], ..*change }),
            }
        }
    }
    sorted
}

/// The length of the name by which the request addresses this row, as in `PUT /notes/NAME`. A draft
/// holds its record's name as well as its own, and its own is the longer.
fn addresses(request: &Request, row: &RowChange) -> Option<usize> {
    let methods: &[&str] = if row.kind == ChangeKind::Removed { &["DELETE"] } else { &["PUT", "PATCH"] };
    let name = request.path.iter().rfind(|part| !part.is_empty())?;
    let is_its = name.len() > 3 && row.row.values().any(|cell| cell == name);
    (methods.contains(&request.method.as_str()) && is_its).then_some(name.len())
}

/// None when it was no request that the browser shows.
pub(super) fn of_the_save(demo: &Demo, change: &Change) -> Result<Option<usize>> {
    let exchanges = &demo.recording.exchanges;
    let values: Vec<_> = written(demo, change).collect();
    let carried = |at: usize| values.iter().filter(|one| carries(&exchanges[at], one)).count();
    let entered_by = values.iter().filter_map(|one| one.event).max().map_or(0, |event| event + 1);
    // A long poll or a heartbeat is under way at any time.
    let is_idle = |at: usize| {
        let Exchange { request, after_events, .. } = &exchanges[at];
        let came_before =
            |other: &Exchange| other.after_events < entered_by && repeats(request, &other.request);
        *after_events < entered_by
            || (carried(at) == 0 && !request.navigation && exchanges.iter().any(came_before))
    };
    let could_write = |at: usize| !reads(&exchanges[at].request) && !is_idle(at);
    let carries_all = |at: usize| !values.is_empty() && carried(at) == values.len();
    if let Some(at) = change.during.filter(|&at| at < exchanges.len() && (could_write(at) || carries_all(at)))
    {
        return Ok(Some(at));
    }
    // The write came after its answer, so only what the requests carried can tell.
    let origin = crate::request::address(&demo.recording.meta.app_url).origin;
    let possible = |&at: &usize| {
        let is_for_the_app = exchanges[at].request.origin == origin || exchanges[at].request.navigation;
        could_write(at)
            && !signs_in(demo, &exchanges[at])
            && (is_for_the_app || carried(at) > 0 || values.is_empty())
    };
    let posts: Vec<_> = (0..change.after_exchanges.min(exchanges.len())).filter(possible).collect();
    let Some(best) = posts.iter().copied().max_by_key(|&at| carried(at)) else { return Ok(None) };
    match posts.iter().rfind(|&&later| exchanges[later].after_events > exchanges[best].after_events) {
        Some(&later) => Err(cannot_tell(
            &exchanges[best].request,
            &exchanges[later].request,
            "record again, and after the save wait a few seconds before doing anything else",
        )),
        None => Ok(Some(best)),
    }
}

/// Equal but for a clock or a serial number.
pub(super) fn repeats(one: &Request, other: &Request) -> bool {
    let ticks = |name: &str| {
        ["_", "t", "ts"].contains(&name) || is_a_bare_key(name) || is_a_counter(name) || is_bookkeeping(name)
    };
    (&one.method, &one.origin, &one.path, one.fields.len())
        == (&other.method, &other.origin, &other.path, other.fields.len())
        && one
            .fields
            .iter()
            .zip(&other.fields)
            .all(|(ours, theirs)| ours == theirs || (ours.0 == theirs.0 && ticks(&ours.0)))
}
