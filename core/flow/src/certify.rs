//! Holding a bundle against a policy.

use crate::error::{Result, invalid};
use crate::files;
use oaf_engine::policy::{self, Violation};
use oaf_model::parse;
use oaf_model::workflow::Workflow;
use std::path::Path;

/// Rules that a program must meet before it runs.
#[derive(Clone, Debug)]
pub struct Policy(policy::Policy);

/// What a policy says of one bundle. It prints as the `certify` command's report.
#[derive(Clone, Debug)]
pub struct Certification {
    heading: String,
    violations: Vec<Violation>,
}

impl Policy {
    /// `permissive`, `clinical-write`, or the path of a policy file.
    pub fn load(name_or_path: &str) -> Result<Self> {
        if let Some(policy) = policy::Policy::built_in(name_or_path) {
            return Ok(Self(policy));
        }
        let path = Path::new(name_or_path);
        if !oaf_store::files::exists(path) {
            return Err(invalid(format!(
                "there is no policy {name_or_path:?}; use permissive, clinical-write or the path of a policy file"
            )));
        }
        let policy: policy::Policy = files::read(path, |bytes| match parse::document(bytes)?.as_object() {
            Some(rules) if !rules.is_empty() => parse::file(bytes),
            _ => Err(parse::ParseError("expected rules such as `require_identity_for: [write]`".into())),
        })?;
        if policy.require_human_approval_below_confidence.is_some_and(|least| !(0.0..=1.0).contains(&least)) {
            return Err(invalid(format!(
                "{name_or_path}: require_human_approval_below_confidence must be from 0 to 1"
            )));
        }
        Ok(Self(policy))
    }

    /// The policy that a deploy file names, if it names one.
    pub fn of_deployment(config: impl AsRef<Path>) -> Result<Option<Self>> {
        files::read(config.as_ref(), parse::deployment)?
            .0
            .policy
            .policy
            .as_deref()
            .map(Self::load)
            .transpose()
    }

    pub fn certify(&self, bundle: impl AsRef<Path>) -> Result<Certification> {
        let bundle = oaf_store::bundle::read(bundle.as_ref()).map_err(invalid)?;
        let violations = bundle.programs().into_iter().flat_map(|program| self.0.violations(program));
        Ok(Certification { violations: violations.collect(), ..self.of(&bundle.workflow) })
    }

    /// Refuses a run of a program that falls short.
    pub(crate) fn admit(&self, workflow: &Workflow) -> Result<()> {
        let violations: Vec<_> = self.0.violations(workflow).iter().map(ToString::to_string).collect();
        if violations.is_empty() {
            return Ok(());
        }
        Err(invalid(format!(
            "this program fails the policy '{}':\n  - {}",
            self.name(),
            violations.join("\n  - ")
        )))
    }

    pub fn name(&self) -> &str {
        self.0.name.as_deref().unwrap_or("unnamed-policy")
    }

    fn of(&self, workflow: &Workflow) -> Certification {
        let heading = format!(
            "workflow '{}' vs policy '{}' ({} steps)",
            workflow.name,
            self.name(),
            workflow.steps.len()
        );
        Certification { heading, violations: self.0.violations(workflow) }
    }
}

impl Certification {
    pub fn passed(&self) -> bool {
        self.violations.is_empty()
    }

    pub fn violations(&self) -> &[Violation] {
        &self.violations
    }
}

impl std::fmt::Display for Certification {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.passed() {
            return write!(out, "PASS: {}\n  no violations", self.heading);
        }
        write!(out, "FAIL: {}\n  {} violation(s):", self.heading, self.violations.len())?;
        self.violations.iter().try_for_each(|violation| write!(out, "\n  - {violation}"))
    }
}
