//! An agent that is a Claude model, on the user's own key.

mod api;
mod grounder;

pub(crate) use grounder::ClaudeGrounder;

use super::harness::failed;
use super::{Acted, Agent, Fault, FaultKind, Harness, Listing, ModelCall, Prices, Request, Usage};
use crate::error::{Result, invalid};
use api::Api;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use std::time::Instant;

const SYSTEM: &str = include_str!("claude/system.txt");
const TOOLS: &str = include_str!("claude/tools.json");

/// Not `Debug`, because it may hold the key.
#[derive(Clone, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ClaudeAgent {
    pub model: String,
    /// `selective`: a screenshot when the model asks, and after the save. `every_turn`: after each input too.
    pub vision: String,
    pub effort: Option<String>,
    pub max_turns: usize,
    /// No call is made, and no answer acted on, once this much is spent. The call that passes it is still paid for.
    pub max_cost_usd: f64,
    pub max_tokens: u32,
    /// Needed for a model whose prices are not built in.
    pub prices: Option<Prices>,
    /// By default `ANTHROPIC_BASE_URL`, or else Anthropic's own.
    pub base_url: Option<String>,
    /// By default `ANTHROPIC_API_KEY`.
    pub api_key: Option<String>,
    pub principal_id: Option<String>,
}

impl Default for ClaudeAgent {
    fn default() -> Self {
        Self {
            model: "claude-opus-5-5".to_owned(),
            vision: "selective".to_owned(),
            effort: Some("medium".to_owned()),
            max_turns: 40,
            max_cost_usd: 2.0,
            max_tokens: 8000,
            prices: None,
            base_url: None,
            api_key: None,
            principal_id: None,
        }
    }
}

impl ClaudeAgent {
    fn prices(&self) -> Result<Prices> {
        let prices = match (self.prices, self.model.as_str()) {
            (Some(prices), _) => prices,
            (_, "claude-opus-5-5") => Prices::new(4.0, 20.0, 5.0, 0.2),
            (_, "claude-sonnet-5-5") => Prices::new(2.0, 10.0, 2.5, 0.2),
            (_, model) => {
                return Err(invalid(format!(
                    "the cost cap needs the prices of {model}; give them with --prices"
                )));
            }
        };
        let all = [prices.input, prices.output, prices.cache_write, prices.cache_read, self.max_cost_usd];
        if all.iter().all(|amount| amount.is_finite() && *amount >= 0.0) {
            Ok(prices)
        } else {
            Err(invalid("the prices and the cost cap must be amounts of zero or more"))
        }
    }

    /// History is only ever added to, so each call reads all but its last turn from the cache.
    fn body(&self, messages: &[Value]) -> Value {
        let cached = json!({"type": "ephemeral"});
        let mut messages = messages.to_vec();
        if let Some(block) = messages.last_mut().and_then(|last| last["content"].as_array_mut()?.last_mut()) {
            block["cache_control"] = cached.clone();
        }
        let mut body = json!({
            "model": self.model,
            "max_tokens": self.max_tokens,
            "system": [{"type": "text", "text": SYSTEM, "cache_control": cached}],
            "tools": TOOLS.parse::<Value>().unwrap_or_default(),
            "messages": messages,
        });
        if let Some(effort) = self.effort.as_ref().filter(|effort| !effort.is_empty()) {
            body["output_config"] = json!({"effort": effort});
        }
        body
    }

    fn use_tool(&self, call: &Value, harness: &Harness) -> std::result::Result<Vec<Value>, Fault> {
        let given = |name: &str| call["input"][name].as_str();
        let needed = |name: &str| {
            given(name)
                .ok_or_else(|| Fault::new(FaultKind::Missed, format!("`{name}` must be given, as a string")))
        };
        let Acted { page, notes, mut picture } = match call["name"].as_str().unwrap_or_default() {
            "observe" => Acted { page: harness.observe()?, ..Acted::default() },
            "screenshot" => return Ok(vec![image(&harness.screenshot()?)]),
            "click" if call["input"]["double"] == true => harness.double_click(needed("ref")?)?,
            "click" => harness.click(needed("ref")?)?,
            "type_text" => {
                harness.type_text(needed("text")?, given("ref").filter(|given| !given.is_empty()))?
            }
            "press_key" => harness.press(needed("key")?)?,
            _ => return Err(Fault::new(FaultKind::Missed, "there is no such tool")),
        };
        if self.vision == "every_turn" && picture.is_none() {
            picture = Some(harness.screenshot()?);
        }
        Ok(notes
            .iter()
            .map(|note| text(note))
            .chain([listed(&page)])
            .chain(picture.as_deref().map(image))
            .collect())
    }

