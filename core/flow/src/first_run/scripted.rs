//! An agent that follows a list of steps, and calls no model.

use super::{Agent, Fault, FaultKind, Harness, Request, Usage};
use crate::error::{Result, invalid};
use oaf_engine::first_run::fill;
use oaf_engine::text::quoted;
use oaf_model::parse;
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// How long a control may take to appear.
const FIND_LIMIT: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptedAgent {
    steps: Vec<Step>,
    principal_id: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    click: Option<String>,
    #[serde(default)]
    double: bool,
    #[serde(rename = "type")]
    text: Option<String>,
    into: Option<String>,
    near: Option<String>,
    press: Option<String>,
}

impl ScriptedAgent {
    /// From `{"steps": [...]}` or the bare list. A step is `{click, near, double}`, `{type, into, near}` or `{press}`.
    pub fn new(script: Value) -> Result<Self> {
        let script = if script.is_array() { json!({"steps": script}) } else { script };
        let agent: Self =
            parse::typed(script).map_err(|why| invalid(format!("the agent's script: {why}")))?;
        let is_unclear = |step: &Step| {
            [&step.click, &step.text, &step.press].iter().filter(|one| one.is_some()).count() != 1
                || (step.into.is_some() && step.text.is_none())
        };
        match agent.steps.iter().position(is_unclear) {
            Some(at) => {
                Err(invalid(format!("step {} of the script needs one of click, type and press", at + 1)))
            }
            None => Ok(agent),
        }
    }

    /// The name of the control that each step uses.
    pub(crate) fn controls(&self) -> Vec<String> {
        self.steps.iter().filter_map(|step| step.click.clone().or(step.into.clone())).collect()
    }
}

impl Step {
    fn take(&self, request: &Request, harness: &Harness) -> std::result::Result<(), Fault> {
        let filled = |text: &Option<String>| text.as_deref().map(|text| fill(text, &request.inputs));
        let (near, text) = (filled(&self.near), filled(&self.text));
        let found = filled(&self.click).or(filled(&self.into)).map(|name| {
            let (page, near) = (harness.observe()?, near.as_deref());
            let field = text.as_ref().and_then(|_| page.find_field(&name, near));
            field.or_else(|| page.find(&name, near)).map(|control| control.reference.clone()).ok_or_else(
                || {
                    let near = near.map(|near| format!(" near {}", quoted(near))).unwrap_or_default();
                    Fault::new(
                        FaultKind::Missed,
                        format!("no single control is named {}{near}", quoted(&name)),
                    )
                },
            )
        });
        match (found.transpose()?, text, &self.press) {
            (reference, Some(text), _) => harness.type_text(&text, reference.as_deref()),
            (Some(reference), ..) if self.double => harness.double_click(&reference),
            (Some(reference), ..) => harness.click(&reference),
            (.., key) => harness.press(key.as_deref().unwrap_or_default()),
        }
        .map(drop)
    }
}

impl Agent for ScriptedAgent {
    fn drive(
        &mut self,
        request: &Request,
        harness: &Harness,
        usage: &mut Usage,
    ) -> std::result::Result<(), Fault> {
        usage.agent = "scripted".to_owned();
        for (number, step) in (1..).zip(&self.steps) {
            let began = Instant::now();
            while let Err(fault) = step.take(request, harness) {
                if !matches!(fault.kind(), FaultKind::Missed | FaultKind::StaleRef)
                    || began.elapsed() > FIND_LIMIT
                {
                    return Err(Fault::new(fault.kind(), format!("step {number}: {fault}")));
                }
                std::thread::sleep(LOOK_AGAIN);
            }
        }
        usage.finished = true;
        Ok(())
    }

    fn principal(&self) -> Option<String> {
        self.principal_id.clone().or_else(|| Some("agent:scripted".to_owned()))
    }
}
