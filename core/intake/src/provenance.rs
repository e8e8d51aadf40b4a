//! Where each value came from, and whether a second reading of that source agrees: with the task before a save,
//! and with the stored record after it.

use crate::dates::{self, DateOrder};
use crate::document::Document;
use crate::extract::{Field, extract};
use crate::values::{ISO, Shape, Spec, flag};
use oaf_engine::text::tidy;
use oaf_engine::value::numbers::plain_number;
use oaf_engine::value::{Decimal, same_number};
use oaf_engine::worklist::Kind;
use oaf_model::Params;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const SCHEMA: &str = "openadapt.param-provenance/v1";
pub const LOCAL: &str = "intake:local";
const PERSON: &str = "person";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    #[serde(default = "schema")]
    schema_version: String,
    params: BTreeMap<String, Origin>,
}

fn schema() -> String {
    SCHEMA.to_owned()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Origin {
    value: String,
    source: Source,
    extractor: String,
    value_kind: Option<ValueKind>,
    raw_value: Option<String>,
    conversion: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    kind: SourceKind,
    sha256: Option<String>,
    line: Option<usize>,
    label: Option<String>,
    row: Option<usize>,
    column: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SourceKind {
    Document,
    WorklistCell,
    #[default]
    Instruction,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ValueKind {
    Text,
    Code,
    Date,
    Currency,
}

impl Provenance {
    /// A value that a person typed in place of the document's is their instruction.
    pub fn of<'a>(found: impl Iterator<Item = (&'a Spec, &'a Field)>, sha256: &str, extractor: &str) -> Self {
        let origin = |(spec, field): (&Spec, &Field)| {
            let (sha256, line, label) = (Some(sha256.to_owned()), field.source_line, field.label.clone());
            let cited = Source { kind: SourceKind::Document, sha256, line, label, ..Source::default() };
            let origin = Origin {
                value: field.value.clone()?,
                source: if line.is_some() { cited } else { Source::default() },
                extractor: if field.confirmed { PERSON } else { extractor }.to_owned(),
                value_kind: (spec.shape() == Shape::Date).then_some(ValueKind::Date),
                raw_value: field.raw.clone(),
                conversion: field.conversion.clone(),
            };
            Some((field.name.clone(), origin))
        };
        Self { schema_version: schema(), params: found.filter_map(origin).collect() }
    }

    pub fn from_value(value: Value) -> Result<Self, String> {
        let read: Self = oaf_model::parse::typed(value).map_err(|why| why.to_string())?;
        if read.schema_version != SCHEMA {
            return Err(format!("its schema_version must be {SCHEMA}"));
        }
        for (name, Origin { source, extractor, .. }) in &read.params {
            let digest = source.sha256.as_deref().and_then(|tagged| tagged.strip_prefix("sha256:"));
            let has_digest =
                digest.is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|it| it.is_ascii_hexdigit()));
            let lacks = match source.kind {
                _ if extractor.is_empty() => "an extractor",
                SourceKind::Document if !has_digest || source.line < Some(1) => {
                    "its document's sha256 and line"
                }
                SourceKind::WorklistCell
                    if !has_digest || source.row < Some(1) || source.column.is_none() =>
                {
                    "its list's sha256, row and column"
                }
                _ => continue,
            };
            return Err(format!("{name} needs {lacks}"));
        }
        Ok(read)
    }

    /// The parameters that have another value than is recorded here.
    pub fn differing(&self, params: &Params) -> Vec<&str> {
        let differs =
            |(name, origin): &(&String, &Origin)| params.get(*name).is_some_and(|it| *it != origin.value);
        self.params.iter().filter(differs).map(|(name, _)| name.as_str()).collect()
    }

    fn cited(&self) -> impl Iterator<Item = (&String, &Origin)> {
        self.params.iter().filter(|(_, origin)| origin.source.kind != SourceKind::Instruction)
    }
}

impl Origin {
    /// The orders of the source and of the value, as in "DD/MM/YYYY to MM/DD/YYYY (declared)".
    fn orders(&self) -> [Option<DateOrder>; 2] {
        let (from, to) = self.conversion.as_deref().and_then(|it| it.split_once(" to ")).unwrap_or_default();
        [from, to].map(|form| form.split(' ').next().and_then(DateOrder::named))
    }

    fn kind(&self) -> Kind {
        let is_an_amount = self.value_kind == Some(ValueKind::Currency) || self.value.contains('.');
        match dates::read(&self.value, self.orders()[1]) {
            Ok(_) => Kind::Date(Some(ISO)),
            _ if is_an_amount && Decimal::parse(&self.value).is_some() => Kind::Number('.'),
            _ => Kind::Text,
        }
    }

