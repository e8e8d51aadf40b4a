//! The documents behind a write, for a guard or a verifier to compare it with.

use super::Document;
use crate::error::{Result, invalid};
use oaf_intake::provenance::{Provenance, Reread};
use oaf_model::Params;
use oaf_model::check::{Effect, ValueExpr};
use oaf_model::report::Judgement;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

/// Provenance, with a second reading of each value from the document that it cites.
#[derive(Clone, Debug, PartialEq)]
pub struct Sources(pub(crate) Reread);

fn provenance(value: Value) -> Result<Provenance> {
    Provenance::from_value(value).map_err(|why| invalid(format!("the provenance is not valid: {why}")))
}

impl Sources {
    /// From an `openadapt.param-provenance/v1` document and the files that it cites.
    pub fn read(provenance: Value, files: &[impl AsRef<Path>]) -> Result<Self> {
        let documents = files.iter().map(Document::read).collect::<Result<Vec<_>>>()?;
        Self::new(provenance, documents.iter().map(|document| (document.sha256(), document)))
    }

    /// Each document comes with the `sha256:` by which it is cited.
    pub fn new<'a>(
        cited: Value,
        documents: impl IntoIterator<Item = (&'a str, &'a Document)>,
    ) -> Result<Self> {
        let documents = documents.into_iter().map(|(sha256, document)| (sha256.to_owned(), &document.0));
        Ok(Self(Reread::by_labels(provenance(cited)?, &documents.collect())))
    }

    /// With your own second reading of each parameter: `None` where `extractor` did not find it.
    pub fn read_by(
        cited: Value,
        extractor: &str,
        readings: BTreeMap<String, Option<String>>,
    ) -> Result<Self> {
        Ok(Self(Reread::by_another(provenance(cited)?, extractor, readings)))
    }

    /// For each value that cites a document: `agree`, `disagree`, `missing`, `no_document` or `not_independent`.
    pub fn cross_check(&self) -> BTreeMap<&str, &'static str> {
        self.0.cross_check()
    }

    /// The parameters that the second reading does not confirm.
    pub(crate) fn unconfirmed(&self) -> Vec<&str> {
        self.0
            .cross_check()
            .into_iter()
            .filter(|(_, result)| *result != "agree")
            .map(|(name, _)| name)
            .collect()
    }

    /// `agree`, `hold` or `instruction`. Provenance that says nothing confirms nothing.
    pub fn status(&self) -> &'static str {
        match () {
            () if self.0.is_empty() || !self.unconfirmed().is_empty() => "hold",
            () if self.0.cross_check().is_empty() => "instruction",
            () => "agree",
        }
    }

    /// The `source` part of a receipt's evidence.
    pub(crate) fn evidence(&self, params: &Params, effects: &[Effect], judgement: &Judgement) -> Value {
        let mut stored = Params::new();
        for (effect, finding) in
            effects.iter().zip(&judgement.effects).filter(|(effect, _)| effect.expected_count > 0)
        {
            let written = effect.field.as_ref().zip(effect.value.as_ref());
            for (field, expr) in effect.selector.iter().chain(written) {
                let Some((name, given)) = expr.param.as_ref().and_then(|name| params.get_key_value(name))
                else {
                    continue;
                };
                let shown = finding
                    .fields
                    .iter()
                    .find(|check| check.field == *field)
                    .and_then(|check| check.observed.as_ref());
                // Where the store keeps another form of a value, the judge has found the two to be one.
                let is_plain = *expr == ValueExpr { param: Some(name.clone()), ..ValueExpr::default() };
                let is_respelt = shown.is_some_and(|shown| oaf_engine::value::same_number(shown, given));
                let value = shown.filter(|_| is_plain && !is_respelt).unwrap_or(given);
                stored.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
        self.0.round_trip(params, judgement.write_is_right.then_some(&stored))
    }
}
