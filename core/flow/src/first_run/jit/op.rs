//! One step of an agent's action, in no maker's dialect.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OpKind {
    Click,
    DoubleClick,
    RightClick,
    Drag,
    Type,
    Press,
    Hotkey,
    Scroll,
    Wait,
    #[default]
    Observe,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Op {
    pub kind: OpKind,
    pub x: Option<i64>,
    pub y: Option<i64>,
    pub end_x: Option<i64>,
    pub end_y: Option<i64>,
    pub text: Option<String>,
    pub key: Option<String>,
    pub modifiers: Vec<String>,
    pub dx: i64,
    pub dy: i64,
    pub seconds: f64,
    /// A CSS selector. For `observe`, the address at which the browser must be.
    pub target: Option<String>,
    /// The text replaces what the field holds.
    pub fill: bool,
    /// For the agent to read.
    pub note: Option<String>,
}

/// An action that a program could not repeat exactly, or that is malformed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{action} is not supported: {reason}")]
#[non_exhaustive]
pub struct Unsupported {
    pub action: String,
    pub reason: String,
}

impl Unsupported {
    pub fn new(action: &str, reason: &str) -> Self {
        Self { action: action.to_owned(), reason: reason.to_owned() }
    }
}

impl Op {
    pub(super) fn of(kind: OpKind) -> Self {
        Self { kind, ..Self::default() }
    }

    pub(super) fn point(&self) -> Option<[i64; 2]> {
        self.x.zip(self.y).map(Into::into)
    }

    pub(super) fn at(self, point: Option<[i64; 2]>) -> Self {
        Self { x: point.map(|[x, _]| x), y: point.map(|[_, y]| y), ..self }
    }

    /// From names as xdotool, OpenAI or Playwright spell them. The key comes last.
    pub(super) fn keys<'k>(names: impl IntoIterator<Item = &'k str>) -> Result<Self, String> {
        let mut names: Vec<_> = names.into_iter().map(key_name).collect();
        let is_a_modifier = |name: &String| ["Control", "Alt", "Meta", "Shift"].contains(&name.as_str());
        let key = names
            .pop()
            .filter(|key| !key.is_empty() && !is_a_modifier(key) && names.iter().all(is_a_modifier));
        let key = key.ok_or("it must be one key, after any modifiers")?;
        let kind = if names.is_empty() { OpKind::Press } else { OpKind::Hotkey };
        // OpenAI writes every key in capitals, and means no Shift by that.
        let is_unshifted =
            kind == OpKind::Hotkey && key.len() == 1 && !names.iter().any(|name| name == "Shift");
        Ok(Self {
            key: Some(if is_unshifted { key.to_lowercase() } else { key }),
            modifiers: names,
            ..Self::of(kind)
        })
    }

    /// From a text such as `ctrl+a`.
    pub(super) fn chord(text: &str) -> Result<Self, String> {
        match text.strip_suffix('+').filter(|rest| rest.is_empty() || rest.ends_with('+')) {
            Some(modifiers) => Self::keys(modifiers.split_terminator('+').chain(["+"])),
            None => Self::keys(text.split('+')),
        }
    }
}

/// As in `KeyboardEvent.key`.
fn key_name(name: &str) -> String {
    match name.to_lowercase().replace('_', "").as_str() {
        "ctrl" | "control" | "controlormeta" => "Control",
        "alt" | "option" => "Alt",
        "meta" | "cmd" | "command" | "super" | "win" => "Meta",
        "shift" => "Shift",
        "enter" | "return" | "kpenter" => "Enter",
        "tab" => "Tab",
        "esc" | "escape" => "Escape",
        "space" | " " => "Space",
        "backspace" => "Backspace",
        "delete" | "del" => "Delete",
        "up" | "arrowup" => "ArrowUp",
        "down" | "arrowdown" => "ArrowDown",
        "left" | "arrowleft" => "ArrowLeft",
        "right" | "arrowright" => "ArrowRight",
        "home" => "Home",
        "end" => "End",
        "pageup" | "prior" => "PageUp",
        "pagedown" | "next" => "PageDown",
        _ => name,
    }
    .to_owned()
}
