//! What a verifier hands back, and the receipt's life on disk.

use super::write_private;
use crate::error::{Result, invalid, unavailable};
use crate::files;
use oaf_engine::text::quoted;
use oaf_model::report::{self, Judgement, Outcome};
use oaf_model::source::SourceConfig;
use oaf_trust::seal::{self, SubjectKind};
use oaf_trust::{Registry, SealKey, receipt};
use serde_json::{Value, json};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The store before a write. It holds record values, so keep it on this machine.
pub struct Baseline {
    pub(super) json: String,
    pub(super) execution_id: String,
    pub(super) problem: Option<String>,
}

impl Baseline {
    /// The text of the file.
    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn execution_id(&self) -> &str {
        &self.execution_id
    }

    /// The problem is a file or table that is missing or damaged, which waiting will not cure.
    pub fn store_is_missing(&self) -> bool {
        self.problem().is_some_and(super::source::is_about_the_store)
    }

    /// Why the store could not be read. A write after such a baseline cannot be verified.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }
}

/// What became of a write.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub(super) document: Value,
    pub(super) reason: String,
    pub(crate) judgement: Judgement,
}

impl Verdict {
    /// `Verified`, `RejectedPolicy` (the executor approved its own write) or `ReconciliationRequired`.
    pub fn outcome(&self) -> Outcome {
        match self.document["receipt"]["outcome"].as_str() {
            Some("verified") => Outcome::Verified,
            Some("rejected_policy") => Outcome::RejectedPolicy,
            _ => Outcome::ReconciliationRequired,
        }
    }

    pub fn is_verified(&self) -> bool {
        self.outcome() == Outcome::Verified
    }

    /// Whether the intended write is there and right, whatever else changed. `None` when the reads cannot tell.
    pub fn write_is_right(&self) -> Option<bool> {
        let refuted = self.judgement.effects.iter().any(|effect| effect.verdict == report::Verdict::Refuted);
        (self.judgement.write_is_right || refuted).then_some(!refuted)
    }

    /// Why it has this outcome, for a person at this machine: it may quote record values.
    pub fn summary(&self) -> String {
        let further = self.judgement.unexpected.iter().filter(|change| !self.reason.contains(*change));
        further.fold(self.reason.clone(), |text, change| format!("{text}; also, {change}"))
    }

    /// `schema_version`, `receipt` and `evidence`. It holds no record value.
    pub fn receipt(&self) -> &Value {
        &self.document
    }

    /// See [`write_receipt`].
    pub fn write(&self, dir: impl AsRef<Path>) -> Result<PathBuf> {
        write_receipt(&self.document, dir)
    }
}

/// Writes `effect-receipt.json` in `dir`, and seals it with this computer's key unless
/// `OPENADAPT_LOCAL_SEAL` is `off`. If only the seal fails, the receipt is there all the same.
pub fn write_receipt(document: &Value, dir: impl AsRef<Path>) -> Result<PathBuf> {
    let path = dir.as_ref().join("effect-receipt.json");
    write_private(&path, &oaf_store::files::pretty(document).map_err(invalid)?)?;
    if seal::enabled(&files::env) {
        let sealed = SealKey::find(None, None, &files::env)
            .and_then(|key| seal::seal_file(&path, SubjectKind::Record, None, None, &key));
        sealed.map_err(|why| unavailable(format!("{} is written but not sealed: {why}", path.display())))?;
    }
    Ok(path)
}

/// Checks a receipt file against the keys pinned in the file `keys`. Returns what `verify-run --check` prints.
pub fn check_receipt_file(
    path: impl AsRef<Path>,
    keys: impl AsRef<Path>,
    accept: &[String],
) -> Result<Value> {
    let registry = Registry::load(keys.as_ref()).map_err(invalid)?;
    Ok(json!(receipt::check_file(path.as_ref(), &registry, accept).map_err(invalid)?))
}

/// The same for a receipt that carries its own signature. A local seal is about a file, so it cannot count here.
pub fn check_receipt(document: &Value, keys: Value, accept: &[String]) -> Value {
    let registry = Registry::from_value(keys);
    let mut check = receipt::check(document, registry.as_ref().unwrap_or(&Registry::default()), accept);
    if registry.is_err() && check.reason == "unknown_key" {
        check.reason = "bad_registry";
    }
    json!(check)
}

/// The reason for which [`check_receipt`] would refuse this evidence, if there is one.
pub fn evidence_problem(evidence: &Value, receipt: &Value) -> Option<&'static str> {
    receipt::evidence_agrees(evidence, receipt).err()
}

/// `reason` without the values of the fields that the config keeps out of evidence.
pub(super) fn redacted(reason: String, judgement: &Judgement, config: &SourceConfig) -> String {
    let is_private = |field: &String| {
        config.evidence_redact_fields.contains(field)
            || config.evidence_keep_fields.as_ref().is_some_and(|kept| !kept.contains(field))
    };
    let fields =
        judgement.effects.iter().flat_map(|effect| &effect.fields).filter(|check| is_private(&check.field));
    let values = fields.flat_map(|check| check.observed.iter().chain([&check.expected]));
    values.fold(reason, |reason, value| reason.replace(&quoted(value), "(withheld)"))
}

/// A slip of the hand must not put a baseline in place of the config or the database.
pub(super) fn only_replaces_a_baseline(path: &Path) -> Result<()> {
    let Ok(found) = path.metadata() else { return Ok(()) };
    let mut start = Vec::new();
    if found.is_file() {
        let _ = std::fs::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    }
    if oaf_store::vault::is_encrypted(&start) {
        let opened = oaf_store::files::read(path, super::MOST_BASELINE_BYTES);
        start = opened.map_err(oaf_store::files::cannot("replace", path)).map_err(invalid)?;
        start.truncate(256);
    }
    if (found.is_file() && found.len() == 0)
        || String::from_utf8_lossy(&start).contains("\"baseline_read_at\"")
    {
        return Ok(());
    }
    Err(invalid(format!("{} is there already and is not a baseline; choose another name", path.display())))
}
