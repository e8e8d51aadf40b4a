//! From a job's file to a run: a job file is taken at its word, and a document goes through intake.

use super::Root;
use super::job::Job;
use crate::error::{Result, invalid, unavailable};
use crate::intake::{Document, Intake, IntakeOptions};
use crate::{Gate, Run, RunOptions, files};
use oaf_engine::ports::Ledger;
use oaf_engine::save::Standing;
use oaf_model::{Params, canon, parse};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

const SHAPE: &str = r#"a job file is JSON, such as {"bundle": "add-claim", "request_id": "claim-0001", "params": {"member": "K-3307"}}, and a document goes in the inbox's folder that is named after its bundle"#;

/// Only JSON, since half of a YAML file may read as a whole one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JobFile {
    bundle: String,
    request_id: String,
    params: Option<Box<RawValue>>,
}

/// `bundles/NAME.intake.yaml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct IntakeRules {
    aliases: BTreeMap<String, Vec<String>>,
    date_formats: BTreeMap<String, String>,
}

/// Why a document waits for a person.
pub(super) struct Held(pub String);

pub(super) struct Order {
    /// The name of a folder that is there, so it may be logged.
    pub bundle: String,
    /// None for a document.
    params: Option<Params>,
}

impl Order {
    pub fn of(job: &mut Job, root: &Root) -> Result<Self> {
        let mut params = None;
        if !job.status.is_document {
            let file: JobFile = files::read(&job.input(), |bytes| {
                serde_json::from_str(&parse::text(bytes)?)
                    .map_err(|why| parse::ParseError(format!("{why}; {SHAPE}")))
            })?;
            (job.status.bundle, job.status.request_id) = (Some(file.bundle), Some(file.request_id));
            params = Some(files::params_from_json(file.params.as_ref().map_or("{}", |params| params.get()))?);
        }
        let bundle = job.status.bundle.clone().unwrap_or_default();
        let known = super::inbox::entries(&root.bundles()).unwrap_or_default();
        if !known.iter().any(|folder| super::inbox::name(folder) == bundle && folder.is_dir()) {
            return Err(invalid(format!("{} has no bundle called {bundle:?}", root.bundles().display())));
        }
        Ok(Self { bundle, params })
    }

    pub fn prepare(
        self,
        job: &mut Job,
        root: &Root,
        shared: &RunOptions,
    ) -> Result<std::result::Result<Run, Held>> {
        let mut options = RunOptions {
            bundle: root.bundles().join(&self.bundle),
            run_dir: Some(root.runs().join(&job.id)),
            request_id: job.status.request_id.clone(),
            // An earlier document may have spelt the same values otherwise, and stopped.
            may_correct: job.status.is_document,
            ..shared.clone()
        };
        options.params =
            match self.params.clone().map_or_else(|| self.read_document(job, root), |given| Ok(Ok(given)))? {
                Ok(params) => params,
                Err(held) => return Ok(Err(held)),
            };
        if options.request_id.is_none() {
            let (id, is_used) = id_by_values(&Run::prepare(&options)?, &self.bundle, &options.params)?;
            if is_used {
                return Ok(Err(Held(format!(
                    "an earlier document had the same values (request {id}), and `reconcile` tells what became of it; only if this one is a new entry, send them as a job file"
                ))));
            }
            // Kept before the run, since after a crash the document might be read differently.
            (options.request_id, job.status.request_id) = (Some(id.clone()), Some(id));
            job.write_status().map_err(unavailable)?;
        }
        Run::prepare(&options).map(Ok)
    }

    fn read_document(&self, job: &Job, root: &Root) -> Result<std::result::Result<Params, Held>> {
        let intake = self.intake(root).map_err(|why| why.at(Gate::Bundle))?;
        let found = intake.extract(&Document::read(job.input())?);
        let noted = oaf_store::files::pretty(&found.to_value()).map_err(unavailable)?;
        job.keep("intake.json", &noted).map_err(unavailable)?;
        match found.held().join(", ") {
            held if held.is_empty() => found.params().map(Ok),
            held => Ok(Err(Held(format!("a person must read {held}; run `intake` on this document")))),
        }
    }

    fn intake(&self, root: &Root) -> Result<Intake> {
        let path = root.bundles().join(format!("{}.intake.yaml", self.bundle));
        let rules: IntakeRules =
            if path.exists() { files::read(&path, parse::file)? } else { Default::default() };
        let mut options = IntakeOptions::default();
        for (name, labels) in rules.aliases {
            options.aliases.extend(labels.into_iter().map(|label| (name.clone(), label)));
        }
        options.date_formats.extend(rules.date_formats);
        Intake::for_bundle(root.bundles().join(&self.bundle), &options)
    }
}

/// A fax that is sent again has other bytes and the same values. Also says whether a save has left under the id.
fn id_by_values(run: &Run, bundle: &str, params: &Params) -> Result<(String, bool)> {
    let plain = |value: &str| {
        let value = oaf_engine::text::tidy(value).to_lowercase();
        let has_decimals = value.contains(['.', ',']) && !value.contains(char::is_alphabetic);
        if has_decimals { value.trim_end_matches('0').trim_end_matches(['.', ',']).to_owned() } else { value }
    };
    let values = Params::from_iter(params.iter().map(|(name, value)| (name.clone(), plain(value))));
    let entry = canon::utf8(&serde_json::json!([bundle, values]));
    let mut ledger = oaf_store::ledger::SqlLedger::open(&run.ledger_path()?).map_err(unavailable)?;
    let id = format!("document-{:.32}", ledger.fingerprint(entry.as_bytes()));
    let history = ledger.history(&id).map_err(unavailable)?;
    let standing = Standing::of(&history);
    Ok((id, standing.intent.is_some() || standing.finished))
}
