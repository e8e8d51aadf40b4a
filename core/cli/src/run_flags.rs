//! The reference's other flags of `run` and `replay`. Each is honoured, needless here, or refused by name.

pub mod window;

use openadapt_flow::{Gate, RunOptions};
use std::error::Error;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct ReferenceFlags {
    /// The kind of record source, in place of the deploy file's; `replay` then reads back too
    #[arg(long, value_name = "KIND")]
    effects_kind: Option<String>,
    /// The record source's address, in place of the deploy file's
    #[arg(long, value_name = "URL")]
    effects_base_url: Option<String>,
    /// The record source's folder, in place of the deploy file's
    #[arg(long, value_name = "DIR")]
    effects_root: Option<String>,
    /// Refuse any deploy file but the one with this SHA-256
    #[arg(long, value_name = "HEX")]
    config_sha256: Option<String>,
    /// Let a model propose a control in place of one that has gone, but never the save
    #[arg(long)]
    allow_model_grounding: bool,
    /// Send the save by its hand-written api_binding, in place of the screen steps
    #[arg(long)]
    api_actuator: bool,
    /// Where such a binding is sent, if not to the app's own origin; implies --api-actuator
    #[arg(long, value_name = "URL")]
    api_base_url: Option<String>,
    #[command(flatten)]
    window: window::WindowFlags,
    #[command(flatten)]
    needless: Needless,
    #[command(flatten)]
    lacking: Lacking,
}

/// Each asks for what always holds here, allows what we never do, or only labels a run.
#[derive(clap::Args)]
#[allow(dead_code, reason = "accepted so that existing command lines work")]
struct Needless {
    #[arg(long, hide = true)]
    durable: bool,
    #[arg(long, hide = true)]
    approve_unverified_writes: bool,
    #[arg(long, hide = true)]
    no_auto_repair: bool,
    #[arg(long, hide = true)]
    cloud_execution_id: Option<String>,
}

/// To ignore one of these would run something else than was asked for, or under a weaker rule.
#[derive(clap::Args)]
struct Lacking {
    #[arg(long, hide = true)]
    drift: Option<String>,
    #[arg(long, hide = true)]
    pin_version: Option<String>,
    #[arg(long, hide = true)]
    qualification_authority_file: Option<PathBuf>,
    #[arg(long, hide = true)]
    strict_templates: bool,
    #[arg(long, hide = true)]
    allow_unencrypted: bool,
    #[arg(long, hide = true)]
    approver_webhook: Option<String>,
}

/// A refusal that the command makes by itself, and that clients know by its gate.
#[derive(Debug)]
pub struct AtGate(pub Gate, pub &'static str);

impl std::fmt::Display for AtGate {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.1)
    }
}

impl Error for AtGate {}

impl ReferenceFlags {
    pub fn apply(&self, options: &mut RunOptions) -> Result<(), Box<dyn Error>> {
        let lacking = &self.lacking;
        let refused = [
            (
                lacking.approver_webhook.is_some(),
                "--approver-webhook is not supported; under --approver-policy, your system can answer with \
                 `item-approval approve --delegate-kind system`",
            ),
            (
                lacking.drift.is_some(),
                "--drift is not supported; `tutorial --break-it` and `demo` show a run on a faulty app",
            ),
            (
                lacking.pin_version.is_some(),
                "--pin-version is not supported; --pin-digest pins the exact bundle",
            ),
            (
                lacking.qualification_authority_file.is_some(),
                "--qualification-authority-file is out of scope, and a checked save needs none; leave it out",
            ),
        ];
        if let Some((_, why)) = refused.into_iter().find(|(given, _)| *given) {
            return Err(why.into());
        }
        if lacking.allow_unencrypted && options.profile == Some(openadapt_flow::Profile::Regulated) {
            let why =
                "--allow-unencrypted cannot weaken a named profile, and regulated requires encrypted bundles";
            return Err(AtGate(Gate::Encryption, why).into());
        }
        let is_plain = !openadapt_flow::encryption::is_sealed(&options.bundle);
        let pictures = options.bundle.join("templates").read_dir();
        if lacking.strict_templates
            && is_plain
            && pictures.is_ok_and(|mut pictures| pictures.next().is_some())
        {
            return Err(AtGate(
                Gate::Encryption,
                "--strict-templates refuses this bundle's unencrypted pictures",
            )
            .into());
        }
        if let Some(sha256) = &self.config_sha256 {
            let config = options.config.clone().unwrap_or_else(|| options.bundle.join("deploy.yaml"));
            openadapt_flow::check_deployment_digest(config, sha256)?;
        }
        options.window = self.window.options();
        let api_base_url = self.api_base_url.clone().or(self.api_actuator.then(String::new));
        options.api_actuator = api_base_url.map(openadapt_flow::api::Actuator::new);
        options.allow_model_grounding = self.allow_model_grounding;
        options.source.kind.clone_from(&self.effects_kind);
        options.source.base_url.clone_from(&self.effects_base_url);
        options.source.root.clone_from(&self.effects_root);
        Ok(())
    }
}

/// The run id of an attempt that openadapt-agent has reserved under its caller's request id.
///
/// That server passes no `--request-id`. Without one, an unsettled run would refuse the same inputs
/// for good, even under the new id that a caller sends after looking in the app.
pub fn reserved_by_the_agent(run_dir: &Path) -> Option<String> {
    let id = run_dir.file_name()?.to_str()?;
    let record = run_dir.parent()?.join("openadapt-agent").join("runs").join(format!("{id}.json"));
    openadapt_flow::read_document(record).ok()?.get("ledger_key")?.is_string().then(|| id.to_owned())
}
