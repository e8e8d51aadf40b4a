//! Who could answer a run's or a guard's requests, decided before anything is done.

use crate::trust::{Refusal, Result, Roster, Setup};
use oaf_engine::ports::Proposal;
use oaf_model::check::{Effect, Risk};
use oaf_model::config::ApproversSection;
use oaf_trust::approval::{ApprovalStore, Details, Field};
use oaf_trust::grant::{CLINICAL_WRITE, CONSEQUENTIAL, IRREVERSIBLE, Kind, SignedGrant};
use oaf_trust::names::same_party;
use std::path::Path;

const NOBODY: &str = "each save needs a yes, and nobody could answer";
const SET_UP: &str = "`openadapt-flow approver setup`";

/// The saves that somebody has to be able to answer for.
pub(crate) struct Saves<'a> {
    pub workflow: &'a str,
    pub classes: Vec<&'static str>,
    pub started_by: Option<&'a str>,
}

#[derive(Clone)]
pub(crate) struct Answerers {
    pub roster: Roster,
    pub grant: Option<SignedGrant>,
}

impl Answerers {
    pub fn store(&self, run_dir: &Path) -> ApprovalStore {
        ApprovalStore::of_saver(run_dir, self.roster.0.clone(), self.grant.clone())
    }

    /// Refuses unless a person or a delegate could answer. Returns a warning if the grant is of no use.
    pub fn check(&self, saves: &Saves) -> Result<Option<String>> {
        match (self.check_people(saves.started_by), self.grant.as_ref().map(|it| self.check_grant(it, saves)))
        {
            (Ok(()), Some(Err(why))) => Ok(Some(format!("only a person can answer: {why} ({})", why.code))),
            (Ok(()), _) => Ok(None),
            // A broken roster is never passed over: it also says who is not a delegate.
            (Err(_), Some(Ok(()))) if self.roster.root().is_none() || self.roster.list().is_ok() => Ok(None),
            (Err(Refusal { code, message }), grant) => {
                let also = grant.and_then(Result::err).map(|why| format!(", and {why} ({})", why.code));
                let fix = format!(
                    "Add an approver with {SET_UP}, or set the approval mode to not_gated (--approval-mode)"
                );
                Err(Refusal::new(code, format!("{NOBODY}: {message}{}. {fix}", also.unwrap_or_default())))
            }
        }
    }

    fn check_people(&self, started_by: Option<&str>) -> Result<()> {
        if self.roster.root().is_none() {
            let why = match started_by {
                Some(_) => {
                    "no approver is set up, and a yes at the terminal does not count for a run with a named starter"
                }
                None => "no approver is set up",
            };
            return Err(Refusal::new("approver_root_unpinned", why));
        }
        match self.roster.list()?.keys().all(|name| started_by.is_some_and(|by| same_party(by, name))) {
            true => Err(Refusal::new("self_approval", "the roster has only whoever started this run")),
            false => Ok(()),
        }
    }

    fn check_grant(&self, signed: &SignedGrant, saves: &Saves) -> Result<()> {
        let grant = signed.verify(self.roster.key_dir())?;
        saves.classes.iter().try_for_each(|class| {
            let lets = |kind, id| grant.lets(kind, id, saves.workflow, class, saves.started_by.as_slice());
            let each = grant.delegates.iter().flat_map(|id| [lets(Kind::Agent, id), lets(Kind::System, id)]);
            each.reduce(|first, next| first.or_else(|why| next.map_err(|_| why))).unwrap_or(Ok(()))
        })
    }
}

/// The deploy file's root comes first. A named starter cannot set aside this computer's root or its folder.
pub(super) fn roster(options: &super::ApprovalOptions, deployed: &ApproversSection) -> Result<Roster> {
    let starter = options.started_by.as_deref();
    let setup = if starter.is_some() { Setup::find()? } else { None };
    let pinned = deployed.root_public_key.as_deref().or(setup.as_ref().map(|setup| setup.root.as_str()));
    let given = options.approver_root.as_deref();
    if given.zip(pinned).is_some_and(|(given, pinned)| !given.trim().eq_ignore_ascii_case(pinned)) {
        let why = format!("the approver root differs from the one in the deploy file, or from {SET_UP}");
        return Err(Refusal::new("approver_root_conflict", why));
    }
    let set_up =
        setup.as_ref().filter(|setup| pinned.is_some_and(|root| root.eq_ignore_ascii_case(&setup.root)));
    let key_dir = deployed.key_dir.as_deref().map(Path::new).or(set_up.map(|setup| setup.key_dir.as_path()));
    let key_dir = key_dir.or(options.key_dir.as_deref());
    let mut roster = match pinned {
        Some(root) => Roster::find_pinned(key_dir, Some(root))?,
        None => Roster::find(key_dir, given)?,
    };
    roster.0.heads.extend(deployed.head.clone());
    Ok(roster)
}

/// A warning, if the root is one that a starter from outside the roster could have chosen.
pub(super) fn unpinned(
    roster: &Roster,
    starter: Option<&str>,
    deployed: &ApproversSection,
) -> Option<String> {
    let (starter, people) = (starter?, roster.list().ok()?);
    let is_pinned = deployed.root_public_key.is_some() || Setup::find().is_ok_and(|setup| setup.is_some());
    (!is_pinned && !people.keys().any(|name| name.eq_ignore_ascii_case(starter))).then(|| {
        format!(
            "the approver root comes from a flag or a variable, which whoever starts a run could set; \
             pin it with {SET_UP} or in the deploy file"
        )
    })
}

pub(crate) fn step_class(is_clinical: bool, effects: &[Effect]) -> &'static str {
    match (is_clinical, effects.iter().any(|effect| effect.risk == Risk::Irreversible)) {
        (true, _) => CLINICAL_WRITE,
        (_, true) => IRREVERSIBLE,
        _ => CONSEQUENTIAL,
    }
}

pub(crate) fn details(proposal: &Proposal) -> Details {
    let mut replaced = proposal.replaced.clone();
    // Two fields may share a label, so each earlier value is used once.
    let mut field = |(label, after): &(String, String)| Field {
        label: label.clone(),
        before: replaced.iter().position(|(same, _)| same == label).map(|at| replaced.remove(at).1),
        after: Some(after.clone()),
    };
    Details {
        record: proposal.record.clone(),
        fields: proposal.values.iter().map(&mut field).collect(),
        problems: proposal.problems.clone(),
        notes: proposal.notes.clone(),
    }
}
