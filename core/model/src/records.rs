//! Rows as a record source returns them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// One row with its column names.
pub type Record = BTreeMap<String, Value>;

/// A table, or the part of one that a query asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// Empty for the one list that a source's own query or path returns.
    pub name: String,
    /// May be empty when a source without a schema returned no rows.
    pub columns: Vec<String>,
    /// The columns that identify a row. Empty when the source does not say.
    pub key: Vec<String>,
    pub references: Vec<Reference>,
    /// One cell for each column. A missing field is null; a blob is `0x` and hex.
    pub rows: Vec<Vec<Value>>,
}

/// A declared foreign key of one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub column: String,
    pub table: String,
    pub to: String,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name)
    }

    pub fn record(&self, row: &[Value]) -> Record {
        self.columns.iter().cloned().zip(row.iter().cloned()).collect()
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.rows.iter().map(|row| self.record(row))
    }

    /// A table from records whose fields may differ. `id`, when every record has one, is the key.
    pub fn from_records(name: &str, records: Vec<Record>) -> Table {
        let names: std::collections::BTreeSet<_> = records.iter().flat_map(Record::keys).collect();
        let columns: Vec<String> = names.into_iter().cloned().collect();
        let has_id = |record: &Record| record.get("id").is_some_and(|id| !id.is_null());
        let keyed = !records.is_empty() && records.iter().all(has_id);
        let cells = |mut record: Record| {
            columns.iter().map(|column| record.remove(column).unwrap_or_default()).collect()
        };
        Table {
            name: name.to_owned(),
            key: if keyed { vec!["id".to_owned()] } else { Vec::new() },
            references: Vec::new(),
            rows: records.into_iter().map(cells).collect(),
            columns,
        }
    }
}
