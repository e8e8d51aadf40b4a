//! Writes out the compiler's proposed record check as files that a person can edit: one for
//! `verify-run`, and one for `bind-record-checks`.

mod standalone;

use crate::error::{Result, invalid, unavailable};
use crate::files;
use oaf_engine::anchored::{compile::Demonstration, mine};
use oaf_engine::binding::{self, Binding};
use oaf_engine::compile::{compile, hindsight};
use oaf_engine::judge::words;
use oaf_engine::ports::Query;
use oaf_model::check::{Audit, Effect, EffectKind, ValueExpr};
use oaf_model::recording::{ChangeKind, Recording, StoreLog};
use oaf_model::source::{SourceConfig, SourceKind};
use oaf_model::workflow::Workflow;
use oaf_model::{parse, verify};
use oaf_store::bundle;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const VERIFY_FILE: &str = "record_check.proposed.yaml";
const NAME_THE_STORE: &str =
    "Under `verifier`, replace each UNRESOLVED with the database and the query that lists the records.";
const BINDING_FILE: &str = "record_check.binding.yaml";

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ScaffoldOptions {
    /// A recording or a bundle.
    pub source: PathBuf,
    /// The folder to write to. Without one, `source` itself.
    pub out: Option<PathBuf>,
    /// The SQLite file that the demonstration saved to.
    pub db: Option<PathBuf>,
    /// In place of `db`: a verify.yaml whose `verifier` reads that store.
    pub verifier: Option<PathBuf>,
    /// The recording, when `source` is a bundle.
    pub recording: Option<PathBuf>,
    /// The bundle, when `source` is a recording.
    pub bundle: Option<PathBuf>,
}

