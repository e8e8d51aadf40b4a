//! The checks that a bundle must pass before it runs, under the names that published clients know.

use crate::Policy;
use oaf_model::config::Profile;
use std::path::Path;

/// The check that refused a run; see [`Error::gate`](crate::Error::gate).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gate {
    /// The bundle can be read, and is as it was written.
    Bundle,
    /// The bundle and the deploy file are the pinned ones.
    Pin,
    /// The program meets its policy.
    Certification,
    /// The deployment names a web app.
    Surface,
    /// The save has a record check, and a source for it.
    RecordCheck,
    /// Someone can say yes to the save.
    Approval,
    /// The bundle is encrypted, if that was asked for.
    Encryption,
}

impl Gate {
    /// Its name in the reference's gate report.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// What follows `[REFUSE]` in a refusal. Clients match these words.
    pub fn title(self) -> &'static str {
        self.names()[1]
    }

    /// Its code among an MCP result's `failed_checks`.
    pub fn code(self) -> &'static str {
        self.names()[2]
    }

    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Bundle => ["bundle", "Bundle could not be loaded safely", "workflow_unloadable"],
            Self::Pin => ["manifest_integrity", "Sealed manifest", "integrity_check_failed"],
            Self::Certification => ["certification", "Certification passed", "not_certified"],
            Self::Surface => ["execution_surface", "Execution surface", "app_target_missing"],
            Self::RecordCheck => ["effect_coverage", "Effect coverage", "record_check_missing"],
            Self::Approval => ["approval_fallback", "Approval fallback", "approval_missing"],
            Self::Encryption => ["encryption", "Encrypted bundle", "not_encrypted"],
        }
    }
}

/// A question about a bundle, for a host that brings its own browser and record source.
/// [`Run::prepare`](crate::Run::prepare) makes these checks by itself.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Admission {
    pub profile: Profile,
    /// A built-in policy's name, or the path of a file.
    pub policy: Option<String>,
    /// The bundle must have each of these digests.
    pub digests: Vec<String>,
    pub has_a_record_source: bool,
}

impl Admission {
    /// Each gate that applies, with why it refuses if it does.
    pub fn check(&self, bundle: impl AsRef<Path>) -> Vec<(Gate, Option<String>)> {
        let workflow = match oaf_store::bundle::read(bundle.as_ref()) {
            Ok(bundle) => bundle.workflow,
            Err(why) => return vec![(Gate::Bundle, Some(why.to_string()))],
        };
        let other = self.digests.iter().find(|digest| *digest != workflow.digest());
        let other = other.map(|other| format!("this bundle's digest is {}, not {other}", workflow.digest()));
        let mut gates = vec![(Gate::Pin, other)];
        let by_default = (self.profile == Profile::Regulated).then_some(crate::encryption::REGULATED_POLICY);
        if let Some(policy) = self.policy.as_deref().or(by_default) {
            let admitted = Policy::load(policy).and_then(|policy| policy.admit(&workflow));
            gates.push((Gate::Certification, admitted.err().map(|why| why.to_string())));
        }
        if self.profile != Profile::Demo {
            let is_checked = workflow.steps.iter().all(|step| !step.saves() || !step.effects.is_empty());
            let lack = match workflow.save_step() {
                Some(_) if is_checked => (!self.has_a_record_source).then_some("no record source was given"),
                _ => Some("this program has no record check"),
            };
            gates.push((Gate::RecordCheck, lack.map(str::to_owned)));
        }
        if self.profile == Profile::Regulated {
            gates.push((Gate::Encryption, crate::encryption::refusal(bundle.as_ref())));
        }
        gates
    }
}
