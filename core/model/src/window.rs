//! The desktop window that a task is shown and run in.

use crate::is_default;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DesktopKind {
    #[default]
    Linux,
    Windows,
    Macos,
    Rdp,
    Citrix,
}

impl DesktopKind {
    pub const ALL: [Self; 5] = [Self::Linux, Self::Windows, Self::Macos, Self::Rdp, Self::Citrix];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Windows => "windows",
            Self::Macos => "macos",
            Self::Rdp => "rdp",
            Self::Citrix => "citrix",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }

    /// A remote desktop's client shows nothing else.
    pub fn is_pixels(self) -> bool {
        matches!(self, Self::Rdp | Self::Citrix)
    }
}

/// An empty text asks for nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WindowSpec {
    pub kind: DesktopKind,
    /// One of the names that its program goes by.
    #[serde(skip_serializing_if = "is_default")]
    pub app: String,
    /// Its whole title as a run begins, in which `*` stands for any text.
    #[serde(skip_serializing_if = "is_default")]
    pub title: String,
    /// It takes no input unless it shows this.
    #[serde(skip_serializing_if = "is_default")]
    pub readiness_text: String,
    /// The relay on the computer that shows it.
    #[serde(skip_serializing_if = "is_default")]
    pub agent_url: String,
    /// The buttons that are enabled only while the app holds an unsaved change. In a recording: all that were
    /// disabled at its end.
    #[serde(skip_serializing_if = "is_default")]
    pub unsaved_signs: Vec<String>,
}

impl WindowSpec {
    /// As an admission policy names it.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.kind.as_str(), self.app.to_lowercase())
    }

    /// Stands where a web app's address would, in the ledger and in reports.
    pub fn address(&self) -> String {
        format!("{}:{}", self.kind.as_str(), self.app.to_lowercase())
    }
}