impl ScaffoldOptions {
    pub fn new(source: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scaffolded {
    /// A verify.yaml.
    pub verify: PathBuf,
    /// A binding file, when there is a bundle to bind it to.
    pub binding: Option<PathBuf>,
    /// The proposed checks, in plain words.
    pub checks: Vec<String>,
    /// What a person must still fill in or confirm.
    pub left_to_do: Vec<String>,
}

struct Proposal {
    /// With the proposed checks on its save.
    workflow: Workflow,
    source: SourceConfig,
    left_to_do: Vec<String>,
}

/// Never writes over a file that says something else.
pub fn scaffold_verifier(options: &ScaffoldOptions) -> Result<Scaffolded> {
    let (recording, folder) = match oaf_store::files::exists(&options.source.join("events.jsonl")) {
        true => (Some(&options.source), options.bundle.as_ref()),
        false => (options.recording.as_ref(), Some(&options.source)),
    };
    let program =
        folder.map(|path| bundle::read(path).map_err(invalid)).transpose()?.map(|read| read.workflow);
    let of_another = |id: &str| program.as_ref().is_some_and(|program| program.recording_id != id);
    let demo = recording.map(|path| crate::anchored::demonstration(path)).transpose()?.flatten();
    let recording = recording.filter(|_| demo.is_none());
    let recording = recording.map(|path| oaf_store::recording::read(path).map_err(invalid)).transpose()?;
    let ids = recording
        .iter()
        .map(|one| one.meta.id.as_str())
        .chain(demo.iter().filter_map(|one| one.meta["id"].as_str()));
    if ids.into_iter().any(of_another) {
        return Err(invalid("that bundle was not compiled from that recording"));
    }
    let Proposal { workflow, source, mut left_to_do } =
        match demo.is_some() || program.as_ref().is_some_and(Workflow::is_anchored) {
            true => propose_for_anchors(named_source(options)?, demo.as_ref(), program.as_ref())?,
            false => propose(named_source(options)?, recording, program.as_ref().zip(folder))?,
        };
    let save = workflow
        .save_step()
        .ok_or_else(|| invalid("the recording shows no save, so there is nothing to check"))?;
    let uncompared =
        oaf_engine::lint::lint(&workflow).into_iter().filter(|gap| gap.code == "field_not_compared");
    left_to_do.extend(uncompared.map(|gap| gap.message));

    let (list, effects) = standalone::checks(&source, &save.effects, &mut left_to_do);
    let verify = json!({"schema_version": verify::SCHEMA, "verifier": list, "effects": brief(&effects)});
    let binding =
        program.as_ref().map(|program| binding_for(program, &save.effects, save.audit.as_ref(), &source));
    if let Some((binding, program)) = binding.as_ref().zip(program.as_ref()) {
        let problems = parse::typed::<Binding>(binding.clone()).map_err(invalid)?.apply(program).err();
        left_to_do.extend(problems.into_iter().flatten().map(|why| format!("In {BINDING_FILE}, {why}.")));
    }
    let out = options.out.clone().unwrap_or_else(|| options.source.clone());
    if oaf_store::vault::is_sealed(&out) {
        return Err(invalid(format!(
            "{} is sealed, where the drafts could not be edited; name a folder with --out",
            out.display()
        )));
    }
    let documents = [(VERIFY_FILE, Some(&verify)), (BINDING_FILE, binding.as_ref())];
    let texts = documents
        .into_iter()
        .filter_map(|(name, document)| Some((out.join(name), yaml(document?, &left_to_do))));
    write(&out, &texts.collect::<Vec<_>>())?;
    Ok(Scaffolded {
        verify: out.join(VERIFY_FILE),
        binding: binding.map(|_| out.join(BINDING_FILE)),
        checks: save.effects.iter().map(words::claim).collect(),
        left_to_do,
    })
}

fn named_source(options: &ScaffoldOptions) -> Result<Option<SourceConfig>> {
    let source = match (&options.db, &options.verifier) {
        (Some(_), Some(_)) => return Err(invalid("give either a database or a verifier, not both")),
        (Some(path), None) => sqlite(&path.to_string_lossy()),
        (None, Some(path)) => {
            files::read(path, |bytes| verify::verify_config(bytes, &files::env))?.verifier_as_written
        }
        (None, None) => return Ok(None),
    };
    Ok(Some(oaf_records::with_absolute_paths(source)))
}

fn sqlite(path: &str) -> SourceConfig {
    SourceConfig { kind: SourceKind::Sql, sqlite_database: Some(path.to_owned()), ..SourceConfig::default() }
}

fn propose(
    named: Option<SourceConfig>,
    recording: Option<Recording>,
    bundle: Option<(&Workflow, &PathBuf)>,
) -> Result<Proposal> {
    let known = match (bundle, &recording) {
        (Some((workflow, folder)), _)
            if workflow.save_step().is_some_and(|save| !save.effects.is_empty()) =>
        {
            Some((workflow.clone(), files::read(&folder.join(bundle::DEPLOY), parse::deployment)?.0.effects))
        }
        (_, Some(recording @ Recording { store: Some(store), .. })) => {
            Some((compile(recording, "", true).map_err(invalid)?, store.source.clone()))
        }
        _ => None,
    };
    // Checks that were made for one kind of source say nothing about the names in another.
    let carries_over = |source: &SourceConfig| {
        named
            .as_ref()
            .is_none_or(|named| (&named.kind, &named.sql_query) == (&source.kind, &source.sql_query))
    };
    if let Some((workflow, source)) = known.filter(|(_, source)| carries_over(source)) {
        return Ok(Proposal { workflow, source: named.unwrap_or(source), left_to_do: Vec::new() });
    }
    match (named, recording, bundle) {
        (Some(source), Some(recording), _) => from_a_later_read(recording, source),
        (Some(_), None, _) => {
            Err(invalid("finding the saved row needs the recording too; add --recording DIR"))
        }
        (None, _, Some((workflow, _))) => Ok(blank(workflow.clone())),
        (None, recording, None) => {
            Ok(blank(compile(&recording.unwrap_or_default(), "", false).map_err(invalid)?))
        }
    }
}

/// For a recording or a bundle in the reference's own format, which names no record source.
fn propose_for_anchors(
    named: Option<SourceConfig>,
    demo: Option<&Demonstration>,
    program: Option<&Workflow>,
) -> Result<Proposal> {
    let compiled = demo.map(|demo| crate::anchored::compile(demo, "", &Default::default())).transpose()?;
    let mined = compiled.map(|compiled| compiled.workflow);
    let mut workflow = program.or(mined.as_ref()).cloned().unwrap_or_default();
    let (effects, source, left_to_do) = if let Some(source) = named {
        let is_one_list = source.sql_query.is_some();
        let queries = if is_one_list { vec![Query::default()] } else { Vec::new() };
        let reading = files::open_source(&source)?
            .read(&queries, !is_one_list, &workflow.params)
            .map_err(unavailable)?;
        let tables = [reading.answers, reading.everything].concat();
        let effect =
            mine::from_a_later_read(&workflow, &tables, &demo.map(Demonstration::shown).unwrap_or_default());
        let effect = effect.ok_or_else(|| {
            invalid("no row there holds what was entered; name the store that the demonstration saved to")
        })?;
        let confirm = format!(
            "Confirm that the save adds a row to {}: the store was not watched during the demonstration.",
            words::table(&effect.table)
        );
        (vec![effect], source, confirm)
    } else {
        let mut known = program.into_iter().chain(&mined).filter_map(|one| Some(&one.save_step()?.effects));
        let Some(effects) = known.find(|effects| !effects.is_empty()).cloned() else {
            return Ok(blank(workflow));
        };
        (effects, blank(Workflow::default()).source, NAME_THE_STORE.to_owned())
    };
    workflow.steps.iter_mut().filter(|step| step.saves()).for_each(|save| save.effects = effects.clone());
    Ok(Proposal { workflow, source, left_to_do: vec![left_to_do] })
}

fn from_a_later_read(mut recording: Recording, source: SourceConfig) -> Result<Proposal> {
    let reading =
        files::open_source(&source)?.read(&[], true, &recording.meta.params).map_err(unavailable)?;
    let store =
        StoreLog { source: source.clone(), ..hindsight(&recording, reading.everything).map_err(invalid)? };
    let guesses = store.changes.iter().flat_map(|change| &change.rows).map(|row| {
        let does = if row.kind == ChangeKind::Added { "adds a row to" } else { "changes a row of" };
        format!(
            "Confirm that the save {does} {} and writes nothing else that matters: the store was not watched during the demonstration, so other tables are not compared.",
            words::table(&row.table)
        )
    });
    let left_to_do = guesses.collect();
    recording.store = Some(store);
    Ok(Proposal { workflow: compile(&recording, "", false).map_err(invalid)?, source, left_to_do })
}

/// With no store to look at, only the shape of a check can be given. It is marked so that nothing runs it.
fn blank(mut workflow: Workflow) -> Proposal {
    let selector = workflow.params.keys().map(|name| (name.clone(), ValueExpr::param(name))).collect();
    let effect = Effect {
        count_new_only: true,
        needs_operator_confirmation: true,
        ..Effect::new(EffectKind::RecordWritten, "", selector)
    };
    workflow
        .steps
        .iter_mut()
        .filter(|step| step.saves())
        .for_each(|save| save.effects = vec![effect.clone()]);
    let source = SourceConfig { sql_query: Some("UNRESOLVED".to_owned()), ..sqlite("UNRESOLVED") };
    let left_to_do = [
        "No store was seen, so this is only an outline. With --db FILE or --verifier FILE it is filled in for you.",
        NAME_THE_STORE,
        "Under `match`, rename each field to its column, then remove `needs_operator_confirmation`.",
    ];
    Proposal { workflow, source, left_to_do: left_to_do.map(str::to_owned).into() }
}

fn binding_for(
    program: &Workflow,
    effects: &[Effect],
    audit: Option<&Audit>,
    source: &SourceConfig,
) -> Value {
    let step = program.save_step().map(
        |save| json!({"step": save.id, "intent": save.intent, "effects": brief(effects), "audit": audit}),
    );
    json!({
        "schema": binding::SCHEMA,
        "workflow_name": program.name,
        "source_content_digest": program.digest(),
        "steps": [step.map(without_nulls)],
        "verifier": source,
    })
}

/// Without the keys that hold their defaults.
fn brief(effects: &[Effect]) -> Vec<Value> {
    let brief = |effect: &Effect| {
        let (mut keys, defaults) = (json!(effect), json!(Effect::new(effect.kind, "", Default::default())));
        if let Some(keys) = keys.as_object_mut() {
            keys.retain(|key, value| key == "kind" || (key != "risk" && *value != defaults[key]));
        }
        without_nulls(keys)
    };
    effects.iter().map(brief).collect()
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(members) => members
            .into_iter()
            .filter(|(_, one)| !one.is_null())
            .map(|(key, one)| (key, without_nulls(one)))
            .collect(),
        other => other,
    }
}

fn yaml(document: &Value, left_to_do: &[String]) -> String {
    let is_a_break = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    let notes: String =
        left_to_do.iter().map(|note| format!("# To do: {}\n", note.replace(is_a_break, " "))).collect();
    // JSON is read too, so it can stand in should the YAML not read back as the same thing.
    (serde_saphyr::to_string(document).ok().map(|body| notes + &body))
        .filter(|text| parse::document(text.as_bytes()).is_ok_and(|read| read == *document))
        .unwrap_or_else(|| format!("{document:#}\n"))
}

fn write(folder: &Path, texts: &[(PathBuf, String)]) -> Result<()> {
    let differs = |(path, text): &&(PathBuf, String)| {
        oaf_store::files::exists(path)
            && oaf_store::files::read(path, parse::MAX_BYTES).ok().as_deref() != Some(text.as_bytes())
    };
    if let Some((path, _)) = texts.iter().find(differs) {
        return Err(invalid(format!(
            "{} already exists and differs; move it, or name another folder",
            path.display()
        )));
    }
    texts.iter().try_for_each(|(path, text)| {
        let written = oaf_store::files::create_dir(folder)
            .and_then(|()| oaf_store::files::create(path, text.as_bytes()));
        written.map(drop).map_err(|why| invalid(format!("cannot write {}: {why}", path.display())))
    })
}
