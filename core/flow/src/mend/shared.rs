//! A held page as an agent may see it: redacted, and if need be approved by a person first.

use super::HeldPage;
use crate::clock;
use crate::error::{Result, invalid};
use crate::redact::Painter;
use oaf_engine::first_run::Listing;
use oaf_model::canon;
use oaf_redact::Redactor;
use oaf_store::files::{self, cannot};
use serde_json::json;
use std::path::{Path, PathBuf};

const PICTURE: &str = "screen.png";
const TEXT: &str = "screen.txt";
const APPROVAL: &str = "approval.json";
const MOST_BYTES: usize = 128 << 20;

/// A page with no record on it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RedactedScreen {
    /// It has no words if the OCR models are missing.
    pub png: Vec<u8>,
    pub text: String,
}

impl HeldPage {
    /// As [`Self::picture`] and [`Self::text`], redacted. From now on a [`super::Click::Ref`] is one of this text.
    pub fn redacted(&mut self) -> Result<RedactedScreen> {
        let (listing, redactor) = self.redacted_listing()?;
        let png = Painter::default().redact(&redactor, &self.picture()?, &[])?.png;
        Ok(RedactedScreen { png, text: listing.text })
    }

    pub(super) fn redacted_listing(&mut self) -> Result<(Listing, Redactor)> {
        let (screen, values) = self.stuck.screen_and_values().map_err(invalid)?;
        let (mut redactor, mut shown) = (Redactor::new().knowing(values), json!(screen));
        redactor.learn(&shown);
        redactor.document(&mut shown);
        // Refs must differ from page to page, and this is never listed.
        shown["document"] = screen.document.clone().into();
        let shown = serde_json::from_value(shown).map_err(invalid)?;
        Ok((self.redacted_refs.get_or_insert_default().list(&shown), redactor))
    }
}

/// The folder in which a screen waits for a person.
#[derive(Clone, Debug)]
pub struct Preview(PathBuf);

impl Preview {
    /// `repair_dir` is the server's, and `token_id` is from its `needs_repair`.
    pub fn new(repair_dir: &Path, token_id: &str) -> Result<Self> {
        match !token_id.is_empty() && token_id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            true => Ok(Self(repair_dir.join("screens").join(token_id))),
            false => Err(invalid("a token_id has only digits and the letters a to f")),
        }
    }

    pub fn picture_path(&self) -> PathBuf {
        self.0.join(PICTURE)
    }

    pub fn show(&self, screen: &RedactedScreen) -> Result<()> {
        files::create_dir(&self.0)
            .and_then(|()| files::replace(&self.picture_path(), &screen.png))
            .and_then(|()| files::replace(&self.0.join(TEXT), screen.text.as_bytes()))
            .map_err(cannot("write", &self.0))
            .map_err(invalid)
    }

    pub fn screen(&self) -> Result<RedactedScreen> {
        let none = |_| invalid(format!("no screen waits in {}; its page may have closed", self.0.display()));
        let read = |name: &str| files::read(&self.0.join(name), MOST_BYTES).map_err(none);
        Ok(RedactedScreen { png: read(PICTURE)?, text: String::from_utf8_lossy(&read(TEXT)?).into_owned() })
    }

    /// Lets the agent have exactly this screen, and no later one.
    pub fn approve(&self, screen: &RedactedScreen, by: &str) -> Result<()> {
        if by.trim().is_empty() {
            return Err(invalid("an approval needs a person's name"));
        }
        let approval =
            json!({"screen_approval_format": 1, "by": by, "at": clock::now(), "sha256": digests(screen)});
        files::replace(&self.0.join(APPROVAL), approval.to_string().as_bytes())
            .map_err(cannot("write", &self.0))
            .map_err(invalid)
    }

    pub fn is_approved(&self, screen: &RedactedScreen) -> bool {
        crate::read_document(self.0.join(APPROVAL))
            .is_ok_and(|approval| approval["sha256"] == digests(screen))
    }

    pub fn remove(&self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

fn digests(screen: &RedactedScreen) -> serde_json::Value {
    json!([canon::sha256(&screen.png), canon::sha256(&screen.text)])
}
