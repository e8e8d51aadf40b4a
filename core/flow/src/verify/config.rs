//! A verify.yaml that can be honoured in full.

use crate::error::{Result, invalid};
use crate::files;
use oaf_model::verify;
use serde_json::{Value, json};
use std::path::Path;
use std::sync::Arc;

/// Where to read records, and what must be true there after a write. Cheap to clone.
#[derive(Clone)]
pub struct VerifyConfig(pub(crate) Arc<verify::VerifyConfig>);

impl VerifyConfig {
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let config = files::read(path.as_ref(), |bytes| verify::verify_config(bytes, &files::env))?;
        Self::checked(config).map_err(|why| invalid(format!("{}: {why}", path.as_ref().display())))
    }

    pub fn from_value(config: Value) -> Result<Self> {
        Self::checked(verify::verify_config_from_value(config, &files::env).map_err(invalid)?)
    }

    /// The settings with their defaults filled in. `verifier` keeps each `${NAME}` and withholds secrets.
    pub fn to_value(&self) -> Value {
        let config = &self.0;
        let mut frame = config.frame.clone();
        frame.iter_mut().flat_map(|frame| &mut frame.attribution).for_each(|rule| rule.read = None);
        json!({
            "schema_version": config.schema_version,
            "verifier": config.verifier_as_written,
            "effects": config.effects,
            "minimum_effect_strength": config.minimum_effect_strength,
            "max_execution_window_s": config.max_execution_window_s,
            "qualification_id": config.qualification_id,
            "environment_id": config.environment_id,
            "frame": frame,
            "settle_s": config.settle_s,
        })
    }

    fn checked(config: verify::VerifyConfig) -> Result<Self> {
        if config.effects.is_empty() {
            return Err(invalid("nothing says what the write must do; add `effects` or `record`"));
        }
        if config.admission.is_some() {
            return Err(invalid(
                "`admission` needs a coverage record from `qualify`, which this release lacks; remove the section",
            ));
        }
        let kind = config.verifier.kind.as_str();
        if ["onscreen", "deferred_report"].contains(&kind) {
            return Err(invalid(format!(
                "a verifier of kind {kind} reads no records; use one such as sql or rest"
            )));
        }
        Ok(Self(Arc::new(config)))
    }
}
