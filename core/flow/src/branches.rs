//! Programs with branches (`docs/branches.md`): made of several recordings, taught a stop's fix, or mined.

mod mining;
mod questions;
mod teaching;

pub use mining::{MineOptions, Mined, Mining, mine};
pub use oaf_engine::induce::{Doubt, Question};
pub use questions::Disambiguation;
pub use teaching::{Taught, TeachOptions, teach};

use crate::Draft;
use crate::error::{Result, invalid};
use oaf_engine::induce::MOST_DEMONSTRATIONS;
use oaf_model::recording::Recording;
use oaf_model::workflow::Workflow;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InduceOptions {
    pub recordings: Vec<PathBuf>,
    /// The bundle folder to make.
    pub out: PathBuf,
    pub name: String,
    /// As for [`crate::CompileOptions`].
    pub no_audit: bool,
    /// Also find out which recordings the program could not do without.
    pub held_out: bool,
}

impl InduceOptions {
    pub fn new(recordings: Vec<PathBuf>, out: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        Self { recordings, out: out.into(), name: name.into(), ..Self::default() }
    }
}

/// A program, or else what to record next.
#[non_exhaustive]
pub struct Induction {
    pub draft: Option<Draft>,
    pub doubts: Vec<Doubt>,
    /// If asked for: each recording, and whether the others alone give the same steps.
    pub held_out: Vec<(PathBuf, bool)>,
}

/// Writes nothing; [`Draft::accept`] does.
pub fn induce(options: &InduceOptions) -> Result<Induction> {
    let InduceOptions { recordings: folders, out, name, no_audit, held_out } = options;
    if name.trim().is_empty() {
        return Err(invalid("the program's name is empty"));
    }
    if !(2..=MOST_DEMONSTRATIONS).contains(&folders.len()) {
        return Err(invalid(format!(
            "give 2 to {MOST_DEMONSTRATIONS} recordings; `compile` takes a single one"
        )));
    }
    oaf_store::bundle::check_target(out).map_err(invalid)?;
    let recordings = folders.iter().map(|it| read(it)).collect::<Result<Vec<_>>>()?;
    let program = match oaf_engine::induce::induce(&recordings, name, !no_audit) {
        Ok(program) => program,
        Err(doubts) => return Ok(Induction { draft: None, doubts, held_out: Vec::new() }),
    };
    let outline = |program: &Workflow| {
        let each = program
            .steps
            .iter()
            .map(|it| (it.intent.clone(), it.forks(), it.then.len(), it.dialog.is_some()));
        each.collect::<Vec<_>>()
    };
    let is_covered = |at: usize| {
        let others = [&recordings[..at], &recordings[at + 1..]].concat();
        oaf_engine::induce::induce(&others, name, !no_audit).is_ok_and(|it| outline(&it) == outline(&program))
    };
    let tried = folders.iter().enumerate().filter(|_| *held_out);
    let held_out = tried.map(|(at, folder)| (folder.clone(), is_covered(at))).collect();
    let first = recordings.into_iter().next().map(|(_, recording)| recording).unwrap_or_default();
    let mut draft = Draft::of(program, first, name, out);
    draft.encrypted = folders.iter().any(|it| oaf_store::vault::is_sealed(it));
    Ok(Induction { draft: Some(draft), doubts: Vec::new(), held_out })
}

/// The recording, and what messages call it.
fn read(folder: &Path) -> Result<(String, Recording)> {
    Ok((folder.display().to_string(), oaf_store::recording::read(folder).map_err(invalid)?))
}
