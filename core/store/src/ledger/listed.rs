//! What the rows of worklists were, as hashes. Releases without worklists pass over the table.

use super::SqlLedger;
use super::sql::{Cell, Database, Fallible, Turn, next, values};
use oaf_engine::ports::LedgerError;
use oaf_engine::worklist::Listed;

const COLUMNS: &str = "name, request, fingerprint, keying, task, content, list, row, batch, scope, record";
const SQLITE_SCHEMA: &str = "
CREATE TABLE IF NOT EXISTS listed_1 (
    name TEXT NOT NULL, request TEXT NOT NULL, fingerprint TEXT NOT NULL, keying TEXT NOT NULL,
    task TEXT NOT NULL, content TEXT NOT NULL, list TEXT NOT NULL, row INTEGER NOT NULL,
    batch TEXT NOT NULL, scope TEXT NOT NULL, record TEXT NOT NULL,
    PRIMARY KEY (name, fingerprint)
) STRICT;
CREATE INDEX IF NOT EXISTS listed_1_by_content ON listed_1 (content);
CREATE INDEX IF NOT EXISTS listed_1_by_list ON listed_1 (list);";

impl SqlLedger {
    /// The rows that have one of these names or contents.
    pub fn listed_like(&mut self, wanted: &[&str]) -> Result<Vec<Listed>, LedgerError> {
        self.listed("name IN wanted OR content IN wanted", wanted)
    }

    pub fn listed_in(&mut self, lists: &[&str]) -> Result<Vec<Listed>, LedgerError> {
        self.listed("list IN wanted", lists)
    }

    fn listed(&mut self, condition: &str, wanted: &[&str]) -> Result<Vec<Listed>, LedgerError> {
        self.with(|Self { db, .. }| {
            let members = match db {
                Database::Sqlite(file) if !file.table_exists(None::<&str>, "listed_1")? => {
                    return Ok(Vec::new());
                }
                Database::Sqlite(_) => "(SELECT value FROM json_each(?1))",
                Database::Postgres(_) => "(SELECT jsonb_array_elements_text(?1::jsonb))",
            };
            let condition = condition.replace("wanted", members);
            let select = format!("SELECT {COLUMNS} FROM listed_1 WHERE {condition} ORDER BY rowid");
            let wanted = values![serde_json::to_string(wanted)?];
            db.read(|sql| sql.rows(&select, &wanted))?.into_iter().map(listed).collect()
        })
    }

    /// Makes `rows` the whole of the list at the path `list`. Its earlier rows are kept, as rows of no list.
    pub fn keep_list(&mut self, list: &str, rows: &[Listed]) -> Result<(), LedgerError> {
        let insert =
            format!("INSERT INTO listed_1 ({COLUMNS}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)");
        self.with(|Self { db, .. }| {
            if let Database::Sqlite(file) = db {
                file.execute_batch(SQLITE_SCHEMA)?;
            }
            db.write(Turn::Lists, |sql| {
                sql.run("UPDATE listed_1 SET list = '' WHERE list = ?1", &values![list])?;
                for Listed {
                    name,
                    request,
                    fingerprint,
                    keying,
                    task,
                    content,
                    row,
                    batch,
                    scope,
                    record,
                    ..
                } in rows
                {
                    let row = u64::try_from(*row)?;
                    sql.run(
                        "DELETE FROM listed_1 WHERE name = ?1 AND fingerprint = ?2",
                        &values![name, fingerprint],
                    )?;
                    sql.run(
                        "UPDATE listed_1 SET request = ?2, list = '' WHERE name = ?1",
                        &values![name, request],
                    )?;
                    sql.run(
                        &insert,
                        &values![
                            name,
                            request,
                            fingerprint,
                            keying,
                            task,
                            content,
                            list,
                            row,
                            batch,
                            scope,
                            record
                        ],
                    )?;
                }
                Ok(())
            })
        })
    }
}

fn listed(row: Vec<Cell>) -> Fallible<Listed> {
    let row = &mut row.into_iter();
    Ok(Listed {
        name: next(row)?,
        request: next(row)?,
        fingerprint: next(row)?,
        keying: next(row)?,
        task: next(row)?,
        content: next(row)?,
        list: next(row)?,
        row: next::<u64>(row)?.try_into()?,
        batch: next(row)?,
        scope: next(row)?,
        record: next(row)?,
    })
}
