//! What the rows of worklists were, as hashes. Releases without worklists pass over the table.

use super::{Fallible, SqliteLedger, unavailable};
use oaf_engine::ports::LedgerError;
use oaf_engine::worklist::Listed;
use rusqlite::{TransactionBehavior, params};

const SCHEMA: &str = "
CREATE TABLE IF NOT EXISTS listed_1 (
    name TEXT NOT NULL, request TEXT NOT NULL, fingerprint TEXT NOT NULL, keying TEXT NOT NULL,
    task TEXT NOT NULL, content TEXT NOT NULL, list TEXT NOT NULL, row INTEGER NOT NULL,
    batch TEXT NOT NULL, scope TEXT NOT NULL, record TEXT NOT NULL,
    PRIMARY KEY (name, fingerprint)
) STRICT;
CREATE INDEX IF NOT EXISTS listed_1_by_content ON listed_1 (content);
CREATE INDEX IF NOT EXISTS listed_1_by_list ON listed_1 (list);";

impl SqliteLedger {
    /// The rows that have one of these names or contents.
    pub fn listed_like(&self, wanted: &[&str]) -> Result<Vec<Listed>, LedgerError> {
        self.listed(
            "name IN (SELECT value FROM json_each(?1)) OR content IN (SELECT value FROM json_each(?1))",
            wanted,
        )
    }

    pub fn listed_in(&self, lists: &[&str]) -> Result<Vec<Listed>, LedgerError> {
        self.listed("list IN (SELECT value FROM json_each(?1))", lists)
    }

    fn listed(&self, condition: &str, values: &[&str]) -> Result<Vec<Listed>, LedgerError> {
        self.query(|db| {
            if !db.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'listed_1'")?.exists([])? {
                return Ok(Vec::new());
            }
            let listed = |row: &rusqlite::Row| -> Fallible<Listed> {
                Ok(Listed {
                    name: row.get(0)?,
                    request: row.get(1)?,
                    fingerprint: row.get(2)?,
                    keying: row.get(3)?,
                    task: row.get(4)?,
                    content: row.get(5)?,
                    list: row.get(6)?,
                    row: row.get::<_, i64>(7)?.try_into()?,
                    batch: row.get(8)?,
                    scope: row.get(9)?,
                    record: row.get(10)?,
                })
            };
            let mut found =
                db.prepare(&format!("SELECT * FROM listed_1 WHERE {condition} ORDER BY rowid"))?;
            found.query_and_then([serde_json::to_string(values)?], listed)?.collect()
        })
    }

    /// Makes `rows` the whole of the list at the path `list`. Its earlier rows are kept, as rows of no list.
    pub fn keep_list(&mut self, list: &str, rows: &[Listed]) -> Result<(), LedgerError> {
        let mut keep = || -> Fallible<()> {
            let db = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            db.execute_batch(SCHEMA)?;
            db.execute("UPDATE listed_1 SET list = '' WHERE list = ?1", [list])?;
            for Listed {
                name, request, fingerprint, keying, task, content, row, batch, scope, record, ..
            } in rows
            {
                db.prepare_cached("UPDATE listed_1 SET request = ?2, list = '' WHERE name = ?1")?
                    .execute([name, request])?;
                db.prepare_cached(
                    "INSERT OR REPLACE INTO listed_1 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
                )?
                .execute(params![
                    name,
                    request,
                    fingerprint,
                    keying,
                    task,
                    content,
                    list,
                    i64::try_from(*row)?,
                    batch,
                    scope,
                    record
                ])?;
            }
            Ok(db.commit()?)
        };
        keep().map_err(unavailable(&self.path))
    }
}
