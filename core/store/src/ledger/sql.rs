//! Running the same statements on either database. Their placeholders are `?1`, `?2` and so on.

use super::postgres::Postgres;
pub use oaf_records::link::Cell;
use rusqlite::{Connection, TransactionBehavior};

pub type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

const DAMAGED: &str = "one of its rows is damaged";

macro_rules! values {
    ($($value:expr),*) => { [$({ use $crate::ledger::sql::ToCell; $value.to_cell() }),*] };
}
pub(super) use values;

pub enum Database {
    Sqlite(Connection),
    Postgres(Postgres),
}

/// Writers with the same turn go one at a time.
#[derive(Clone, Copy)]
pub enum Turn {
    Log = 1,
    /// A long worklist must not hold up other machines' saves.
    Lists = 2,
}

impl Database {
    /// `work` may be called again.
    pub fn read<T>(&mut self, mut work: impl FnMut(&mut dyn Sql) -> Fallible<T>) -> Fallible<T> {
        match self {
            Self::Sqlite(db) => work(&mut &*db),
            Self::Postgres(db) => db.read(work),
        }
    }

    /// One durable transaction. `work` may be called again, and takes effect at most once.
    pub fn write<T>(&mut self, turn: Turn, mut work: impl FnMut(&mut dyn Sql) -> Fallible<T>) -> Fallible<T> {
        match self {
            Self::Sqlite(db) => {
                let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
                let answer = work(&mut &*transaction)?;
                transaction.commit()?;
                Ok(answer)
            }
            Self::Postgres(db) => db.write(turn, work),
        }
    }
}

pub trait Sql {
    fn rows(&mut self, sql: &str, values: &[Cell]) -> Fallible<Vec<Vec<Cell>>>;
}

impl dyn Sql + '_ {
    pub fn run(&mut self, sql: &str, values: &[Cell]) -> Fallible<()> {
        self.rows(sql, values).map(drop)
    }

    pub fn any(&mut self, sql: &str, values: &[Cell]) -> Fallible<bool> {
        Ok(!self.rows(sql, values)?.is_empty())
    }

    pub fn column<T: FromCell>(&mut self, sql: &str, values: &[Cell]) -> Fallible<Vec<T>> {
        self.rows(sql, values)?.into_iter().map(|row| next(&mut row.into_iter())).collect()
    }

    pub fn first<T: FromCell>(&mut self, sql: &str, values: &[Cell]) -> Fallible<Option<T>> {
        Ok(self.column(sql, values)?.into_iter().next())
    }

    pub fn pairs<A: FromCell, B: FromCell>(&mut self, sql: &str, values: &[Cell]) -> Fallible<Vec<(A, B)>> {
        let rows = self.rows(sql, values)?.into_iter().map(Vec::into_iter);
        rows.map(|mut row| Ok((next(&mut row)?, next(&mut row)?))).collect()
    }
}

pub fn next<T: FromCell>(row: &mut impl Iterator<Item = Cell>) -> Fallible<T> {
    Ok(row.next().and_then(T::from_cell).ok_or(DAMAGED)?)
}

pub trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Option<Self>;
}

impl FromCell for u64 {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Integer(number) = cell { number.try_into().ok() } else { None }
    }
}

impl FromCell for String {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Text(text) = cell { Some(text) } else { None }
    }
}

impl FromCell for Vec<u8> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Bytes(bytes) = cell { Some(bytes) } else { None }
    }
}

pub trait ToCell {
    fn to_cell(&self) -> Cell;
}

impl ToCell for u64 {
    /// Both databases' integers are signed. No real position comes near the cap.
    fn to_cell(&self) -> Cell {
        Cell::Integer((*self).try_into().unwrap_or(i64::MAX))
    }
}

impl ToCell for str {
    fn to_cell(&self) -> Cell {
        Cell::Text(self.to_owned())
    }
}

impl ToCell for [u8] {
    fn to_cell(&self) -> Cell {
        Cell::Bytes(self.to_vec())
    }
}
