//! What was found in one document, and a person's word on what is held.

use super::{Document, Field, Intake};
use crate::error::{Result, invalid};
use oaf_intake::Spec;
use oaf_intake::provenance::Provenance;
use oaf_model::Params;
use oaf_store::files;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// It holds a record's values, so keep it out of logs.
#[derive(Clone, Debug)]
pub struct Extraction {
    intake: Intake,
    /// One for each of the intake's specs.
    fields: Vec<Field>,
    mode: &'static str,
    sha256: String,
    unread: Vec<String>,
}

impl Extraction {
    pub(super) fn new(intake: &Intake, document: &Document, mode: &'static str, fields: Vec<Field>) -> Self {
        let (sha256, unread) = (document.sha256().to_owned(), document.0.unread().to_vec());
        Self { intake: intake.clone(), fields, mode, sha256, unread }
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The parameters that a person must confirm or type.
    pub fn held(&self) -> Vec<&str> {
        let is_held = |(spec, field): &(&Spec, &Field)| match field.value {
            _ if field.confirmed => false,
            None => spec.required || !self.unread.is_empty(),
            Some(_) => field.error.is_some() || field.confidence < self.intake.threshold,
        };
        self.each().filter(is_held).map(|(_, field)| field.name.as_str()).collect()
    }

    /// A person's yes to the proposed value, or the `value` that they give instead. It must be of the right type.
    pub fn confirm(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let found = self.intake.specs.iter().zip(&mut self.fields).find(|(spec, _)| spec.name == name);
        let (spec, field) =
            found.ok_or_else(|| invalid(format!("{name:?} is not among the parameters to fill")))?;
        let proposed = field.raw.as_deref().or(field.value.as_deref());
        let converted = match (value.map(str::trim), proposed) {
            (Some(typed), _) => Some((typed, spec.convert_typed(typed))),
            (None, Some(proposed)) => Some((proposed, spec.convert(proposed))),
            (None, None) if spec.required => return Err(invalid(format!("{name} has no value to confirm"))),
            (None, None) => None,
        };
        if let Some((text, converted)) = converted {
            let converted = converted.map_err(|why| invalid(format!("{name}: {text:?} {why}")))?;
            if field.value.as_ref() != Some(&converted.value) {
                // The document does not say this, or not clearly enough to be compared with.
                (field.source_line, field.label, field.raw, field.conversion) = (None, None, None, None);
            }
            field.value = Some(converted.value);
        }
        (field.error, field.confirmed, field.confidence) = (None, true, 1.0);
        Ok(())
    }

    /// An error while any value is held.
    pub fn params(&self) -> Result<Params> {
        let held = self.held();
        if !held.is_empty() {
            return Err(invalid(format!("a person must first confirm {}", held.join(", "))));
        }
        Ok(self.fields.iter().filter_map(|field| Some((field.name.clone(), field.value.clone()?))).collect())
    }

    /// An `openadapt.param-provenance/v1` document.
    pub fn provenance(&self) -> Value {
        json!(Provenance::of(self.each(), &self.sha256, &format!("intake:{}", self.mode)))
    }

    /// Writes the parameters to `path` and their provenance beside it, for the owner alone. Returns the second path.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let (path, params) = (path.as_ref(), json!(self.params()?));
        let beside = path.with_extension("provenance.json");
        if path.is_dir() {
            return Err(invalid(format!("{} is a folder; name a file", path.display())));
        }
        files::create_dir(files::parent(path)).map_err(|why| invalid(files::cannot("write", path)(why)))?;
        // The parameters come last, since they are what others wait for.
        for (path, content) in [(beside.as_path(), self.provenance()), (path, params)] {
            let bytes = files::pretty(&content).map_err(invalid)?;
            files::replace(path, &bytes).map_err(|why| invalid(files::cannot("write", path)(why)))?;
        }
        Ok(beside)
    }

    /// What `intake` prints when a value is held.
    pub fn to_value(&self) -> Value {
        json!({
            "mode": self.mode,
            "threshold": self.intake.threshold,
            "needs_confirmation": self.held(),
            "fields": self.fields,
            "notes": Vec::from_iter(self.unread.iter().map(|what| format!("not read: {what}"))),
        })
    }

    fn each(&self) -> impl Iterator<Item = (&Spec, &Field)> {
        self.intake.specs.iter().zip(&self.fields)
    }
}
