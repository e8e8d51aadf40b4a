//! The tools that clients used before the run contract. The sandbox has none of them.

use crate::catalog::Entry;
use crate::contract::{Reason, Subject};
use crate::service::{Failure, Order, Service};
use crate::tools::{Arguments, saving, text, tool, with_protected};
use crate::{approvals, book, engine};
use oaf_store::run_folder;
use openadapt_flow::{ApprovalMode, Policy, attention};
use serde_json::{Map, Value, json};
use std::sync::Arc;
use std::time::Duration;

/// A run that is out of time may still be reading its save back.
const TIME_TO_READ_BACK: Duration = Duration::from_secs(120);

pub fn list(service: &Service) -> Vec<Value> {
    if service.production().is_none() {
        return Vec::new();
    }
    let workflow =
        json!({"workflow": {"type": "string", "description": "An id or a name from list_workflows."}});
    let run_id = json!({"run_id": {"type": "string", "pattern": book::RUN_ID}});
    let item = json!({"attention_id": {"type": "string", "pattern": "^[0-9a-f]{24}$"}});
    let mut tools = vec![
        tool(
            "get_workflow",
            "Get a workflow's parameters, and whether it meets the policy.",
            workflow,
            &["workflow"],
        ),
        tool("get_run_report", "Get a run's result with counts of its steps.", run_id, &["run_id"]),
        tool("list_needs_attention", "List the runs that a person should look at.", json!({}), &[]),
        tool("get_attention_item", "Get one item of list_needs_attention.", item, &["attention_id"]),
    ];
    if service.may_run() {
        tools.push(tool("get_approval_mode", "Say whether each save needs a person's yes.", json!({}), &[]));
        tools.extend(
            service
                .entries
                .iter()
                .filter(|entry| entry.workflow.is_ok())
                .map(|entry| run_tool(service, entry)),
        );
    }
    tools
}

pub fn call(service: &Arc<Service>, name: &str, arguments: Arguments) -> Result<Value, Failure> {
    match name {
        "get_workflow" => get_workflow(service, text(&arguments, "workflow")),
        "get_run_report" => get_run_report(service, text(&arguments, "run_id")),
        "list_needs_attention" => {
            let items = attention::list(&service.runs_dir);
            let acts = service.is_attended();
            Ok(
                json!({"open_count": items.len(), "actions_enabled": acts, "live_actions_ready": acts, "items": items}),
            )
        }
        "get_attention_item" => attention::resolve(&service.runs_dir, text(&arguments, "attention_id"))
            .map(|(_, item)| json!(item))
            .ok_or("no run that needs attention has that id"),
        "get_approval_mode" => {
            // Deploy files may differ, and then the strictest is named. list_workflows has each one's.
            let modes = || service.entries.iter().map(|entry| entry.approval_mode);
            let strictest_first =
                [ApprovalMode::EachItem, ApprovalMode::ProblemsOnly, ApprovalMode::NotGated];
            let mode =
                strictest_first.into_iter().find(|mode| modes().any(|one| one == *mode)).unwrap_or_default();
            let delegate = approvals::delegate(service);
            Ok(
                json!({"approval_mode": mode, "delegated_approvals": delegate.is_some(), "delegate_id": delegate}),
            )
        }
        _ => {
            let entry = service.entries.iter().find(|entry| name.strip_prefix("run_") == Some(&entry.id));
            run(service, entry.ok_or("this server has no such tool")?, arguments)
        }
    }
}

pub fn describe(service: &Service, entry: &Entry) -> Value {
    let parameter = |(name, rules): (&String, &Value)| json!({"name": name, "type": rules["type"], "required": service.requires_all_inputs()});
    let workflow = entry.workflow.as_ref().ok();
    let mut described = json!({
        "id": entry.id,
        "available": workflow.is_some(),
        "step_count": workflow.map(|workflow| workflow.steps.len()),
        "parameters": entry.card.inputs.iter().map(parameter).collect::<Value>(),
        "encrypted": entry.is_encrypted(),
    });
    if service.options.export_protected {
        described["protected"] = json!({
            "name": workflow.map(|workflow| &workflow.name),
            "bundle_dir": entry.dir.to_string_lossy(),
            "recorded_params": workflow.map(|workflow| &workflow.params),
            "step_intents": workflow.iter().flat_map(|one| &one.steps).map(|step| step.intent.as_str()).collect::<Value>(),
            "load_error": entry.workflow.as_ref().err(),
        });
    }
    described
}

