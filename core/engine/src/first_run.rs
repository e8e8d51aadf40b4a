//! An agent's first run of a task: what it is shown, which of its requests may leave, and whether the
//! store then holds exactly the expected record.
//!
//! Nothing has been demonstrated yet, so the [`Gate`] goes by the [`Task`] alone. Start there.

mod entries;
mod gate;
pub mod jit;
mod known;
mod listing;
mod open_record;
mod verdict;

pub use gate::{Gate, Press};
pub use known::Known;
pub use listing::{Control, Listing, Refs};
pub use verdict::{RecordCheck, check_edit, check_record, pin};

use oaf_model::Params;
use std::collections::BTreeSet;

/// A workflow's `origin` when an agent showed it.
pub const AGENT_RUN: &str = "agent_run";

/// What the operator said before the agent read any page. Every text has its parameters filled in.
#[derive(Clone, Debug, Default)]
pub struct Task {
    pub inputs: Params,
    /// Fields that the saved record must have.
    pub expect: Params,
    /// Texts by which the screen names the record.
    pub on_screen: Vec<String>,
    /// The agent may type any run of words from these, beside the above.
    pub phrases: Vec<String>,
    pub origins: Vec<String>,
    /// Patterns for the paths or RPC methods of posts that never write.
    pub harmless_posts: Vec<String>,
}

impl Task {
    /// Whether the screen is to name the record by this text.
    fn shows(&self, text: &str) -> bool {
        self.on_screen.iter().any(|shown| crate::text::mentions(&folded(shown), &folded(text)))
    }
}

/// The names in a template's `{name}`s.
pub fn placeholders(template: &str) -> BTreeSet<&str> {
    let is_a_name = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    template.split('{').skip(1).filter_map(|part| Some(part.split_once('}')?.0)).filter(is_a_name).collect()
}

/// A value that itself looks like `{name}` stays as it is.
pub fn fill(template: &str, values: &Params) -> String {
    let mut parts = template.split('{');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').and_then(|(name, rest)| Some((values.get(name)?, rest))) {
            Some((value, rest)) => filled.extend([value, rest]),
            None => filled.extend(["{", part]),
        }
    }
    filled
}

fn folded(text: &str) -> String {
    crate::text::tidy(text).to_lowercase()
}