    /// `None` if the source can be read in two ways.
    fn agrees(&self, value: &str, source: &str) -> Option<bool> {
        let [of_source, of_value] = self.orders();
        let day = |text: &str, order| {
            dates::read(text.split('T').next().filter(|it| it.len() == 10).unwrap_or(text), order)
        };
        let (value, source) = (tidy(value), tidy(source));
        let is_a_number = self.value_kind == Some(ValueKind::Currency)
            || self.conversion.is_some()
            || (self.value_kind.is_none() && source.contains(['.', '$', '€', '£']));
        Some(match (day(&value, of_value), day(&source, of_source)) {
            (Ok(one), Ok(other)) => one.date == other.date,
            _ if value.to_lowercase() == source.to_lowercase() => true,
            (Ok(_), Err(dates::Unread::BothWays)) | (Err(dates::Unread::BothWays), Ok(_)) => return None,
            _ if ["true", "false"].contains(&self.value.as_str()) => {
                flag(&value).is_some() && flag(&value) == flag(&source)
            }
            _ => {
                let number = |text: &str| {
                    plain_number(text.trim_matches(['U', 'S', 'D']), '.').or(plain_number(text, ','))
                };
                is_a_number
                    && number(&value)
                        .zip(number(&source))
                        .is_some_and(|(one, other)| same_number(&one, &other))
            }
        })
    }
}

/// Provenance with a second reading of each value that it cites.
#[derive(Clone, Debug, PartialEq)]
pub struct Reread {
    pub provenance: Provenance,
    extractor: String,
    /// Absent where the document was not given, and `None` where the value was not found in it.
    readings: BTreeMap<String, Option<String>>,
}

/// For each cited value: `agree`, `disagree`, or why it could not be compared.
pub type Results<'a> = BTreeMap<&'a str, &'static str>;

fn method(extractor: &str) -> &str {
    match extractor {
        LOCAL | "intake:agent" => extractor,
        _ => extractor.split(':').next().unwrap_or_default(),
    }
}

impl Reread {
    /// Looks for each cited label in the whole document, so that a citation of the wrong line is caught too.
    pub fn by_labels(provenance: Provenance, documents: &BTreeMap<String, &Document>) -> Self {
        let mut readings = BTreeMap::new();
        for (sha256, document) in documents {
            let cited =
                || provenance.cited().filter(|(_, origin)| origin.source.sha256.as_ref() == Some(sha256));
            let spec = |(name, origin): (&String, &Origin)| Spec {
                example: origin.raw_value.clone().unwrap_or_else(|| origin.value.clone()),
                aliases: Vec::from_iter(origin.source.label.clone()),
                date_order: origin.orders()[0],
                kind: origin.kind(),
                ..Spec::new(name)
            };
            for (field, (_, origin)) in
                extract(document, &Vec::from_iter(cited().map(spec))).into_iter().zip(cited())
            {
                // A doubt that a person has settled is none, but then a reading that differs proves nothing.
                let is_settled = |text: &String| {
                    origin.extractor == PERSON && origin.agrees(&origin.value, text) == Some(true)
                };
                let reading =
                    field.raw.or(field.value).filter(|text| field.error.is_none() || is_settled(text));
                readings.insert(field.name, reading);
            }
        }
        Self { provenance, extractor: LOCAL.to_owned(), readings }
    }

    pub fn by_another(
        provenance: Provenance,
        extractor: &str,
        readings: BTreeMap<String, Option<String>>,
    ) -> Self {
        Self { provenance, extractor: extractor.to_owned(), readings }
    }

    pub fn is_empty(&self) -> bool {
        self.provenance.params.is_empty()
    }

    pub fn has_a_reading(&self) -> bool {
        !self.readings.is_empty()
    }

    fn compare(&self, name: &str, origin: &Origin, value: &str) -> &'static str {
        match self.readings.get(name).map(|reading| origin.agrees(value, reading.as_ref()?)) {
            None => "no_document",
            Some(None) => "missing",
            Some(Some(true)) => "agree",
            Some(Some(false)) => "disagree",
        }
    }

    /// Before a save. A method that repeats itself confirms nothing.
    pub fn cross_check(&self) -> Results<'_> {
        let check = |name: &str, origin: &Origin| match method(&origin.extractor) == method(&self.extractor) {
            true => "not_independent",
            false => self.compare(name, origin, &origin.value),
        };
        self.provenance.cited().map(|(name, origin)| (name.as_str(), check(name, origin))).collect()
    }

    /// After a save: the `source` part of a receipt's evidence, in counts and names. `stored` has what the store
    /// shows for each parameter, and is `None` if no save was read back.
    pub fn round_trip(&self, params: &Params, stored: Option<&Params>) -> Value {
        let (provenance, differing) = (&self.provenance, self.provenance.differing(params));
        if provenance.cited().next().is_none() {
            return json!({"status": "instruction"});
        }
        if !differing.is_empty() {
            return json!({"status": "refuted", "params_differ_from_provenance": differing});
        }
        let (mut counts, mut mismatched) = (BTreeMap::<_, usize>::new(), Vec::new());
        for ((name, origin), stored) in provenance.cited().zip(stored.into_iter().cycle()) {
            let result = stored.get(name).map_or("not_read_back", |value| self.compare(name, origin, value));
            *counts.entry(result).or_default() += 1;
            mismatched.extend((result == "disagree").then_some(name));
        }
        let status = match Vec::from_iter(counts.keys().copied())[..] {
            _ if !mismatched.is_empty() => "refuted",
            ["agree"] => "held",
            _ => "not_checked",
        };
        json!({
            "status": status,
            "second_extractor": self.extractor,
            "fields": counts,
            "mismatched_fields": mismatched,
            "first_extractors": BTreeSet::from_iter(provenance.params.values().map(|origin| &origin.extractor)),
            "documents": BTreeSet::from_iter(provenance.cited().map(|(_, origin)| &origin.source.sha256)).len(),
        })
    }
}
