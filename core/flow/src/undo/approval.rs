//! `approval.json`: a person's yes to one offer.

use super::{Offer, Undos};
use crate::error::{Result, invalid};
use crate::trust::{PersonKey, Roster};
use crate::{ApprovalOptions, clock, files};
use oaf_engine::ports::Ledger;
use oaf_model::{canon, parse};
use oaf_trust::finding::{attest, is_attested};
use serde_json::{Value, json};

pub(super) const FORMAT: u32 = 1;
const FILE: &str = "approval.json";
const PURPOSE: &str = "openadapt.undo-approval/v1";
const LIFE: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

impl Undos {
    /// Keeps the yes of a person whom the caller has shown this offer, at this computer.
    pub fn approve_in_person(&self, offer: &Offer, approver: &str, note: &str) -> Result<()> {
        let mut approval = unsigned(offer, approver, note);
        approval["ledger_mark"] = self.mark(&approval).into();
        self.keep(offer, FILE, &approval)
    }

    /// Signs a yes, and returns the key's name on the roster. The run's own roster comes before `roster`.
    pub fn approve(
        &self,
        offer: &Offer,
        key: &PersonKey,
        roster: &ApprovalOptions,
        note: &str,
    ) -> Result<String> {
        let roster = self.roster(roster)?;
        let sign =
            |name: &str| attest(PURPOSE, unsigned(offer, name, note), &roster.0, &key.0).map_err(invalid);
        let name = sign("")?["signer"].as_str().unwrap_or_default().to_owned();
        self.keep(offer, FILE, &sign(&name)?).map(|()| name)
    }

    /// Who approved this very offer, if that still counts.
    pub(super) fn approver(&self, offer: &Offer, roster: &ApprovalOptions) -> Result<String> {
        let lack = |why: &str| invalid(format!("the undo {} {why}; use `undo approve`", offer.undo_id));
        let path = self.folder(offer).join(FILE);
        if !path.exists() {
            return Err(lack("has not been approved"));
        }
        let mut approval = files::read(&path, parse::document)?;
        let is_genuine = match approval.as_object_mut().and_then(|members| members.remove("ledger_mark")) {
            Some(mark) => mark == self.mark(&approval),
            None => {
                approval["signature"].is_string()
                    && is_attested(PURPOSE, &approval, &self.roster(roster)?.0).map_err(invalid)?
            }
        };
        let given = approval["approved_at"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
        if !is_genuine {
            Err(lack("has an approval that was edited, or whose signer is not on the roster"))
        } else if approval["offer_digest"] != offer.offer_digest {
            Err(lack("was approved, but the report or the bundle has changed since"))
        } else if given.is_none_or(|given| jiff::Timestamp::now().duration_since(given) > LIFE) {
            Err(lack("was approved more than 24 hours ago"))
        } else {
            Ok(approval["approver"].as_str().unwrap_or_default().to_owned())
        }
    }

    pub(super) fn keep(&self, offer: &Offer, name: &str, document: &impl serde::Serialize) -> Result<()> {
        let (folder, bytes) = (self.folder(offer), oaf_store::files::pretty(document).map_err(invalid)?);
        let path = folder.join(name);
        let written =
            oaf_store::files::create_dir(&folder).and_then(|()| oaf_store::files::replace(&path, &bytes));
        written.map_err(oaf_store::files::cannot("write", &path)).map_err(invalid)
    }

    /// A keyed hash, so that an unsigned approval cannot just be typed into the folder.
    fn mark(&self, approval: &Value) -> String {
        self.ledger.fingerprint(canon::utf8(approval).as_bytes())
    }

    fn roster(&self, given: &ApprovalOptions) -> Result<Roster> {
        let (own, mut options) = (self.manifest.options(&self.run_dir).approvals, ApprovalOptions::default());
        options.approver_root = own.approver_root.or(given.approver_root.clone());
        options.key_dir = given.key_dir.clone().or(own.key_dir);
        options.roster(&self.manifest.approvers)
    }
}

fn unsigned(offer: &Offer, approver: &str, note: &str) -> Value {
    json!({
        "undo_format": FORMAT,
        "undo_id": offer.undo_id,
        "offer_digest": offer.offer_digest,
        "approver": approver,
        "approved_at": clock::now(),
        "note": note,
    })
}
