//! A check around a write that the caller's own code makes: a baseline before it, a verdict after.
//!
//! A guarded save goes through the ledger instead of [`Verifier::verdict`], and shares these pieces:
//! [`Verifier::check`], [`Verifier::store`], [`Verifier::write_baseline`] and [`Verifier::receipt`].

mod config;
mod source;
mod verdict;

pub use config::VerifyConfig;
pub use verdict::{Baseline, Verdict, check_receipt, check_receipt_file, evidence_problem, write_receipt};

use crate::clock::random_hex;
use crate::error::{Result, canceled, invalid, unavailable};
use crate::files;
use oaf_engine::inputs::Inputs;
use oaf_engine::judge::Check;
use oaf_engine::ports::{Clock, Query, Reading, RecordSource, SourceError};
use oaf_engine::save::Store;
use oaf_engine::verify::baseline::{self, Origin};
use oaf_engine::verify::receipt::{self, Attestation, Execution, Facts};
use oaf_model::Params;
use oaf_model::report::Judgement;
use oaf_store::{files as disk, vault};
use serde_json::{Value, json};
pub(crate) use source::Patience;
use source::{Sources, is_about_the_store};
use std::path::{Path, PathBuf};

/// About twenty million ordinary rows.
const MOST_BASELINE_BYTES: usize = (2 << 30) - 1;

/// Reads an app's own store before and after a write, and says whether just that write landed.
///
/// ```no_run
/// use openadapt_flow::{Attestation, Params, Verifier};
///
/// let mut verifier = Verifier::load("verify.yaml", None)?;
/// let params = Params::from([("customer".into(), "C-2247".into())]);
/// verifier.capture_baseline(&params, "run/baseline.json")?;
/// // Your write goes here.
/// let by = Attestation::new(serde_json::json!({"executor_kind": "script"}), "ticket-4711");
/// let verdict = verifier.verdict(&params, "run/baseline.json", &by)?;
/// verdict.write("run")?;
/// assert!(verdict.is_verified(), "{}", verdict.summary());
/// # Ok::<(), openadapt_flow::Error>(())
/// ```
pub struct Verifier {
    config: VerifyConfig,
    sources: Sources,
    clock: Patience,
    documents: Option<crate::intake::Sources>,
}

impl Verifier {
    /// `source`, if given, is read in place of the config's `verifier`, and is taken for the system of record.
    /// A source that cannot be opened is reported by the call that reads it.
    pub fn new(config: &VerifyConfig, source: Option<Box<dyn RecordSource>>) -> Result<Self> {
        let sources = Sources::open(&config.0, source);
        Ok(Self { sources, config: config.clone(), clock: Patience::new(), documents: None })
    }

    /// From a verify.yaml. With a `source` of your own, the file says `verifier: {kind: custom}`.
    pub fn load(path: impl AsRef<Path>, source: Option<Box<dyn RecordSource>>) -> Result<Self> {
        Self::new(&VerifyConfig::load(path)?, source)
    }

    /// From the content of a verify.yaml. With a `source` of your own, `verifier` may be left out.
    pub fn from_value(mut config: Value, source: Option<Box<dyn RecordSource>>) -> Result<Self> {
        if let Some(sections) = config.as_object_mut().filter(|_| source.is_some()) {
            sections.entry("verifier").or_insert_with(|| json!({"kind": "custom"}));
        }
        Self::new(&VerifyConfig::from_value(config)?, source)
    }

    /// `canceled` is asked between reads, many times a second. Once it says yes, the call under way
    /// ends with [`crate::ErrorKind::Canceled`], and its baseline can be used again.
    pub fn cancel_when(&mut self, canceled: impl Fn() -> bool + Send + Sync + 'static) {
        self.clock.canceled = Box::new(canceled);
    }

    /// From now on a write is verified only if the stored record also agrees with these documents.
    pub fn compare_with(&mut self, documents: Option<crate::intake::Sources>) {
        self.documents = documents;
    }

    /// Reads the store before the write, into the file `out`. A store that is down or missing is no error: see
    /// [`Baseline::problem`], and do not write if there is one.
    pub fn capture_baseline(&mut self, params: &Params, out: impl AsRef<Path>) -> Result<Baseline> {
        self.open_for_a_first_read()?;
        // A value that only the write will reveal, such as a new id, is not needed yet.
        let check = self.check(params, None).unwrap_or_else(|_| Check::default());
        let queries = if check.effects.is_empty() { self.unnarrowed(params)? } else { check.queries() };
        let mut execution = new_execution()?;
        let reading = match self.sources.read(&queries, false, &inputs(params, &execution).params) {
            Err(SourceError::Config(why)) if !is_about_the_store(&why) => return Err(invalid(why)),
            reading => reading.map_err(|error| error.to_string()),
        };
        if self.clock.canceled() {
            return Err(canceled());
        }
        let reading = reading.as_ref().map_err(String::as_str);
        self.write_baseline(&mut execution, &queries, params, reading, out.as_ref())
    }

