//! Looks through recordings of people at work for dialogs that a program does not know.

use super::teaching::{Pupil, write_json};
use crate::error::{Result, invalid};
use crate::repair::{DEFAULT_STORE, Source};
use oaf_engine::induce::{Doubt, Fix, Lesson};
use serde::Serialize;
use std::path::{Path, PathBuf};

const MOST_RECORDINGS: usize = 10_000;
const MOST_DEPTH: usize = 4;
const MOST_KINDS: usize = 100;
/// Of the recordings that show a branch, those that its candidate keeps.
const MOST_EVIDENCE: usize = 5;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MineOptions {
    /// Holds the recordings, up to four folders deep.
    pub folder: PathBuf,
    pub bundle: PathBuf,
    /// A new folder for `mining.json` and the proposed bundles.
    pub out: PathBuf,
    /// How many recordings must show a branch.
    pub min_support: usize,
    pub store: PathBuf,
}

impl MineOptions {
    pub fn new(folder: impl Into<PathBuf>, bundle: impl Into<PathBuf>, out: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            bundle: bundle.into(),
            out: out.into(),
            min_support: 2,
            store: DEFAULT_STORE.into(),
        }
    }
}

/// `mining.json`
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Mining {
    pub mining_format: u32,
    /// How many recordings show nothing that the program lacks.
    pub covered: usize,
    /// The most frequent first.
    pub branches: Vec<Mined>,
    /// Each recording that shows something other than a branch, and what.
    pub set_aside: Vec<(String, String)>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Mined {
    pub added: Vec<String>,
    pub recordings: Vec<String>,
    /// Not set if too few recordings show it, or `disputed`.
    pub candidate_id: Option<String>,
    /// Others answered the same dialog in another way.
    pub disputed: bool,
}

/// Each branch that enough recordings show becomes a repair candidate. No program changes.
pub fn mine(options: &MineOptions) -> Result<Mining> {
    let MineOptions { folder, bundle, out, min_support, store } = options;
    let pupil = Pupil::read(bundle, out)?;
    oaf_store::recording::check_target(out).map_err(invalid)?;
    let mut folders = Vec::new();
    find(folder, 0, &mut folders)?;
    if folders.is_empty() {
        return Err(invalid(format!("{} holds no recording", folder.display())));
    }
    let mut mining = Mining { mining_format: 1, ..Mining::default() };
    let mut kinds: Vec<(Lesson, Vec<PathBuf>, bool)> = Vec::new();
    for folder in folders {
        let first = |doubts: Vec<Doubt>| doubts.into_iter().next().map(|it| it.reason).unwrap_or_default();
        let learnt = super::read(&folder).map_err(|why| why.to_string()).and_then(|(label, recording)| {
            let fix = Fix::of(&pupil.program, &label, recording).map_err(first)?;
            Ok((fix.teach(&pupil.program, None).map_err(first)?, fix))
        });
        let (lesson, fix) = match learnt {
            Ok((lesson, _)) if lesson.added.is_empty() => {
                mining.covered += 1;
                continue;
            }
            Ok(learnt) if kinds.len() < MOST_KINDS => learnt,
            other => {
                let why = other.err().unwrap_or(format!("{MOST_KINDS} branches have been found already"));
                mining.set_aside.push((folder.display().to_string(), why));
                continue;
            }
        };
        let (mut is_known, mut is_disputed) = (false, false);
        for (known, folders, disputed) in &mut kinds {
            match fix.teach(&known.program, None) {
                Ok(more) if more.added.is_empty() && known.added.len() == lesson.added.len() => {
                    folders.push(folder.clone());
                    is_known = true;
                }
                Err(doubts) if doubts.iter().any(|it| it.code == "different_answers") => {
                    (*disputed, is_disputed) = (true, true)
                }
                _ => {}
            }
        }
        kinds.extend((!is_known).then_some((lesson, vec![folder], is_disputed)));
    }
    kinds.sort_by_key(|(_, folders, _)| std::cmp::Reverse(folders.len()));
    for (number, (Lesson { program, added, allowed, .. }, folders, disputed)) in (1..).zip(kinds) {
        let mut candidate_id = None;
        if folders.len() >= *min_support && !disputed {
            let proposed = out.join(format!("branch-{number}"));
            pupil.write(&program, &proposed, folders.iter())?;
            let evidence = folders.iter().take(MOST_EVIDENCE).cloned().collect();
            candidate_id = Some(pupil.register(&proposed, store, Source::Mined, evidence)?.candidate_id);
        }
        let recordings = folders.iter().map(|folder| folder.display().to_string()).collect();
        mining.branches.push(Mined { added: [added, allowed].concat(), recordings, candidate_id, disputed });
    }
    write_json(&out.join("mining.json"), &mining).map(|()| mining)
}

fn find(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    if oaf_store::files::exists(&folder.join("meta.json")) {
        found.push(folder.to_owned());
        let too_many = || invalid(format!("there are more than the limit of {MOST_RECORDINGS} recordings"));
        return (found.len() <= MOST_RECORDINGS).then_some(()).ok_or_else(too_many);
    }
    let entries = std::fs::read_dir(folder)
        .map_err(|why| invalid(format!("cannot read {}: {why}", folder.display())))?;
    let mut inner: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    inner.retain(|path| {
        depth < MOST_DEPTH
            && path.is_dir()
            && (!path.is_symlink() || oaf_store::files::exists(&path.join("meta.json")))
    });
    inner.sort();
    inner.iter().try_for_each(|path| find(path, depth + 1, found))
}
