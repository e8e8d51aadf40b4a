//! What an agent is asked, and what it says that it spent.

use super::{Fault, Harness};
use oaf_model::Params;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Request {
    pub task_id: String,
    /// The prompt, with its parameters filled in.
    pub instruction: String,
    pub inputs: Params,
}

/// Does a task through a [`Harness`]. The store, and not the agent's word, says whether it was done.
pub trait Agent {
    /// Notes in `usage` what it spends, also when it fails.
    fn drive(&mut self, request: &Request, harness: &Harness, usage: &mut Usage) -> Result<(), Fault>;

    /// Fails if it could not work, before a browser is opened.
    fn check(&self) -> crate::Result<()> {
        Ok(())
    }

    /// Whoever goes by this name may not confirm or admit what the agent showed.
    fn principal(&self) -> Option<String> {
        None
    }
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_write: f64,
    pub cache_read: f64,
}

impl Prices {
    pub fn new(input: f64, output: f64, cache_write: f64, cache_read: f64) -> Self {
        Self { input, output, cache_write, cache_read }
    }
}

/// One answered request to a model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ModelCall {
    pub turn: usize,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub seconds: f64,
    pub stop_reason: Option<String>,
    pub images_in_request: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    pub agent: String,
    pub model: Option<String>,
    pub vision: Option<String>,
    pub calls: Vec<ModelCall>,
    pub prices: Option<Prices>,
    /// The agent said that it was done.
    pub finished: bool,
    pub summary: Option<String>,
    pub tool_errors: usize,
}

impl Usage {
    pub fn cost_usd(&self) -> f64 {
        let prices = self.prices.unwrap_or_default();
        let of_call = |call: &ModelCall| {
            call.input_tokens as f64 * prices.input
                + call.output_tokens as f64 * prices.output
                + call.cache_creation_input_tokens as f64 * prices.cache_write
                + call.cache_read_input_tokens as f64 * prices.cache_read
        };
        self.calls.iter().map(of_call).fold(0.0, |sum, cost| sum + cost) / 1e6
    }

    /// With its totals.
    pub fn to_json(&self) -> Value {
        let total = |of: fn(&ModelCall) -> u64| self.calls.iter().map(of).fold(0, u64::saturating_add);
        let prompt = [
            ("input_tokens", total(|call| call.input_tokens)),
            ("cache_creation_input_tokens", total(|call| call.cache_creation_input_tokens)),
            ("cache_read_input_tokens", total(|call| call.cache_read_input_tokens)),
        ];
        let mut all = json!(self);
        prompt.iter().for_each(|(name, tokens)| all[*name] = json!(tokens));
        all["prompt_tokens"] = json!(prompt.iter().map(|(_, tokens)| *tokens).fold(0, u64::saturating_add));
        all["output_tokens"] = json!(total(|call| call.output_tokens));
        all["images_in_requests"] = json!(total(|call| call.images_in_request));
        all["model_calls"] = json!(self.calls.len());
        all["model_seconds"] = json!(self.calls.iter().fold(0.0, |sum, call| sum + call.seconds));
        all["cost_usd"] = json!((self.cost_usd() * 1e6).round() / 1e6);
        all
    }
}
