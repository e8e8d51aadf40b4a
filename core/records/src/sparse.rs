//! A table has a cell for each row in each column, so a small file whose rows share no names would fill memory.

use crate::{Result, unreadable};
use oaf_model::records::{Record, Table};
use std::collections::{BTreeMap, BTreeSet};

const ALWAYS_FITS: usize = 5_000_000;
const MOST_CELLS_FOR_ONE_GIVEN: usize = 100;

/// `given` counts the cells that the rows themselves hold.
pub(crate) fn check(rows: usize, columns: usize, given: usize) -> Result<()> {
    match rows.saturating_mul(columns) > given.saturating_mul(MOST_CELLS_FOR_ONE_GIVEN).max(ALWAYS_FITS) {
        true => Err(unreadable(format!(
            "{rows} rows under {columns} names are too many cells, nearly all empty; give the rows the same fields"
        ))),
        false => Ok(()),
    }
}

pub(crate) fn check_records<T>(records: &[BTreeMap<String, T>]) -> Result<()> {
    let names: BTreeSet<_> = records.iter().flat_map(BTreeMap::keys).collect();
    check(records.len(), names.len(), records.iter().map(BTreeMap::len).sum())
}

pub(crate) fn table(name: &str, records: Vec<Record>) -> Result<Table> {
    check_records(&records).map(|()| Table::from_records(name, records))
}
