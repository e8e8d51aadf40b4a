//! Saving by the request that the app's own page would send, with no browser.
//!
//! [`propose`] works the request out from a recording, and a person admits it. In a run, `visit` takes the
//! program's steps through the pages as the server sends them, `fill` or `form` makes the request, and
//! `run/direct.rs` takes it through the life of a save.

mod cookies;
mod describe;
mod explain;
pub(crate) mod fill;
pub(crate) mod form;
mod html;
mod propose;
pub(crate) mod read;
pub(crate) mod visit;
mod wire;
pub(crate) mod written;

pub use describe::describe;
pub use propose::propose;
pub use wire::wire;
pub use written::{Actuator, check_written};

use crate::request::{Raw, parse};
use oaf_model::canon;
use oaf_model::direct::ApiBinding;
use oaf_model::ledger::Delivery;
use oaf_model::session::Session;
use oaf_model::traffic::Request;
use oaf_model::workflow::{Step, Workflow};
use serde_json::json;
use std::time::Duration;

/// Why the request cannot be made, as a clause.
pub(crate) type Result<T> = std::result::Result<T, String>;

/// One HTTP request. Not `Debug`, because it holds tokens.
#[derive(Clone, Default)]
pub struct Call {
    pub method: String,
    pub url: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// In place of the transport's own deadline.
    pub limit: Option<Duration>,
    navigation: bool,
    /// What an approval is bound to: every part but the tokens and times, which differ at each load.
    pub(crate) lasting: Vec<(String, String)>,
}

pub struct Reply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub trait Transport {
    /// Once, on a fresh connection, following no redirect. The error says whether anything can have left.
    fn send(&mut self, call: &Call) -> std::result::Result<Reply, Delivery>;
}

/// What a run needs to make a direct request.
pub struct Direct<'a> {
    pub transport: &'a mut dyn Transport,
    /// A run that goes the direct way leaves its cookies here.
    pub session: &'a mut Session,
    /// Without one, a hand-written binding is not used.
    pub actuator: Option<&'a Actuator>,
    /// Why this run cannot use a recorded binding.
    pub needs_the_screen: Option<&'static str>,
    /// Random, for a request that names itself.
    pub seed: String,
}

impl Call {
    pub(crate) fn parsed(&self) -> Request {
        let content_type = header(&self.headers, "content-type").unwrap_or_default();
        let (method, url, body) = (self.method.as_str(), self.url.as_str(), self.body.as_slice());
        parse(Raw { method, url, content_type, body, navigation: self.navigation })
    }

    fn or_header(&mut self, name: &str, value: &str) {
        if header(&self.headers, name).is_none() {
            self.headers.push((name.to_owned(), value.to_owned()));
        }
    }
}

fn header<'h>(headers: &'h [(String, String)], name: &str) -> Option<&'h str> {
    headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
}

/// What an admission is bound to: the binding, and all of the program that says what is done and checked.
pub fn spec_digest(workflow: &Workflow, binding: &ApiBinding) -> String {
    const UNBOUND: [&str; 11] = [
        "manifest",
        "schema_version",
        "program_format",
        "name",
        "created_at",
        "notes",
        "params",
        "param_specs",
        "undo_steps",
        "for_each",
        "data_sources",
    ];
    let mut program = workflow.clone();
    program.steps.iter_mut().for_each(|step| step.api_binding = None);
    let mut program = json!(program);
    program.as_object_mut().into_iter().for_each(|all| all.retain(|key, _| !UNBOUND.contains(&key.as_str())));
    canon::sha256(canon::utf8(&json!([program, ApiBinding { admission: None, ..binding.clone() }])))
}

/// Whether a person has admitted this binding, in this program as it is now.
pub fn is_admitted(workflow: &Workflow, binding: &ApiBinding) -> bool {
    binding.admission.as_ref().is_some_and(|given| given.spec_digest == spec_digest(workflow, binding))
}

/// A hand-written binding may bring the step's record checks.
pub(crate) fn adopt_checks(step: &mut Step) {
    if let Some(binding) = step.api_binding.as_ref().filter(|_| step.effects.is_empty()) {
        step.effects = binding.effects.clone();
    }
}

#[cfg(test)]
mod tests;