    /// The tools' results, or none once the model has said that it is done.
    fn answer(
        &self,
        calls: &[&Value],
        harness: &Harness,
        usage: &mut Usage,
    ) -> std::result::Result<Option<Vec<Value>>, Fault> {
        let (mut results, mut has_failed) = (Vec::new(), false);
        for call in calls {
            let content = if has_failed {
                Err(Fault::new(FaultKind::Missed, "an earlier call of this turn failed"))
            } else if call["name"] == "finish" {
                (usage.finished, usage.summary) =
                    (true, call["input"]["summary"].as_str().map(str::to_owned));
                return Ok(None);
            } else {
                self.use_tool(call, harness)
            };
            has_failed = content.is_err();
            usage.tool_errors += usize::from(has_failed);
            let content = match content {
                Err(fault) if matches!(fault.kind(), FaultKind::Refused | FaultKind::Failed) => {
                    return Err(fault);
                }
                content => content.unwrap_or_else(|fault| vec![text(&format!("Not done: {fault}"))]),
            };
            results.push(json!({"type": "tool_result", "tool_use_id": call["id"], "content": content, "is_error": has_failed}));
        }
        Ok(Some(results))
    }
}

impl Agent for ClaudeAgent {
    fn check(&self) -> Result<()> {
        if !["selective", "every_turn"].contains(&self.vision.as_str()) {
            return Err(invalid(format!(
                "vision {:?} is not supported; use selective or every_turn",
                self.vision
            )));
        }
        self.prices().and_then(|_| Api::new(self.base_url.as_deref(), self.api_key.as_deref())).map(drop)
    }

    fn principal(&self) -> Option<String> {
        self.principal_id.clone()
    }

    fn drive(
        &mut self,
        request: &Request,
        harness: &Harness,
        usage: &mut Usage,
    ) -> std::result::Result<(), Fault> {
        let api = Api::new(self.base_url.as_deref(), self.api_key.as_deref()).map_err(failed)?;
        (usage.agent, usage.model, usage.vision) =
            ("claude".to_owned(), Some(self.model.clone()), Some(self.vision.clone()));
        usage.prices = Some(self.prices().map_err(failed)?);
        let task = format!("Task: {}\nInputs: {}", request.instruction, json!(request.inputs));
        let mut messages =
            vec![json!({"role": "user", "content": [text(&task), listed(&harness.observe()?)]})];
        let mut images = 0;
        let within_cap = |usage: &Usage| match usage.cost_usd() {
            spent if spent < self.max_cost_usd => Ok(()),
            spent => Err(Fault::new(
                FaultKind::OverBudget,
                format!("the model has cost ${spent:.4}, and the cost cap is ${}", self.max_cost_usd),
            )),
        };
        within_cap(usage)?;
        for turn in 1..=self.max_turns {
            let began = Instant::now();
            let reply = api.send(&self.body(&messages), &|| harness.is_canceled()).map_err(failed)?;
            let tokens = |name: &str| reply["usage"][name].as_u64().unwrap_or_default();
            let stop_reason = reply["stop_reason"].as_str().unwrap_or_default();
            usage.calls.push(ModelCall {
                turn,
                input_tokens: tokens("input_tokens"),
                output_tokens: tokens("output_tokens"),
                cache_creation_input_tokens: tokens("cache_creation_input_tokens"),
                cache_read_input_tokens: tokens("cache_read_input_tokens"),
                seconds: began.elapsed().as_secs_f64(),
                stop_reason: Some(stop_reason.to_owned()),
                images_in_request: images,
            });
            within_cap(usage)?;
            let calls: Vec<_> = reply["content"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|block| block["type"] == "tool_use")
                .collect();
            // Thinking blocks must go back as they came.
            messages.push(json!({"role": "assistant", "content": reply["content"]}));
            match stop_reason {
                "tool_use" | "end_turn" if !calls.is_empty() => {}
                "end_turn" | "stop_sequence" => return Ok(()),
                // A tool call that was cut off must not be run.
                other => return Err(failed(format!("the model stopped with the reason {other:?}"))),
            }
            let Some(results) = self.answer(&calls, harness, usage)? else { return Ok(()) };
            let blocks = results.iter().filter_map(|result| result["content"].as_array()).flatten();
            images += blocks.filter(|block| block["type"] == "image").count() as u64;
            messages.push(json!({"role": "user", "content": results}));
        }
        Err(Fault::new(
            FaultKind::OverBudget,
            format!("the model was not done after {} turns", self.max_turns),
        ))
    }
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The page cannot close its own quotation.
fn listed(page: &Listing) -> Value {
    let safe = page.text.replace("</", "< /");
    text(&format!("<page>\n{safe}\n</page>"))
}

fn image(png: &[u8]) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BASE64_STANDARD.encode(png)}})
}
