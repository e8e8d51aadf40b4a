//! What every set of tools has in common, and the three tools of the run contract.

use crate::catalog::Entry;
use crate::contract::{self, Ending, Reason};
use crate::schema::{self, closed_object};
use crate::service::{Failure, Order, REFUSAL_FILE, Service, Source};
use crate::{approvals, attended_tools, book, older_tools, repair_tools};
use serde_json::{Map, Value, json};
use std::sync::Arc;
use std::time::Duration;

pub type Arguments = Map<String, Value>;

/// What comes before a call that needs a person's yes.
pub enum Gate {
    /// Put this question to the person, and make the call only on a yes.
    Ask(String),
    /// The call has this answer already.
    Answered(Value),
}

/// The tools of one server.
pub trait Tools: Send + Sync {
    fn instructions(&self) -> &'static str;
    /// Each as MCP lists it.
    fn list(&self) -> Vec<Value>;
    /// Blocks until there is an answer. The error is a JSON object with `error`.
    fn call(&self, name: &str, arguments: Arguments) -> Result<Value, Value>;
    /// Whether the person at the client must confirm each call of this tool.
    fn needs_a_person(&self, _name: &str) -> bool {
        false
    }
    /// For such a tool. It changes nothing.
    fn gate(&self, _name: &str, _arguments: &Arguments) -> Result<Gate, Value> {
        Err(error("this server has no such tool"))
    }
    /// The call of such a tool, after a yes to `question`.
    fn confirmed(&self, name: &str, arguments: Arguments, _question: &str) -> Result<Value, Value> {
        self.call(name, arguments)
    }
    fn is_hidden_without_forms(&self, name: &str) -> bool {
        self.needs_a_person(name)
    }
    /// Returns once no save is left without its read-back.
    fn close(&self);
}

/// A tool that only reads.
pub fn tool(name: &str, description: &str, properties: Value, required: &[&str]) -> Value {
    json!({
        "name": name,
        "description": description,
        "inputSchema": closed_object(properties, required),
        "annotations": {"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false},
    })
}

/// The same tool, marked as one that saves in an app.
pub fn saving(mut tool: Value, is_idempotent: bool) -> Value {
    tool["annotations"] = json!({"readOnlyHint": false, "destructiveHint": true, "idempotentHint": is_idempotent, "openWorldHint": true});
    tool
}

pub fn error(why: impl AsRef<str>) -> Value {
    json!({"error": why.as_ref()})
}

/// Refuses a call of a tool that is not listed, or with arguments that do not fit it.
pub fn check(tools: &[Value], name: &str, arguments: &Arguments) -> Result<(), Value> {
    let tool = tools
        .iter()
        .find(|tool| tool["name"] == name)
        .ok_or_else(|| error("this server has no such tool"))?;
    let problems = schema::problems(&tool["inputSchema"], arguments);
    let told: Vec<_> = problems.iter().map(|one| format!("{} {}", one.input, one.problem)).collect();
    if told.is_empty() {
        Ok(())
    } else {
        Err(error(format!("the arguments do not fit this tool, so nothing was done: {}", told.join("; "))))
    }
}

pub fn text<'a>(arguments: &'a Arguments, name: &str) -> &'a str {
    arguments.get(name).and_then(Value::as_str).unwrap_or_default()
}

pub fn pick(all: &Value, names: &[&str]) -> Value {
    Value::Object(names.iter().map(|name| ((*name).to_owned(), all[name].clone())).collect())
}

const DEFAULT_WAIT_S: u32 = 60;
const HOW_TO_RUN: &str = "Call run_workflow with a workflow's name, its inputs and a request_id of your own for this one \
    entry. One request_id saves at most once, so always repeat a call with the same one. Only the outcome done means \
    saved and checked. After running or waiting_for_approval, call get_run. After any other needs_review or not_sure_if_saved, hand the matter to a \
    person, and never enter it again by another way. After did_not_run, follow next_action.";