fn get_workflow(service: &Service, wanted: &str) -> Result<Value, Failure> {
    let entry = service.entries.iter().find(|entry| entry.id == wanted || entry.card.name == wanted);
    let entry = entry.ok_or("this server has no such workflow; see list_workflows")?;
    let given = service.production().and_then(|production| production.run.policy.as_ref());
    let found =
        given.or(entry.deployment.policy.policy.as_ref()).map(|name| Policy::load(name)?.certify(&entry.dir));
    let (certified, message) = match &found {
        None => (None, "No policy is set, so none was checked."),
        Some(Err(_)) => (None, "The workflow or the policy could not be read."),
        Some(Ok(found)) if found.passed() => (Some(true), "The workflow meets the policy."),
        Some(Ok(_)) => (Some(false), "The workflow falls short of the policy."),
    };
    let mut described = describe(service, entry);
    described["schema_version"] = json!(entry.workflow.as_ref().ok().map(|workflow| workflow.schema_version));
    described["certification"] = json!({"certified": certified, "message": message});
    if let Some(found) = found.filter(|_| service.options.export_protected) {
        let detail = found.map_or_else(|why| why.to_string(), |found| found.to_string());
        described["certification"]["protected"] = json!({"detail": detail});
    }
    Ok(described)
}

fn get_run_report(service: &Service, run_id: &str) -> Result<Value, Failure> {
    // The folder may also hold runs that the command made.
    let of_folder = || {
        let subject = Subject { run_id: Some(run_id.to_owned()), ..service.subject() };
        engine::stored_ending(&service.runs_dir, run_id).map(|ending| ending.result(&subject))
    };
    let result = service.get(run_id, Duration::ZERO)?.or_else(of_folder);
    Ok(in_older_form(service, result.ok_or("this server knows no run with that run_id")?))
}

fn run_tool(service: &Service, entry: &Entry) -> Value {
    let url = url_argument(service, entry);
    let names = entry.card.inputs.keys().chain(&url);
    let properties: Map<_, _> = names.map(|name| (name.clone(), json!({"type": "string"}))).collect();
    let required: Vec<_> =
        entry.card.inputs.keys().filter(|_| service.requires_all_inputs()).map(String::as_str).collect();
    let about = format!(
        "Deprecated; use run_workflow. Runs {} with no request_id, so calling it twice makes two entries.",
        entry.card.name
    );
    let mut tool = saving(tool(&format!("run_{}", entry.id), &about, properties.into(), &required), false);
    tool["_meta"] = json!({"deprecated": true, "use_instead": "run_workflow"});
    tool
}

/// The argument that replaces the app's address, if the operator allows one.
fn url_argument(service: &Service, entry: &Entry) -> Option<String> {
    service.production().filter(|production| production.url_override)?;
    let numbered = (2..).map(|number| format!("target_url_override_{number}"));
    let mut names = ["url", "target_url_override"].map(String::from).into_iter().chain(numbered);
    names.find(|name| !entry.card.inputs.contains_key(name))
}

fn run(service: &Arc<Service>, entry: &Arc<Entry>, mut inputs: Arguments) -> Result<Value, Failure> {
    let url = url_argument(service, entry).and_then(|name| inputs.remove(&name)?.as_str().map(str::to_owned));
    // These tools take every input as text.
    for (name, value) in &mut inputs {
        let is_a_flag = entry.card.inputs.get(name).is_some_and(|rules| rules["type"] == "boolean");
        if let Some(flag) = value.as_str().filter(|_| is_a_flag).and_then(oaf_engine::value::boolean) {
            *value = flag.into();
        }
    }
    let order = Order { entry: Arc::clone(entry), inputs, request_id: None, url };
    let mut result = in_older_form(
        service,
        service.run(order, service.options.timeout.saturating_add(TIME_TO_READ_BACK))?,
    );
    result["workflow_id"] = json!(entry.id);
    if let Some(run_id) = result["run_id"].as_str().filter(|_| result["status"] == "halt") {
        result["needs_attention"] = json!(attention::item(&service.runs_dir, service.runs_dir.join(run_id)));
    }
    Ok(result)
}

/// The result, with the members that older clients read.
fn in_older_form(service: &Service, mut result: Value) -> Value {
    let report =
        result["run_id"].as_str().and_then(|run_id| run_folder::read(&service.runs_dir.join(run_id)).ok());
    let status = match Reason::of(&result) {
        Reason::SavedAndChecked => "success",
        Reason::Running | Reason::WaitingForApproval | Reason::TimedOut => "timeout",
        Reason::ResultUnreadable | Reason::PlatformError | Reason::AppUnreachable => "error",
        reason if reason.outcome() == "did_not_run" && report.is_none() => "refused",
        _ => "halt",
    };
    let summary = report.map_or(json!({}), |report| {
        json!({
            "steps_total": report.results.len(),
            "steps_ok": report.results.iter().filter(|step| step.ok).count(),
            "steps_skipped": report.results.iter().filter(|step| step.skipped).count(),
            "heal_count": report.heal_count,
            "model_calls": report.model_calls,
            "total_ms": report.total_ms,
        })
    });
    let older = json!({
        "schema_version": 1,
        "status": status,
        "success": status == "success",
        "sealed": false,
        "requires_seal": false,
        "frames_included": false,
        "message": result["what_happened"],
        "summary": summary,
    });
    for (name, value) in [older, result["technical"].clone()].iter().filter_map(Value::as_object).flatten() {
        result[name] = value.clone();
    }
    with_protected(service, result)
}
