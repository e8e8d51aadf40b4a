//! `guard.yaml`, as it is written.

use crate::config::{ApprovalMode, SaveSender};
use serde::Deserialize;
use serde_json::Value;
use std::path::PathBuf;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub schema_version: String,
    pub app_url: String,
    pub verify: PathBuf,
    pub screen_selector: Option<String>,
    pub not_saves: Option<Vec<Listed>>,
    pub approval: Option<ApprovalMode>,
    pub observe_only: Option<bool>,
    pub response_wait_s: Option<f64>,
    pub linger_s: Option<f64>,
    pub allow_origins: Option<Vec<String>>,
    pub allow_text: Option<Vec<Value>>,
    pub write_adapter: Option<String>,
    pub teach: Option<Teach>,
    pub save_origins: Option<Vec<String>>,
    pub save_sender: Option<SaveSender>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listed {
    pub method: String,
    pub path: String,
    pub origin: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Teach {
    pub dir: PathBuf,
    pub name: Option<String>,
    pub inputs: Option<Vec<String>>,
    // The Python openadapt-flow's, which are taken and not needed.
    #[serde(rename = "instruction")]
    _instruction: Option<Value>,
    #[serde(rename = "key_dir")]
    _key_dir: Option<Value>,
    #[serde(rename = "policy")]
    _policy: Option<Value>,
    #[serde(rename = "db")]
    _db: Option<Value>,
    #[serde(rename = "complete_read")]
    _complete_read: Option<Value>,
}