    /// Reads the store until it confirms the write or the effects' time is up. A baseline serves one verdict.
    pub fn verdict(
        &mut self,
        params: &Params,
        baseline: impl AsRef<Path>,
        by: &Attestation,
    ) -> Result<Verdict> {
        by.validate().map_err(invalid)?;
        self.sources.reopen(&self.config.0);
        let (path, check) = (baseline.as_ref(), self.check(params, by.executor_id())?);
        let unusable = |why: String| invalid(format!("cannot use the baseline {}: {why}", path.display()));
        let (execution, before) = {
            let bytes = disk::read(path, MOST_BASELINE_BYTES).map_err(|why| unusable(why.to_string()))?;
            let text = String::from_utf8(bytes).map_err(|_| unusable("it is not UTF-8 text".into()))?;
            baseline::read(&text, &self.origin(&check.queries(), params)).map_err(unusable)?
        };
        let marker = used_marker(path);
        if !disk::create(&marker, format!("{}\n", execution.id).as_bytes())
            .map_err(|why| unusable(why.to_string()))?
        {
            return Err(unusable("it was already used; capture a new one before each write".into()));
        }
        let read_at = self.now();
        before.iter().for_each(|reading| self.sources.note_baseline(reading));
        let before = match before.map(|reading| check.baseline(&reading)) {
            None => Err("the store could not be read for the baseline"),
            Some(_) if !execution.baseline_is_fresh(&self.config.0, read_at) => {
                Err("the baseline is older than max_execution_window_s, or dated in the future")
            }
            Some(before) => Ok(before),
        };
        let verdict =
            self.read_back(&check, params, &execution, before.as_ref().map_err(|why| *why), by, read_at);
        if verdict.is_err() {
            // No receipt came of it.
            let _ = std::fs::remove_file(marker);
        }
        verdict
    }

    /// Says what the store holds now, which can refute a write but never verify one. The salt of the
    /// receipt's digests is kept in `private_dir`.
    pub fn verdict_without_baseline(
        &mut self,
        params: &Params,
        private_dir: impl AsRef<Path>,
        by: &Attestation,
    ) -> Result<Verdict> {
        by.validate().map_err(invalid)?;
        self.open_for_a_first_read()?;
        let (check, execution) = (self.check(params, by.executor_id())?, new_execution()?);
        let kept = json!({
            "schema_version": "openadapt.effect-run/v1",
            "execution_id": execution.id,
            "salt": hex::encode(execution.salt),
        });
        let path = private_dir.as_ref().join("effect-run.private.json");
        write_private(&path, &disk::pretty(&kept).map_err(invalid)?)?;
        self.read_back(&check, params, &execution, Err("there is no baseline"), by, self.now())
    }

    /// Until there is a baseline, a fault in the source's config is the caller's error.
    fn open_for_a_first_read(&mut self) -> Result<()> {
        self.sources.reopen(&self.config.0);
        self.sources.fault().filter(|why| !is_about_the_store(why)).map_or(Ok(()), |why| Err(invalid(why)))
    }

    /// For a caller that needs the store's identity, which only an open source has.
    pub(crate) fn opened(self) -> Result<Self> {
        self.sources.fault().map(invalid).map_or(Ok(self), Err)
    }

    fn read_back(
        &mut self,
        check: &Check,
        params: &Params,
        execution: &Execution,
        before: std::result::Result<&oaf_engine::judge::Baseline, &str>,
        by: &Attestation,
        read_at: i64,
    ) -> Result<Verdict> {
        let inputs = inputs(params, execution);
        let (judgement, ()) = self.store(&inputs).watch(check, false, |store| {
            let judgement = match (store.read(check), before) {
                (Ok(reading), Ok(before)) => check.judge(before, &reading, &[]).0,
                (Ok(reading), Err(why)) => check.judge_without_baseline(&reading, why),
                (Err(why), _) => check.unreadable(&why.to_string()),
            };
            (judgement, ())
        });
        if self.clock.canceled() {
            return Err(canceled());
        }
        self.receipt(execution, params, by, judgement, read_at)
    }

