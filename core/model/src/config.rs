//! `deploy.yaml`: where a bundle runs, and under which rules.

use crate::is_default;
use crate::source::SourceConfig;
use crate::traffic::Shape;
use serde::{Deserialize, Serialize};

pub const DEPLOY_FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Profile {
    /// A rehearsal: the best outcome is `COMPLETED_UNVERIFIED`.
    Demo,
    /// Every save needs a record check.
    #[default]
    Standard,
    /// Needs an encrypted bundle, which this release cannot read, so a run is refused.
    Regulated,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalMode {
    /// Each save waits for a yes.
    #[default]
    EachItem,
    /// No save waits.
    NotGated,
    /// A save waits only if something about it is out of the ordinary.
    ProblemsOnly,
}

/// Who puts the checked save on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SaveSender {
    /// We do, once, on a fresh connection.
    #[default]
    Engine,
    /// The browser does, with its own client certificate, proxy and integrated sign-in. It may
    /// send again when a connection drops, which the read-back then reports.
    Browser,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Deployment {
    #[serde(skip_serializing_if = "is_default")]
    pub deploy_format: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// When set, only the bundle with this digest runs.
    #[serde(skip_serializing_if = "is_default")]
    pub bundle_digest: Option<String>,
    /// What a draft still lacks. A file that lists anything here is refused.
    #[serde(skip_serializing_if = "is_default")]
    pub unresolved: Vec<serde_json::Value>,
    pub backend: Backend,
    #[serde(skip_serializing_if = "is_default")]
    pub effects: SourceConfig,
    #[serde(skip_serializing_if = "is_default")]
    pub actuation: crate::direct::Actuation,
    #[serde(skip_serializing_if = "is_default")]
    pub runtime: Runtime,
    #[serde(skip_serializing_if = "is_default")]
    pub fence: FenceConfig,
    #[serde(skip_serializing_if = "is_default")]
    pub policy: PolicySection,
    #[serde(skip_serializing_if = "is_default")]
    pub approvers: ApproversSection,
    #[serde(skip_serializing_if = "is_default")]
    pub worklist: WorklistSection,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorklistSection {
    /// How many rows the app can take at once.
    #[serde(skip_serializing_if = "is_default")]
    pub max_workers: Option<usize>,
    pub on_halt: OnHalt,
}

/// What a list does when a row stops with nothing written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnHalt {
    #[default]
    Stop,
    SkipUnwritten,
}

/// Whose signed answers count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApproversSection {
    pub root_public_key: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub key_dir: Option<String>,
    /// The number and hash of an entry that the roster must still hold.
    #[serde(skip_serializing_if = "is_default")]
    pub head: Option<(usize, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicySection {
    /// The name of a built-in policy, or the path of a file. A program that fails it does not run.
    pub policy: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Backend {
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub headed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub browser_cdp_endpoint: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub browser_page_url: Option<String>,
    /// Width and height of a headless browser, in place of the demonstration's.
    #[serde(skip_serializing_if = "is_default")]
    pub viewport: Option<[u32; 2]>,
    /// The file of a saved session.
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// The folder of a program that signs in.
    #[serde(skip_serializing_if = "is_default")]
    pub sign_in: Option<String>,
    /// This and the rest choose a desktop window, each as the flag of its name does.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub window_title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub linux_app: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub linux_window_title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub macos_app: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub macos_window_title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rdp_window: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rdp_window_title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rdp_host: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rdp_readiness_text: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub agent_url: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Runtime {
    #[serde(skip_serializing_if = "is_default")]
    pub profile: Option<Profile>,
    #[serde(skip_serializing_if = "is_default")]
    pub approval_mode: Option<ApprovalMode>,
    /// The ledger's file.
    #[serde(skip_serializing_if = "is_default")]
    pub ledger: Option<String>,
    /// The folder with the OCR models.
    #[serde(skip_serializing_if = "is_default")]
    pub ocr_models: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FenceConfig {
    /// Requests that the demonstration did not show and that never write, such as a token refresh.
    #[serde(skip_serializing_if = "is_default")]
    pub harmless: Vec<Shape>,
    #[serde(skip_serializing_if = "is_default")]
    pub save_sender: SaveSender,
}
