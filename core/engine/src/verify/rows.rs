//! A table as a JSON list of records, written and read without a map for each row.

use oaf_model::canon;
use oaf_model::records::Table;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use std::collections::HashMap;
use std::fmt;

/// Far above any real list. Rows are padded to one width, so this bounds what a small file can cost.
const MOST_CELLS: usize = 200_000_000;

/// Appends the rows as canonical JSON.
pub(super) fn write(table: &Table, out: &mut Vec<u8>) {
    let mut columns: Vec<_> = table.columns.iter().zip(0..).collect();
    columns.sort();
    let labels: Vec<_> =
        columns.iter().map(|(name, at)| (format!("{}:", Value::from(name.as_str())), *at)).collect();
    out.push(b'[');
    for (nth, row) in table.rows.iter().enumerate() {
        out.extend_from_slice(if nth == 0 { b"{" } else { b",{" });
        for (nth, (label, at)) in labels.iter().enumerate() {
            if nth > 0 {
                out.push(b',');
            }
            out.extend_from_slice(label.as_bytes());
            let cell: &Value = row.get::<usize>(*at).unwrap_or(&Value::Null);
            if is_spelt_alike(cell) {
                // Writing to memory cannot fail.
                let _ = serde_json::to_writer(&mut *out, cell);
            } else {
                out.extend_from_slice(canon::utf8(cell).as_bytes());
            }
        }
        out.push(b'}');
    }
    out.push(b']');
}

/// Whether serde's spelling is the canonical one. They differ in exponents and in the order of keys.
fn is_spelt_alike(cell: &Value) -> bool {
    match cell {
        Value::Number(number) if number.is_f64() => {
            number.as_f64().is_some_and(|float| (1e-3..1e15).contains(&float.abs()))
        }
        other => !other.is_array() && !other.is_object(),
    }
}

/// A row with its dotted names as nested objects again.
pub(super) fn nested(table: &Table, row: &[Value]) -> Value {
    fn put(record: &mut Map<String, Value>, name: &str, cell: &Value) {
        match name.split_once('.') {
            // A null may only pad the row, so it makes no object and replaces none.
            Some((outer, _)) if cell.is_null() && !record.contains_key(outer) => {}
            Some((outer, inner)) => match record.entry(outer).or_insert_with(|| Map::new().into()) {
                Value::Object(members) => put(members, inner, cell),
                _ if cell.is_null() => {}
                _ => drop(record.insert(name.to_owned(), cell.clone())),
            },
            None => drop(record.entry(name).or_insert_with(|| cell.clone())),
        }
    }
    let mut cells: Vec<_> = table.columns.iter().zip(row).collect();
    cells.sort_by_key(|(name, cell)| (cell.is_null(), *name));
    let mut record = Map::new();
    cells.into_iter().for_each(|(name, cell)| put(&mut record, name, cell));
    record.into()
}

/// Records whose fields may differ. A missing field is null.
#[derive(Default)]
pub(super) struct Rows {
    pub table: Table,
    places: HashMap<String, usize>,
}

impl<'de> Deserialize<'de> for Rows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Rows::default())
    }
}

impl<'de> Visitor<'de> for Rows {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut records: A) -> Result<Self, A::Error> {
        while records.next_element_seed(Row(&mut self))?.is_some() {}
        let width = self.table.columns.len();
        self.table.rows.iter_mut().for_each(|row| row.resize(width, Value::Null));
        Ok(self)
    }
}

struct Row<'a>(&'a mut Rows);

impl<'de> DeserializeSeed<'de> for Row<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Row<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a record")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut row = Vec::with_capacity(self.0.table.columns.len());
        while let Some(at) = fields.next_key_seed(Column { rows: self.0, likely: row.len() })? {
            if row.len() <= at {
                row.resize(at + 1, Value::Null);
            }
            row[at] = fields.next_value()?;
        }
        self.0.table.rows.push(row);
        if self.0.table.rows.len().saturating_mul(self.0.table.columns.len()) > MOST_CELLS {
            return Err(A::Error::custom("too many cells"));
        }
        Ok(())
    }
}

/// A field's name, read as its place in the row.
struct Column<'a> {
    rows: &'a mut Rows,
    likely: usize,
}

impl<'de> DeserializeSeed<'de> for Column<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Column<'_> {
    type Value = usize;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a field's name")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<usize, E> {
        let Rows { table, places } = self.rows;
        if table.columns.get(self.likely).is_some_and(|column| column == name) {
            return Ok(self.likely);
        }
        if let Some(at) = places.get(name) {
            return Ok(*at);
        }
        places.insert(name.to_owned(), table.columns.len());
        table.columns.push(name.to_owned());
        Ok(table.columns.len() - 1)
    }
}
