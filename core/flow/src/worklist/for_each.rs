//! A bundle that holds the rows that it is run for.

use super::{ListFormat, read_sheets};
use crate::error::{Result, invalid};
use oaf_engine::anchored;
use oaf_engine::worklist::{self as engine, List, Purpose, Sheet};
use oaf_model::workflow::{self, NEWEST_PROGRAM_FORMAT, Relation};
use oaf_model::{Params, parse};
use oaf_store::{bundle, edit, files};
use serde_json::json;
use std::path::{Path, PathBuf};

/// Whether the bundle is to be run by a [`Worklist`](super::Worklist), even when no file is given.
pub fn is_for_each(dir: impl AsRef<Path>) -> bool {
    let may_be = |raw: serde_json::Value| raw["for_each"].is_object() || raw["program"].is_object();
    edit::read(dir.as_ref()).is_ok_and(may_be)
        && bundle::read(dir.as_ref()).is_ok_and(|it| it.workflow.for_each.is_some())
}

/// Reads `given`, or else the rows that the program holds.
pub(super) fn rows(
    given: Option<Vec<Sheet>>,
    relation: Option<&str>,
    purpose: &Purpose,
    format: &ListFormat,
) -> std::result::Result<List, String> {
    let no_rows = "it holds no rows; give them with --worklist FILE";
    let Some(own) = &purpose.whole.for_each else {
        return engine::read(given.ok_or(no_rows)?, purpose, format);
    };
    if let Some(other) = relation.filter(|name| *name != own.relation) {
        return Err(format!("the bundle's relation is {}, not {other}", own.relation));
    }
    let mut format = format.clone();
    if format.key.is_empty() {
        format.key.clone_from(&own.key);
    }
    let sheet = match given {
        Some(sheet) => sheet,
        None => {
            let held = purpose.whole.data_sources.get(&own.relation).filter(|held| !held.rows.is_empty());
            format.allow_identical |= own.allow_identical;
            vec![Sheet::of_params(&held.ok_or(no_rows)?.rows)?]
        }
    };
    let list = engine::read(sheet, purpose, &format)?;
    at_most(own.max_iterations, &list).map(|()| list)
}

fn at_most(most: usize, list: &List) -> std::result::Result<(), String> {
    match list.entries.len() {
        rows if rows > most => {
            Err(format!("it has {rows} rows, and `for-each --max-iterations` allows {most}"))
        }
        _ => Ok(()),
    }
}

/// Makes a bundle that holds a list's rows, and so personal data.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ForEach {
    pub bundle: PathBuf,
    pub records: PathBuf,
    pub format: ListFormat,
    pub relation: String,
    pub max_iterations: usize,
    /// In place of `NAME-for-each`.
    pub name: Option<String>,
}

impl ForEach {
    pub fn new(bundle: impl Into<PathBuf>, records: impl Into<PathBuf>) -> Self {
        let (bundle, records, format) = (bundle.into(), records.into(), ListFormat::default());
        Self { bundle, records, format, relation: "worklist".to_owned(), max_iterations: 1000, name: None }
    }

    /// Writes a new or empty folder. Returns the number of rows, and warnings.
    pub fn write(&self, out: impl AsRef<Path>) -> Result<(usize, Vec<String>)> {
        let (out, body) = (out.as_ref(), bundle::read(&self.bundle).map_err(invalid)?);
        let why_not = match () {
            () if body.composed.is_some() => {
                "a bundle that is made of others holds no rows; run it with --worklist"
            }
            () if body.workflow.for_each.is_some() => {
                "this bundle has rows already; name the one that it was made from"
            }
            () if self.relation.is_empty() || self.relation.contains('=') => {
                "--relation needs a name without ="
            }
            () if out.read_dir().is_ok_and(|mut entries| entries.next().is_some()) => {
                "--out must be a new or empty folder"
            }
            () => "",
        };
        if !why_not.is_empty() {
            return Err(invalid(why_not));
        }
        let (whole, constants) = (&body.workflow, &Params::new());
        let purpose = Purpose { whole, parts: &[], constants, has_defaults: true, batch: None };
        let list = engine::read(read_sheets(&self.records, &self.format)?, &purpose, &self.format)
            .and_then(|list| at_most(self.max_iterations, &list).map(|()| list))
            .map_err(|why| invalid(format!("the list {} cannot be used: {why}", self.records.display())))?;

        let mut raw = bundle::read_sealed(&self.bundle).map_err(invalid)?.raw;
        let own = workflow::ForEach {
            relation: self.relation.clone(),
            max_iterations: self.max_iterations,
            key: list.key.clone(),
            allow_identical: self.format.allow_identical,
        };
        let rows: Vec<_> = list.entries.into_iter().map(|entry| entry.cells).collect();
        let count = rows.len();
        raw["name"] = json!(self.name.clone().unwrap_or_else(|| format!("{}-for-each", whole.name)));
        raw["data_sources"] = json!({&self.relation: Relation { name: self.relation.clone(), rows }});
        raw["for_each"] = json!(own);
        match anchored::is_anchored(&raw) {
            true => anchored::wrap_in_a_loop(&mut raw, &own),
            false => raw["program_format"] = NEWEST_PROGRAM_FORMAT.into(),
        }
        // The manifest is still to come.
        if files::pretty(&raw).map_err(invalid)?.len() > parse::MAX_BYTES - (1 << 20) {
            return Err(invalid("these rows are more than a bundle holds; run the bundle with --worklist"));
        }
        edit::write(out, Some(&self.bundle), &mut raw, true).map_err(invalid)?;
        Ok((count, list.warnings))
    }
}
