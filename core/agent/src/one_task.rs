//! A server with one tool: a task that `compile-agent` has admitted.

use crate::tools::{Arguments, Tools, error};
use crate::{Closing, lock, mcp};
use openadapt_flow::first_run::Compiler;
use openadapt_flow::{WarmBrowser, params_from_json};
use serde_json::{Map, Value, json};
use std::sync::{Arc, Mutex};

const REQUEST_ID: &str = "request_id";

struct OneTask {
    compiler: Compiler,
    /// Also makes runs take turns.
    browser: Mutex<WarmBrowser>,
}

/// Serves one client on standard input and output, until it leaves or `stop` says so.
pub fn serve_task(compiler: Compiler, stop: &dyn Fn() -> bool) -> Result<(), String> {
    let closing = Closing::default();
    let seen = closing.clone();
    let task = OneTask { compiler: compiler.with_cancel(move || seen.is_set()), browser: Mutex::default() };
    mcp::serve(Arc::new(task), &closing, stop)
}

impl Tools for OneTask {
    fn instructions(&self) -> &'static str {
        "The one tool makes one checked entry. Only `verified: true` means that it was saved and read back."
    }

    fn list(&self) -> Vec<Value> {
        let params = self.compiler.params();
        let mut properties: Map<_, _> =
            params.iter().map(|name| (name.clone(), json!({"type": "string"}))).collect();
        let once = "An id for this one entry. Give the same one in every repeat: one id saves at most once.";
        properties.insert(REQUEST_ID.to_owned(), json!({"type": "string", "description": once}));
        let advice =
            "After RECONCILIATION_REQUIRED it may have saved: tell a person, and never enter it again.";
        vec![json!({
            "name": self.compiler.tool_name(),
            "description": format!("{}\n\n{advice}", self.compiler.prompt()),
            "inputSchema": {"type": "object", "properties": properties, "required": params, "additionalProperties": false},
        })]
    }

    fn call(&self, name: &str, arguments: Arguments) -> Result<Value, Value> {
        if name != self.compiler.tool_name() {
            return Err(error("this server has no such tool"));
        }
        let mut params =
            params_from_json(&json!(arguments).to_string()).map_err(|why| error(why.to_string()))?;
        let request_id = params.remove(REQUEST_ID);
        let run = self.compiler.run(&params, request_id.as_deref(), Some(&mut lock(&self.browser)));
        let run = run.map_err(|why| error(why.to_string()))?;
        // The reason for a stop may quote the screen, so it stays in the run's folder.
        Ok(json!({
            "status": run.status,
            "verified": run.verified,
            "model_calls": run.model_calls,
            "request_id": run.request_id,
            "approval_mode": run.approval_mode,
            "run": run.run_dir.as_deref().and_then(|dir| dir.file_name()?.to_str()),
        }))
    }

    fn close(&self) {
        *lock(&self.browser) = WarmBrowser::new();
    }
}