impl Tools for Arc<Service> {
    fn instructions(&self) -> &'static str {
        if self.may_run() {
            HOW_TO_RUN
        } else {
            "This server only reads: it lists taught workflows and the results of their runs."
        }
    }

    fn list(&self) -> Vec<Value> {
        let wait = json!({
            "type": "integer", "minimum": 0, "maximum": 600, "default": DEFAULT_WAIT_S,
            "description": "How long to wait for the result. The run goes on after that.",
        });
        let mut list = tool(
            "list_workflows",
            "List the tasks that this computer can do, with their inputs.",
            json!({}),
            &[],
        );
        list["outputSchema"] = listing_schema();
        let mut workflow = json!({"type": "string", "description": "A name from list_workflows."});
        if !self.entries.is_empty() {
            workflow["enum"] = self.entries.iter().map(|entry| entry.card.name.as_str()).collect();
        }
        let arguments = json!({
            "workflow": workflow,
            "inputs": {"type": "object", "description": "The inputs that list_workflows shows for it."},
            "request_id": {
                "type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9._:-]{3,127}$",
                "description": "Your id for this one entry. Use the same one for every repeat. Keep personal details out of it.",
            },
            "wait_seconds": wait,
        });
        let app = if self.production().is_some() { "the app" } else { "a practice app with made-up records" };
        let about = format!(
            "Make one entry in {app}: confirm the record, save at most once, and read the save back. \
             The outcome is done, needs_review, not_sure_if_saved, did_not_run or running."
        );
        let mut run =
            saving(tool("run_workflow", &about, arguments, &["workflow", "inputs", "request_id"]), true);
        let arguments = json!({"run_id": {"type": "string", "pattern": book::RUN_ID}, "wait_seconds": wait});
        let mut get =
            tool("get_run", "Get a run's result, waiting for it if need be.", arguments, &["run_id"]);
        (run["outputSchema"], get["outputSchema"]) = (contract::result_schema(), contract::result_schema());
        [list]
            .into_iter()
            .chain(self.may_run().then_some(run))
            .chain([get])
            .chain(older_tools::list(self))
            .chain(approvals::list(self))
            .chain(attended_tools::list(self))
            .chain(repair_tools::list(self))
            .collect()
    }

    fn call(&self, name: &str, mut arguments: Arguments) -> Result<Value, Value> {
        let named = self.entries.iter().find(|entry| entry.card.name == text(&arguments, "workflow"));
        if name == "run_workflow" && !self.may_run() {
            return Err(refusal(self, Reason::RunsDisabled));
        }
        if name == "run_workflow" && named.is_none() {
            return Err(refusal(self, Reason::UnknownWorkflow));
        }
        check(&self.list(), name, &arguments)?;
        let wait = arguments.get("wait_seconds").and_then(Value::as_f64).unwrap_or(DEFAULT_WAIT_S.into());
        let wait = Duration::try_from_secs_f64(wait).unwrap_or_default();
        let answer = match (name, named) {
            ("list_workflows", _) => Ok(listing(self)),
            ("run_workflow", Some(entry)) => {
                let inputs = arguments.get_mut("inputs").and_then(Value::as_object_mut).map(std::mem::take);
                let order = Order {
                    entry: Arc::clone(entry),
                    inputs: inputs.unwrap_or_default(),
                    request_id: Some(text(&arguments, "request_id").to_owned()),
                    url: None,
                };
                self.run(order, wait).map(|result| with_protected(self, result))
            }
            ("get_run", _) => get_run(self, text(&arguments, "run_id"), wait),
            ("list_approval_requests" | "answer_approval_request", _) => {
                approvals::call(self, name, &arguments)
            }
            ("get_repair_screen" | "teach_repair", _) => repair_tools::call(self, name, &arguments),
            _ if attended_tools::has(name) => {
                attended_tools::Call::new(self, name, &arguments).and_then(|call| call.act())
            }
            _ => older_tools::call(self, name, arguments),
        };
        answer.map_err(error)
    }

    fn needs_a_person(&self, name: &str) -> bool {
        self.is_attended() && attended_tools::has(name)
    }

    fn gate(&self, name: &str, arguments: &Arguments) -> Result<Gate, Value> {
        check(&self.list(), name, arguments)?;
        attended_tools::Call::new(self, name, arguments).and_then(|call| call.gate()).map_err(error)
    }

    fn close(&self) {
        Service::close(self);
    }
}

