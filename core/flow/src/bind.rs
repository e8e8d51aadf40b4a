//! Making a new bundle from an old one and the record checks of a binding file.

use crate::error::{Result, invalid};
use crate::files;
use oaf_engine::binding::{Binding, Coverage};
use oaf_model::config::Deployment;
use oaf_model::workflow::Workflow;
use oaf_model::{canon, parse};
use oaf_store::bundle;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

const PROVENANCE: &str = "record-check-binding.json";

/// A program with the checks of a binding file. Nothing is on disk until [`BoundChecks::publish`].
pub struct BoundChecks {
    workflow: Workflow,
    deployment: Deployment,
    /// The old deploy file with its comments, unless the binding changes it.
    deploy_text: Option<Vec<u8>>,
    /// The `workflow.json` and templates of a bundle in the reference's own format, which stays in it.
    anchored: Option<(Value, BTreeMap<String, Vec<u8>>)>,
    coverage: Vec<Coverage>,
    binding_sha256: String,
    encrypted: bool,
}

impl BoundChecks {
    pub fn new(bundle: impl AsRef<Path>, binding: impl AsRef<Path>) -> Result<Self> {
        let (folder, path) = (bundle.as_ref(), binding.as_ref());
        let old = bundle::read(folder).map_err(invalid)?.workflow;
        let (binding, binding_sha256) =
            files::read(path, |bytes| Ok((parse::file::<Binding>(bytes)?, canon::sha256(bytes))))?;
        let (workflow, coverage) = binding
            .apply(&old)
            .map_err(|problems| invalid(format!("{}: {}", path.display(), problems.join("; "))))?;
        let deploy = folder.join(bundle::DEPLOY);
        let (mut deployment, text) = match old.is_anchored() && !oaf_store::files::exists(&deploy) {
            true => Default::default(),
            false => files::read(&deploy, |bytes| Ok((parse::deployment(bytes)?.0, bytes.to_vec())))?,
        };
        let anchored = old.is_anchored().then(|| with_checks(folder, &workflow)).transpose()?;
        let as_it_was = deployment.clone();
        if let Some(source) = binding.verifier {
            deployment.effects = oaf_records::with_absolute_paths(source);
        }
        // It pins the old bundle, so it would refuse the new one.
        deployment.bundle_digest = None;
        let deploy_text = (deployment == as_it_was).then_some(text);
        let encrypted = oaf_store::vault::is_sealed(folder);
        Ok(Self { workflow, deployment, deploy_text, anchored, coverage, binding_sha256, encrypted })
    }

    /// One for each parameter.
    pub fn coverage(&self) -> &[Coverage] {
        &self.coverage
    }

    pub fn coverage_json(&self) -> Value {
        json!({"entered": self.coverage.iter().map(|one| &one.param).collect::<Vec<_>>(), "fields": self.coverage})
    }

    /// Whether the deploy file says where to read the records.
    pub fn has_a_record_source(&self) -> bool {
        self.deployment.effects.kind != oaf_model::source::SourceKind::None
    }

    /// Writes the bundle to a new folder, and returns the note of its origin that is kept there.
    pub fn publish(self, out: impl AsRef<Path>) -> Result<Value> {
        let out = out.as_ref();
        if out.symlink_metadata().is_ok() {
            return Err(invalid(format!("{} already exists; name a new folder", out.display())));
        }
        let digest = match &self.anchored {
            Some((raw, templates)) => {
                let deploy =
                    self.deploy_text.is_none().then(|| parse::deployment_yaml(&self.deployment).into_bytes());
                bundle::write_anchored(out, raw.clone(), templates, deploy, self.encrypted)
            }
            None => bundle::write_as(out, &self.workflow, &self.deployment, self.encrypted)
                .map(|written| written.digest().to_owned()),
        };
        let digest = digest.map_err(invalid)?;
        let bound = self.workflow.save_step().map(|step| json!({ &step.id: step.effects.len() }));
        let origin = json!({
            "schema": "openadapt.record-check-binding-provenance/v1",
            "workflow_name": self.workflow.name,
            "source_content_digest": self.workflow.digest(),
            "content_digest": digest,
            "binding_sha256": self.binding_sha256,
            "bound_effects": bound,
            "coverage": self.coverage_json(),
            "replaced_placeholders": {},
            "certification_invalidated": false,
        });
        let deploy = self.deploy_text.filter(|text| !text.is_empty()).map(|text| (bundle::DEPLOY, text));
        for (name, bytes) in deploy.into_iter().chain([(PROVENANCE, format!("{origin:#}\n").into_bytes())]) {
            oaf_store::files::replace(&out.join(name), &bytes)
                .map_err(|why| invalid(format!("cannot write {}: {why}", out.join(name).display())))?;
        }
        Ok(origin)
    }
}

/// The bundle's own `workflow.json`, with the checks of `bound` in place of any that it had.
fn with_checks(folder: &Path, bound: &Workflow) -> Result<(Value, BTreeMap<String, Vec<u8>>)> {
    let mut sealed = bundle::read_sealed(folder).map_err(invalid)?;
    for step in oaf_engine::anchored::steps_mut(&mut sealed.raw) {
        let save = bound.save_step().filter(|save| step["id"] == save.id);
        step["effects"] = json!(save.map_or(&[][..], |save| &save.effects));
        if let Some(save) = save {
            step["risk"] = json!(save.risk);
            save.audit.iter().for_each(|audit| step["audit"] = json!(audit));
        }
    }
    let templates = bundle::templates(folder, &sealed).map_err(invalid)?;
    Ok((sealed.raw, templates))
}
