//! The clinic's SQLite file: its tables, its seed rows and the reads.

use rusqlite::{Connection, OptionalExtension, Result, Row};
use std::path::Path;
use std::time::Duration;

pub struct Patient {
    pub id: i64,
    pub number: String,
    pub name: String,
    pub born: String,
    pub phone: String,
    pub remark: String,
}

pub struct Claim {
    pub id: i64,
    pub patient_id: i64,
    pub amount: f64,
    pub note: String,
    pub kind: String,
    pub urgent: bool,
    pub created_at: String,
}

pub fn open(path: &Path) -> Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(Duration::from_secs(5))?;
    Ok(db)
}

pub fn create_if_absent(path: &Path) -> Result<()> {
    let mut db = open(path)?;
    if db.table_exists(None, "patients")? {
        return Ok(());
    }
    let transaction = db.transaction()?;
    transaction.execute_batch(include_str!("schema.sql"))?;
    transaction.execute_batch(include_str!("seed.sql"))?;
    transaction.commit()
}

pub fn reseed(db: &mut Connection) -> Result<()> {
    let transaction = db.transaction()?;
    transaction.execute_batch(include_str!("seed.sql"))?;
    transaction.commit()
}

/// The patients whose number or name holds `text`, in any letter case.
pub fn search(db: &Connection, text: &str) -> Result<Vec<Patient>> {
    db.prepare(
        "SELECT * FROM patients WHERE instr(lower(number), lower(?1)) OR instr(lower(name), lower(?1)) ORDER BY id",
    )?
    .query_map([text], patient_from)?
    .collect()
}

pub fn patient(db: &Connection, id: i64) -> Result<Option<Patient>> {
    db.query_row("SELECT * FROM patients WHERE id = ?1", [id], patient_from).optional()
}

/// Whom a fault confuses with patient `id`: a namesake if there is one, or else the nearest id.
pub fn mistaken_for(db: &Connection, id: i64) -> Result<Patient> {
    db.query_row(
        "SELECT * FROM patients WHERE id != ?1
         ORDER BY name = (SELECT name FROM patients WHERE id = ?1) DESC, abs(id - ?1), id",
        [id],
        patient_from,
    )
}

/// One patient's claims, or everyone's.
pub fn claims(db: &Connection, patient_id: Option<i64>) -> Result<Vec<Claim>> {
    db.prepare("SELECT * FROM claims WHERE ?1 IS NULL OR patient_id = ?1 ORDER BY id")?
        .query_map([patient_id], |row| {
            Ok(Claim {
                id: row.get("id")?,
                patient_id: row.get("patient_id")?,
                amount: row.get("amount")?,
                note: row.get("note")?,
                kind: row.get("kind")?,
                urgent: row.get("urgent")?,
                created_at: row.get("created_at")?,
            })
        })?
        .collect()
}

fn patient_from(row: &Row) -> Result<Patient> {
    Ok(Patient {
        id: row.get("id")?,
        number: row.get("number")?,
        name: row.get("name")?,
        born: row.get("born")?,
        phone: row.get("phone")?,
        remark: row.get("remark")?,
    })
}