fn get_run(service: &Service, run_id: &str, wait: Duration) -> Result<Value, Failure> {
    let result = service.get(run_id, wait)?.ok_or("this server knows no run with that run_id")?;
    Ok(with_protected(service, result))
}

/// An error, since the call breaks the listed schema, and also a result that says what to do.
fn refusal(service: &Service, reason: Reason) -> Value {
    let mut result = Ending::from(reason).result(&service.subject());
    result["error"] = result["what_happened"].clone();
    result
}

/// Adds the run's local evidence, if the operator lets it out.
pub fn with_protected(service: &Service, mut result: Value) -> Value {
    if let Some(run_id) = result["run_id"].as_str().filter(|_| service.options.export_protected) {
        let dir = service.runs_dir.join(run_id);
        result["protected"] = json!({
            "run_dir": dir.to_string_lossy(),
            "report": openadapt_flow::read_document(dir.join("report.json")).ok(),
            "detail": openadapt_flow::host::program::read_private(&dir.join(REFUSAL_FILE)).ok(),
        });
    }
    result
}

fn listing(service: &Service) -> Value {
    let describe = |entry: &Arc<Entry>| {
        let mut item =
            if service.production().is_some() { older_tools::describe(service, entry) } else { json!({}) };
        let card = &entry.card;
        item["name"] = json!(card.name);
        item["purpose"] = json!(card.purpose);
        item["done_means"] = json!(card.done_means);
        item["inputs"] = card.schema(service.requires_all_inputs());
        item["changes_records"] = json!(card.changes_records);
        item["available"] = json!(entry.workflow.is_ok());
        item["approval_mode"] = json!(entry.approval_mode);
        item
    };
    let mut listing = json!({
        "mode": service.subject().mode,
        "run_tools_enabled": service.may_run(),
        "how_to_run": HOW_TO_RUN,
        "workflows": service.entries.iter().map(describe).collect::<Value>(),
    });
    match &service.source {
        Source::Sandbox(sandbox) => listing["sandbox"] = sandbox.describe(),
        Source::Bundles(production) => {
            listing["schema_version"] = json!(1);
            listing["lifecycle"] = json!("admission-derived");
            listing["protected_export_enabled"] = json!(service.options.export_protected);
            listing["synthetic_recorded_defaults_enabled"] = json!(production.recorded_defaults);
            listing["note"] =
                json!((!service.may_run()).then_some("Runs need a server started with --mode production."));
            if service.options.export_protected {
                listing["protected"] = json!({"bundles_dir": production.bundles.to_string_lossy()});
            }
        }
    }
    listing
}

fn listing_schema() -> Value {
    let (text, flag) = (json!({"type": "string"}), json!({"type": "boolean"}));
    let workflow = json!({
        "type": "object",
        "properties": {
            "name": text, "purpose": text, "done_means": text, "inputs": {"type": "object"},
            "available": flag, "changes_records": flag, "approval_mode": text,
        },
        "required": ["name", "purpose", "done_means", "inputs", "available"],
    });
    json!({
        "type": "object",
        "properties": {
            "mode": {"type": "string", "enum": ["sandbox", "attended", "production"]},
            "run_tools_enabled": flag,
            "how_to_run": text,
            "workflows": {"type": "array", "items": workflow},
        },
        "required": ["mode", "run_tools_enabled", "workflows"],
    })
}
