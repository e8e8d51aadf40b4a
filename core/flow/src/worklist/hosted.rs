//! A list on a host's own page. The host makes each row's run, one after another.

use super::results::ListResult;
use super::{ListFormat, Row, for_each};
use crate::error::{Result, invalid};
use crate::host::program;
use crate::{RunOptions, RunResult, clock};
use oaf_engine::chain::saves_of;
use oaf_engine::worklist::{Planned, Purpose, Queue, Sheet};
use oaf_model::Params;
use oaf_store::bundle;
use oaf_store::run_folder::RunFolder;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

/// Makes the run of one row, given its request id, its parameters and its folder.
pub type RunRow<'a> = &'a mut dyn FnMut(&str, &Params, &Path) -> std::result::Result<(), String>;

/// Returns the report of the whole list, or `None` if `workflow` is no loop and no rows are `given`.
/// As in the host's single runs, each call is a new request unless `options` has a request id.
pub fn replay_rows(
    options: &RunOptions,
    workflow: Value,
    given: BTreeMap<String, Vec<Params>>,
    run_row: RunRow<'_>,
) -> Result<Option<String>> {
    let sealed = program::sealed(&options.bundle, workflow)?.to_string();
    let whole = &bundle::read_with(&options.bundle, sealed.as_bytes()).map_err(invalid)?.workflow;
    match given.len() {
        0 if whole.for_each.is_none() => return Ok(None),
        0 | 1 => {}
        _ => return Err(invalid("a workflow runs over one list")),
    }
    let batch = options.request_id.clone().map_or_else(clock::random_hex::<16>, Ok)?;
    let mut constants = options.params.clone();
    constants.retain(|name, _| !whole.secret_params.contains(name));
    let purpose =
        Purpose { whole, parts: &[], constants: &constants, has_defaults: true, batch: Some(&batch) };
    let mut format = ListFormat::default();
    format.allow_identical = true;
    let sheet = given
        .values()
        .next()
        .map(|rows| Sheet::of_params(rows).map(|sheet| vec![sheet]))
        .transpose()
        .map_err(invalid)?;
    let list = for_each::rows(sheet, given.keys().next().map(String::as_str), &purpose, &format)
        .map_err(|why| invalid(format!("the list cannot be run: {why}")))?;

    let planned: Vec<_> = list.entries.iter().map(Planned::untried).collect();
    let rows = list.entries.iter().zip(&planned).map(|(entry, planned)| Row::of(entry, planned)).collect();
    let dir = options.run_dir.clone().map_or_else(RunFolder::default_path, Ok).map_err(invalid)?;
    super::results::check_target(&dir.join(super::results::CSV), &options.bundle)?;
    super::results::check_folder(&dir, &options.bundle)?;
    crate::encryption::protect_if(oaf_store::vault::is_sealed(&options.bundle), &dir)?;
    let mut result = ListResult::begin(&whole.name, &dir, None, rows, list.warnings.clone())?;
    let mut queue = Queue::new(&list, &planned, false);
    while let Some(at) = queue.take() {
        let folder = result.starts(at);
        // The host's own error is for it to raise. The files then go on saying that the list has not ended.
        run_row(&planned[at].request_id, &list.entries[at].params, &folder).map_err(invalid)?;
        queue.finished(at, result.note(at, Ok(RunResult::load(&folder)?), saves_of(whole)).status);
    }
    Ok(Some(serde_json::json!(result.end(queue.why_ended()).report()).to_string()))
}
