//! Which ledger the tests use: SQLite, or the PostgreSQL server of `TEST_LEDGER_URL`, which `make test-fleet` sets.

use std::path::{Path, PathBuf};

/// The name of a ledger that stands for the file `path`.
pub fn ledger_at(path: &Path) -> PathBuf {
    let schema = format!("test_{:.32}", oaf_model::canon::sha256(path.as_os_str().as_encoded_bytes()));
    std::env::var("TEST_LEDGER_URL")
        .map_or_else(|_| path.to_owned(), |url| format!("{url}?schema={schema}").into())
}
