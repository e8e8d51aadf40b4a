//! `local-seal`: seal a report or a file, check a seal, and manage the keys that a reader trusts.

use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::redact;
use openadapt_flow::trust::{self, Keys, Refusal, Sealer};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// Where the key is made on first use [default: $OPENADAPT_SEAL_HOME or ~/.openadapt/seal]
    #[arg(long, global = true)]
    home: Option<PathBuf>,
    /// Use the key at file:PATH instead
    #[arg(long, global = true)]
    key: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Seal a run folder's report
    Run {
        /// The run's folder
        run_dir: PathBuf,
        /// Even if it holds a token or a password
        #[arg(long)]
        allow_unredacted: bool,
    },
    /// Seal any file
    File {
        /// The file to seal
        path: PathBuf,
        /// What the seal calls it
        #[arg(long, default_value = "file", value_parser = ["record", "export", "file"])]
        kind: String,
        /// The name to put in the seal [default: the file's]
        #[arg(long)]
        run_id: Option<String>,
        /// [default: PATH.seal.json]
        #[arg(long)]
        out: Option<PathBuf>,
    },
    /// Check the seals of run folders or files
    Verify(Verify),
    /// Have an RFC 3161 authority attest when a seal existed
    Timestamp {
        /// A run folder, or a seal
        target: PathBuf,
        /// The authority's address. It is sent only a digest
        #[arg(long)]
        tsa_url: String,
        /// The authority's certificate, or its root
        #[arg(long)]
        tsa_cert: PathBuf,
    },
    /// Print the public key, as a registry
    Key {
        #[command(subcommand)]
        action: Option<KeyAction>,
    },
}

#[derive(clap::Args)]
struct Verify {
    /// Run folders or sealed files
    #[arg(required = true)]
    target: Vec<PathBuf>,
    /// The seal of the one target [default: seal.json, or FILE.seal.json]
    #[arg(long)]
    seal: Option<PathBuf>,
    /// The registry of trusted keys [default: this computer's own key]
    #[arg(long)]
    keys: Option<PathBuf>,
    /// Also check the timestamp, offline
    #[arg(long, requires = "tsa_cert")]
    require_timestamp: bool,
    /// The authority's certificate, or its root
    #[arg(long)]
    tsa_cert: Option<PathBuf>,
    /// Checks are always strict
    #[arg(long, hide = true)]
    strict: bool,
}

#[derive(clap::Subcommand)]
enum KeyAction {
    /// Make a new key at --key file:PATH
    Create,
    /// Add the key to a registry
    Pin { registry: PathBuf },
    /// Refuse every seal of a pinned key
    Revoke {
        /// The JSON file of trusted keys
        registry: PathBuf,
        /// As the registry lists it
        key_id: String,
        /// Such as 2030-01-31T12:00:00Z [default: now]
        #[arg(long)]
        at: Option<String>,
    },
}

pub fn main(args: &Args) -> Outcome {
    let sealer = || Sealer::find(args.home.as_deref(), args.key.as_deref());
    Ok(match &args.action {
        Action::Run { run_dir, allow_unredacted } => {
            // What cannot be read is for the seal to report.
            let secrets = redact::secrets_in_report(run_dir).unwrap_or_default();
            let sealed = match secrets.first().filter(|_| !allow_unredacted) {
                Some(at) => Err(Refusal::new(
                    "unredacted",
                    format!("the report has a secret at {at}; run redact-report, or give --allow-unredacted"),
                )),
                None => sealer()?.seal_run(run_dir),
            };
            print("not sealed", sealed)
        }
        Action::File { path, kind, run_id, out } => {
            let sealed = sealer()?.seal_file(path, kind, run_id.as_deref(), out.as_deref());
            print("not sealed", sealed.map(|out| out.display().to_string()))
        }
        Action::Verify(verify) => {
            if verify.seal.is_some() && verify.target.len() > 1 {
                return Err("--seal goes with one target".into());
            }
            let keys = match &verify.keys {
                Some(path) => Keys::load(path)?,
                None => {
                    warn!("Trusting this computer's own key; give --keys to trust others.");
                    sealer()?.keys()
                }
            };
            let statuses =
                verify.target.iter().map(|target| print("not valid", check(verify, &keys, target)));
            statuses.max().unwrap_or(STOPPED)
        }
        Action::Timestamp { target, tsa_url, tsa_cert } => {
            let seal = if target.is_dir() { trust::seal_path(target) } else { target.clone() };
            let time = trust::request_timestamp(&seal, tsa_url, tsa_cert);
            print("not timestamped", time.map(|time| format!("timestamped {} at {time}", seal.display())))
        }
        Action::Key { action: None } => print("", Ok(sealer()?.keys().to_json())),
        Action::Key { action: Some(KeyAction::Create) } => {
            let spec = args.key.as_deref().ok_or("say where to put the key, with --key file:PATH")?;
            print("", Ok(Sealer::create(spec)?.keys().to_json()))
        }
        Action::Key { action: Some(KeyAction::Pin { registry }) } => {
            let sealer = sealer()?;
            let done = if sealer.pin(registry)? { "pinned" } else { "already pinned:" };
            print("", Ok(format!("{done} {} in {}", sealer.key_id(), registry.display())))
        }
        Action::Key { action: Some(KeyAction::Revoke { registry, key_id, at }) } => {
            Keys::load(registry)?;
            let time = Keys::revoke(registry, key_id, at.as_deref());
            print(
                "not revoked",
                time.map(|time| format!("revoked {key_id} at {time}; none of its seals counts now")),
            )
        }
    })
}

fn check(verify: &Verify, keys: &Keys, target: &Path) -> trust::Result<String> {
    let seal = verify.seal.clone().unwrap_or_else(|| trust::seal_path(target));
    let key_id = keys.verify(target, Some(&seal))?;
    let subject = if target.is_dir() { target.join("report.json") } else { target.to_owned() };
    let time = verify
        .tsa_cert
        .as_ref()
        .map(|certificate| trust::verify_timestamp(&seal, certificate))
        .transpose()?;
    let time = time.map(|time| format!(", timestamped {time}")).unwrap_or_default();
    Ok(format!("valid offline Seal over {}, key {key_id}{time}", subject.display()))
}

fn print(failed: &str, result: trust::Result<String>) -> u8 {
    match result {
        Ok(text) => {
            say!("{text}");
            DONE
        }
        Err(Refusal { code, message }) => {
            warn!("{failed}: {code}: {message}");
            STOPPED
        }
    }
}