    /// The config's effects and frame, with this write's values.
    pub(crate) fn check(&self, params: &Params, executor_id: Option<&str>) -> Result<Check> {
        oaf_engine::verify::check(&self.config.0, &Inputs::of(params.clone()), executor_id).map_err(invalid)
    }

    /// What to read while some of the effects' values are still unknown.
    fn unnarrowed(&self, params: &Params) -> Result<Vec<Query>> {
        let mut config = (*self.config.0).clone();
        for effect in &mut config.effects {
            effect.selector.retain(|field, _| effect.keyed_by.contains(field));
            (effect.value, effect.idempotency_key, effect.new_records) = (None, None, Vec::new());
        }
        let check = oaf_engine::verify::check(&config, &Inputs::of(params.clone()), None);
        Ok(check.map_err(invalid)?.queries())
    }

    /// The source with the config's pace, and a clock that heeds the cancel hook. See [`inputs`].
    pub(crate) fn store<'a>(&'a mut self, inputs: &'a Inputs) -> Store<'a> {
        Store {
            source: &mut self.sources,
            inputs,
            clock: &self.clock,
            pace: files::pace(&self.config.0.verifier),
        }
    }

    /// Writes the answers to `queries` (from [`Check::queries`]) as a baseline file, and binds `execution` to it.
    pub(crate) fn write_baseline(
        &self,
        execution: &mut Execution,
        queries: &[Query],
        params: &Params,
        reading: std::result::Result<&Reading, &str>,
        out: &Path,
    ) -> Result<Baseline> {
        verdict::only_replaces_a_baseline(out)?;
        let json = baseline::write(execution, &self.origin(queries, params), reading, self.now());
        if vault::Key::current().is_some() {
            let written =
                disk::create_dir(disk::parent(out)).and_then(|()| vault::write_file(out, json.as_bytes()));
            written.map_err(disk::cannot("write", out)).map_err(invalid)?;
        } else {
            write_private(out, json.as_bytes())?;
        }
        // The marker was about the file that this one has replaced.
        let _ = std::fs::remove_file(used_marker(out));
        Ok(Baseline { json, execution_id: execution.id.clone(), problem: reading.err().map(str::to_owned) })
    }

    /// The receipt for a judgement whose read began at `read_at` ([`Self::now`]). [`Verdict::write`] seals it.
    pub(crate) fn receipt(
        &self,
        execution: &Execution,
        params: &Params,
        attestation: &Attestation,
        judgement: Judgement,
        read_at: i64,
    ) -> Result<Verdict> {
        let (document, reason) = receipt::issue(&Facts {
            config: &self.config.0,
            verifier_identity: &self.sources.verifier_identity,
            substrate: self.sources.substrate(),
            tier: self.sources.tier(),
            params,
            execution,
            attestation,
            judgement: &judgement,
            source: self.documents.as_ref().map(|it| it.evidence(params, &self.config.0.effects, &judgement)),
            read_at,
            issued_at: self.now(),
            random: [random_hex::<16>()?, random_hex::<16>()?],
        });
        let reason = verdict::redacted(reason, &judgement, &self.config.0.verifier);
        Ok(Verdict { document, reason, judgement })
    }

    /// Unix seconds.
    pub(crate) fn now(&self) -> i64 {
        i64::try_from(self.clock.unix_ms() / 1000).unwrap_or_default()
    }

    fn origin<'a>(&'a self, queries: &'a [Query], params: &Params) -> Origin<'a> {
        Origin {
            verifier_identity: &self.sources.verifier_identity,
            substrate: self.sources.substrate(),
            source: &self.config.0.verifier,
            queries,
            flatten: oaf_records::flatten,
            scope: self.sources.scope(params),
        }
    }
}

/// A new id and salt. It is `Serialize`, for a guard to keep across a restart.
pub(crate) fn new_execution() -> Result<Execution> {
    let salt = disk::random().map_err(unavailable)?;
    Ok(Execution { id: format!("verify-{}", random_hex::<16>()?), salt, baseline: None })
}

/// The parameters, with the id that HTTP sources send along.
pub(crate) fn inputs(params: &Params, execution: &Execution) -> Inputs {
    let mut params = params.clone();
    params.insert(oaf_records::EXECUTION_ID.to_owned(), execution.id.clone());
    Inputs::of(params)
}

/// The file whose presence says that a baseline has had its verdict.
pub(crate) fn used_marker(baseline: &Path) -> PathBuf {
    let mut name = baseline.as_os_str().to_owned();
    name.push(".used");
    name.into()
}

fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = disk::create_dir(disk::parent(path)).and_then(|()| disk::replace(path, bytes));
    written.map_err(|why| invalid(format!("cannot write {}: {why}", path.display())))
}
