//! All that a person is shown, uncut. The request's own format has room for only 24 short fields.
//!
//! A request's id starts with this file's digest, so an answer that names the request covers it too.

use super::{ApprovalStore, Field, Request};
use crate::disk::{self, about};
use crate::{Result, require};
use oaf_model::canon;
use oaf_store::files;
use serde::{Deserialize, Serialize};
use serde_json::json;

const SCHEMA: &str = "openadapt.item-approval-details/v1";
/// Ends the id of each request that has details, so that taking them away hides nothing from an approver.
const MARK: &str = "de7a1150";
const CHANGED: &str = "request_digest_mismatch";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// Which record is open, as label and text.
    pub record: Vec<(String, String)>,
    pub fields: Vec<Field>,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

impl Details {
    /// The file's text, and the request id that follows from it.
    pub(super) fn stored(&self) -> Result<(String, String)> {
        let nonce = hex::encode(files::random::<16>()?);
        let text = canon::utf8(&json!({"schema_version": SCHEMA, "nonce": nonce, "details": self}));
        require(text.len() <= disk::MAX_BYTES, "request_invalid", "a request holds at most 4 MiB of values")?;
        let id = id_of(text.as_bytes());
        Ok((text, id))
    }
}

impl ApprovalStore {
    /// A request of the reference's, or of an earlier release, has only what it holds itself.
    pub fn details(&self, request: &Request) -> Result<Details> {
        let path = self.file("details-", &request.request_id, ".json")?;
        if !request.request_id.ends_with(MARK) {
            return Ok(Details { fields: request.fields.clone(), ..Details::default() });
        }
        let bytes = files::read(&path, disk::MAX_BYTES).map_err(about(CHANGED, &path))?;
        require(id_of(&bytes) == request.request_id, CHANGED, "the request's values have been changed")?;
        let mut stored: serde_json::Value = serde_json::from_slice(&bytes).map_err(about(CHANGED, &path))?;
        let is_known = stored["schema_version"] == SCHEMA;
        require(is_known, "request_invalid", format!("this release reads only {SCHEMA}"))?;
        serde_json::from_value(stored["details"].take()).map_err(about(CHANGED, &path))
    }

    /// Refuses a picture that is not the request's own.
    pub fn screenshot(&self, request: &Request) -> Result<Vec<u8>> {
        let path = self.run_dir.join(&request.screenshot);
        let png =
            files::read(&path, super::MAX_SCREENSHOT_BYTES).map_err(about("frame_unreadable", &path))?;
        let message = "the screenshot has been replaced since the request was made";
        require(canon::sha256(&png) == request.screenshot_sha256, "frame_digest_mismatch", message)?;
        Ok(png)
    }
}

fn id_of(bytes: &[u8]) -> String {
    format!("{:.24}{MARK}", canon::sha256(bytes))
}
