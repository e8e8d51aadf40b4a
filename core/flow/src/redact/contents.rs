//! Which files can be redacted, and how those of text are.

use super::tree::{self, Tree};
use oaf_model::parse;
use oaf_redact::Redactor;
use oaf_store::sanitized;
use serde_json::{Value, json};

/// They let someone act on a run, vouch for its original, or are code with the program's values in it.
const NEVER_COPIED: [&str; 7] = [
    "attended_capability.json",
    "pending_escalation.json",
    "repair-hold.json",
    "run_manifest.json",
    "seal.json",
    "seal.tsa.json",
    "workflow.py",
];
const MARKED: [&str; 3] = ["meta.json", "report.json", "workflow.json"];
const MOST_PASSES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    JsonLines,
    Yaml,
    Table,
    Prose,
    Picture,
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        let name = tree::split(path).1;
        let is_an_original = format!("/{path}").contains(&format!("/{}/", sanitized::UNREDACTED));
        if name.starts_with('.') || NEVER_COPIED.contains(&name) || is_an_original {
            return None;
        }
        Some(match name.rsplit_once('.')?.1.to_lowercase().as_str() {
            "json" => Self::Json,
            "jsonl" => Self::JsonLines,
            "yaml" | "yml" => Self::Yaml,
            "csv" | "tsv" => Self::Table,
            "txt" | "md" | "log" => Self::Prose,
            "png" => Self::Picture,
            _ => return None,
        })
    }
}

/// A file of text as JSON documents. Plain text is one string.
pub struct Contents {
    format: Format,
    pub documents: Vec<Value>,
}

impl Contents {
    /// `None` if it is not what its name says.
    pub fn parse(path: &str, bytes: &[u8]) -> Option<Self> {
        let (format, text) =
            (Format::of(path)?, parse::text(bytes).ok().filter(|text| !text.contains('\0'))?);
        let documents = match format {
            Format::Json => vec![serde_json::from_str(&text).ok()?],
            Format::JsonLines => {
                serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>().ok()?
            }
            Format::Yaml => vec![parse::document(bytes).ok()?],
            Format::Table if text.len() <= parse::MAX_BYTES => vec![read_table(&text)?],
            Format::Prose if text.len() <= parse::MAX_BYTES => vec![Value::from(&*text)],
            _ => return None,
        };
        Some(Self { format, documents })
    }

    pub fn mark(&mut self, path: &str) {
        if let [Value::Object(members)] = &mut self.documents[..]
            && MARKED.contains(&tree::split(path).1)
        {
            members.insert(sanitized::MARK.to_owned(), true.into());
        }
    }

    /// One pass. True if it changed anything.
    pub fn redact(&mut self, redactor: &Redactor) -> bool {
        let redact = |document: &mut Value| {
            let text = match (self.format, document.as_str()) {
                (Format::Prose, Some(text)) => redactor.message(text),
                _ => return !redactor.document(document).is_empty(),
            };
            std::mem::replace(document, text.into()) != *document
        };
        self.documents.iter_mut().map(redact).filter(|is_changed| *is_changed).count() > 0
    }

    /// Redacts until a pass changes nothing. False if none does.
    pub fn settle(&mut self, redactor: &Redactor) -> bool {
        (0..=MOST_PASSES).any(|_| !self.redact(redactor))
    }

    /// Calls `each` on every text.
    pub fn edit(&mut self, mut each: impl FnMut(&mut String)) {
        let mut left: Vec<_> = self.documents.iter_mut().collect();
        while let Some(value) = left.pop() {
            match value {
                Value::String(text) => each(text),
                Value::Array(items) => left.extend(items),
                Value::Object(members) => left.extend(members.values_mut()),
                _ => {}
            }
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let written = |document: &Value| match self.format {
            Format::Table => write_table(document).unwrap_or_default(),
            Format::Prose => document.as_str().unwrap_or_default().to_owned(),
            Format::JsonLines => format!("{document}\n"),
            Format::Yaml => {
                let is_faithful =
                    |yaml: &String| parse::document(yaml.as_bytes()).is_ok_and(|read| read == *document);
                serde_saphyr::to_string(document)
                    .ok()
                    .filter(is_faithful)
                    .unwrap_or_else(|| format!("{document:#}\n"))
            }
            _ => format!("{document:#}\n"),
        };
        self.documents.iter().map(written).collect::<String>().into_bytes()
    }
}

/// In the shape in which a redactor takes the first row for a screen's text, and every other cell for a value.
fn read_table(text: &str) -> Option<Value> {
    let first = text.lines().next().unwrap_or_default();
    let separator =
        [b'\t', b';', b','].into_iter().max_by_key(|it| first.matches(char::from(*it)).count())?;
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let rows = reader.into_records().map(|row| row.ok().map(|row| Value::from_iter(&row)));
    let mut rows = rows.collect::<Option<Vec<_>>>()?.into_iter();
    let head = rows.next().unwrap_or_else(|| json!([]));
    let rows = Vec::from_iter(rows.map(|cells| json!({"cells": cells})));
    Some(json!({"separator": separator, "title": head, "rows": rows}))
}

fn write_table(table: &Value) -> Option<String> {
    let mut writer = csv::WriterBuilder::new();
    let separator = u8::try_from(table["separator"].as_u64()?).ok()?;
    let mut writer = writer.delimiter(separator).flexible(true).from_writer(Vec::new());
    for row in [&table["title"]].into_iter().chain(table["rows"].as_array()?.iter().map(|row| &row["cells"]))
    {
        writer.write_record(row.as_array()?.iter().filter_map(Value::as_str)).ok()?;
    }
    String::from_utf8(writer.into_inner().ok()?).ok()
}

/// `redactor`, knowing every value and label that the files show.
pub fn taught(mut redactor: Redactor, tree: &Tree) -> Redactor {
    for contents in tree.iter().filter_map(|(path, bytes)| Contents::parse(path, bytes)) {
        contents.documents.iter().for_each(|document| redactor.learn(document));
    }
    redactor
}

pub fn is_ours(name: &str) -> bool {
    NEVER_COPIED.contains(&name)
}
