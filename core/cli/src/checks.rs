//! `certify`, `bind-record-checks` and `scaffold-verifier`.

use crate::terminal::shell_word;
use crate::{DONE, Outcome};
use openadapt_flow::{BoundChecks, Policy, ScaffoldOptions};
use std::path::{Path, PathBuf};

/// `certify` has the reference's own exit statuses.
const NO_USABLE_POLICY: u8 = 1;
const FAILS_THE_POLICY: u8 = 2;

#[derive(clap::Args)]
pub struct CertifyArgs {
    /// The folder that `compile` wrote
    bundle: PathBuf,
    /// permissive, clinical-write, or a policy file [default: the deploy file's]
    #[arg(long)]
    policy: Option<String>,
    /// A deploy file to take the policy from, in place of BUNDLE/deploy.yaml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct BindArgs {
    /// The bundle to start from; it is not changed
    bundle: PathBuf,
    /// The checks, as YAML or JSON
    #[arg(long, value_name = "FILE")]
    binding: PathBuf,
    /// The new bundle's folder
    #[arg(short, long, value_name = "DIR", required_unless_present = "check")]
    out: Option<PathBuf>,
    /// Say what the checks cover, and write nothing
    #[arg(long)]
    check: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ScaffoldArgs {
    /// A recording or a bundle
    source: PathBuf,
    /// The folder to write to [default: SOURCE]
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The SQLite file that the demonstration saved to
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// A verify.yaml whose `verifier` reads that store, in place of --db
    #[arg(long, value_name = "FILE", conflicts_with = "db")]
    verifier: Option<PathBuf>,
    /// The recording, when SOURCE is a bundle
    #[arg(long, value_name = "DIR")]
    recording: Option<PathBuf>,
    /// The bundle, when SOURCE is a recording; a binding file is then written too
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// The reference only notes this claim down.
    #[arg(long, hide = true)]
    complete_read: bool,
    #[arg(long, hide = true)]
    fault_gate: bool,
    #[arg(long, hide = true)]
    prove: Option<String>,
}

pub fn certify(args: &CertifyArgs) -> Outcome {
    let policy = match &args.policy {
        Some(name) => Policy::load(name).map(Some),
        None => Policy::of_deployment(args.config.clone().unwrap_or_else(|| args.bundle.join("deploy.yaml"))),
    };
    let policy = policy.map_err(|why| why.to_string()).and_then(|policy| {
        policy.ok_or_else(|| "give --policy, or set policy.policy in the deploy file".to_owned())
    });
    let Ok(policy) = policy.inspect_err(|why| warn!("certify needs a policy: {why}.")) else {
        return Ok(NO_USABLE_POLICY);
    };
    let certification = policy.certify(&args.bundle)?;
    say!("{certification}");
    Ok(if certification.passed() { DONE } else { FAILS_THE_POLICY })
}

pub fn bind(args: &BindArgs) -> Outcome {
    let bound = BoundChecks::new(&args.bundle, &args.binding)?;
    let out = args.out.as_ref().filter(|_| !args.check);
    let (coverage, has_a_source) = (bound.coverage().to_vec(), bound.has_a_record_source());
    let result = match out {
        Some(out) => bound.publish(out)?,
        None => bound.coverage_json(),
    };
    if args.json {
        say!("{result:#}");
        return Ok(DONE);
    }
    for one in coverage {
        match one.reason {
            Some(reason) => say!("<{}> is not compared: {reason}", one.param),
            None => say!("<{}> is compared: {}", one.param, one.checks.join(", ")),
        }
    }
    match out {
        Some(out) => say!("Wrote {}.", word(out)),
        None => say!("The binding is in order. Nothing was written."),
    }
    if !has_a_source {
        say!(
            "A run also needs a record source: add `effects` to the deploy file, or `verifier` to the binding."
        );
    }
    Ok(DONE)
}

pub fn scaffold(args: ScaffoldArgs) -> Outcome {
    if args.fault_gate || args.prove.is_some() {
        return Err(
            "--fault-gate and --prove are qualification campaigns, which are out of scope; leave them out"
                .into(),
        );
    }
    let bundle = word(args.bundle.as_ref().filter(|_| args.recording.is_none()).unwrap_or(&args.source));
    let mut options = ScaffoldOptions::new(args.source);
    (options.out, options.db, options.verifier) = (args.out, args.db, args.verifier);
    (options.recording, options.bundle) = (args.recording, args.bundle);
    let made = openadapt_flow::scaffold_verifier(&options)?;
    say!("Proposed:");
    made.checks.iter().for_each(|check| say!("  - {check}."));
    say!("Wrote {}, for verify-run --verify.", word(&made.verify));
    if let Some(binding) = made.binding.as_deref().map(word) {
        say!(
            "Wrote {binding}, for: openadapt-flow bind-record-checks {bundle} --binding {binding} --out DIR"
        );
    }
    say!("{}", if made.left_to_do.is_empty() { "Nothing is left to fill in." } else { "Left to do:" });
    made.left_to_do.iter().for_each(|note| say!("  - {note}"));
    Ok(DONE)
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
