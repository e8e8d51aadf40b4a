//! The clinic's two writes, and what each fault behind the app does to them.

use crate::{Fault, db};
use rusqlite::{Connection, Result, TransactionBehavior, params};

pub const KINDS: [(&str, &str); 3] =
    [("visit", "Office visit"), ("lab", "Lab work"), ("pharmacy", "Pharmacy")];

pub enum Save {
    Claim { amount: f64, note: String, kind: String, urgent: bool },
    Details { name: String, born: String, phone: String, remark: String },
}

impl Save {
    pub fn commit(&self, db: &mut Connection, patient_id: i64, fault: Fault) -> Result<()> {
        if matches!(fault, Fault::DropWrite | Fault::ServerError) {
            return Ok(());
        }
        let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let patient_id = match fault {
            Fault::Misfile => db::mistaken_for(&db, patient_id)?.id,
            _ => patient_id,
        };
        let action = self.write(&db, patient_id, fault == Fault::DropNote)?;
        db.execute(
            "INSERT INTO audit_log (action, patient_id) VALUES (?1, ?2)",
            params![action, patient_id],
        )?;
        match fault {
            Fault::DuplicateWrite => {
                self.write(&db, patient_id, false)?;
            }
            Fault::LoseRow => {
                db.execute("DELETE FROM claims WHERE id = (SELECT min(id) FROM claims)", [])?;
            }
            Fault::WriteOtherTable => {
                db.execute("INSERT INTO payments (patient_id, amount) VALUES (?1, 250)", [patient_id])?;
            }
            _ => {}
        }
        db.commit()
    }

    /// Returns the audit log's name for what was done.
    fn write(&self, db: &Connection, patient_id: i64, drop_note: bool) -> Result<&'static str> {
        match self {
            Self::Claim { amount, note, kind, urgent } => {
                db.execute(
                    "INSERT INTO claims (patient_id, amount, note, kind, urgent) VALUES (?1, ?2, ?3, ?4, ?5)",
                    params![patient_id, amount, if drop_note { "" } else { note }, kind, urgent],
                )?;
                Ok("claim added")
            }
            Self::Details { name, born, phone, remark } => {
                db.execute(
                    "UPDATE patients SET name = ?2, born = ?3, phone = ?4, remark = ?5 WHERE id = ?1",
                    params![patient_id, name, born, phone, if drop_note { "" } else { remark }],
                )?;
                Ok("details changed")
            }
        }
    }
}
