//! `approve`, `resume` and `attend`: going on with a run that stopped.

use crate::approval::{RosterArgs, person_key};
use crate::run::asking::{self, Asking, Attendant};
use crate::run::show_result;
use crate::{DONE, Outcome, REFUSED, STOPPED, terminal};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use openadapt_flow::attended::{self, Action, Approval, Request, Resume, Setting};
use openadapt_flow::guard::Finding;
use openadapt_flow::trust::Refusal;
use openadapt_flow::{ApprovalOptions, RunResult, attention};
use std::error::Error;
use std::path::{Path, PathBuf};

/// The reference's status for a resume that the pause does not allow.
const NOT_ALLOWED: u8 = 3;

/// A finding, and the key to sign it with if that is not the one from `approver setup`.
type Signed<'a> = (Finding, Option<&'a Path>);

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Sign that a stopped run may be resumed
    Approve(ApproveArgs),
    /// Go on with a run that stopped or was killed; no save is made twice
    Resume(Box<ResumeArgs>),
    /// List the runs that need a person, or decide about one
    Attend(Box<AttendArgs>),
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    /// The run's folder
    run: PathBuf,
    /// Your key, which must be on the approver roster [default: the one from `approver setup`]
    #[arg(long, value_name = "PEM")]
    approver_key: Option<PathBuf>,
    /// What was done about the stop
    #[arg(long, value_name = "TEXT", default_value = "")]
    resolution: String,
    /// You have looked in the app: the save in doubt is not there, and will not arrive
    #[arg(long)]
    authorize_uncertain_retry: bool,
    /// Refuse a key that has another name on the roster
    #[arg(long, value_name = "NAME")]
    approver: Option<String>,
    #[command(flatten)]
    roster: RosterArgs,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// The run's folder
    run: PathBuf,
    #[command(flatten)]
    going_on: GoingOn,
    /// Asks for what always holds
    #[arg(long, hide = true)]
    require_approval: bool,
}

#[derive(clap::Args, Default)]
struct GoingOn {
    /// The app's address [default: the run's]
    #[arg(long)]
    url: Option<String>,
    /// A deploy file [default: the run's]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A parameter's value, which must be the run's own
    #[arg(long, value_name = "NAME=VALUE")]
    param: Vec<String>,
    /// A JSON or YAML file of such values
    #[arg(long, value_name = "FILE")]
    params_file: Option<PathBuf>,
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
    #[command(flatten)]
    asking: Asking,
}

#[derive(clap::Args)]
pub struct AttendArgs {
    /// A run's folder; without an action, also a folder of runs
    #[arg(default_value = "runs")]
    run: PathBuf,
    /// What to do about the run
    #[arg(value_parser = PossibleValuesParser::new(Action::ALL.iter().map(|action| action.as_str()))
        .try_map(|name| Action::ALL.iter().copied().find(|action| action.as_str() == name).ok_or("no such action")))]
    action: Option<Action>,
    /// Refuse if the pause is no longer this one [default: the present one]
    #[arg(long, value_name = "DIGEST", requires = "action")]
    capability_digest: Option<String>,
    /// The same key gives the same decision [default: a new one]
    #[arg(long, value_name = "KEY", requires = "capability_digest")]
    idempotency_key: Option<String>,
    /// Who decides [default: your user name]
    #[arg(long, value_name = "NAME", requires = "action")]
    operator: Option<String>,
    /// With reconcile: what you saw in the app
    #[arg(long, value_parser = ["saved", "not-saved"], requires = "action")]
    finding: Option<String>,
    /// Your key, which must be on the approver roster [default: the one from `approver setup`]
    #[arg(long, value_name = "PEM", requires = "finding")]
    approver_key: Option<PathBuf>,
    /// Print the queue or the decision as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    going_on: GoingOn,
}

pub fn main(verb: Verb) -> Outcome {
    match verb {
        Verb::Approve(args) => Ok(approve(args)),
        Verb::Resume(args) => resume(&args),
        Verb::Attend(args) => match args.action {
            Some(action) => attend(&args, action),
            None => list(&args.run, args.json),
        },
    }
}

impl GoingOn {
    fn setting<'a>(&self) -> Result<Setting<'a>, Box<dyn Error>> {
        let mut setting = Setting::default();
        (setting.url, setting.config, setting.headed) = (self.url.clone(), self.config.clone(), self.headed);
        setting.params = crate::run::params(self.params_file.as_deref(), &self.param)?;
        (setting.approval_mode, setting.approvals) = (self.asking.approval_mode, self.asking.options()?);
        Ok(setting)
    }
}

fn coded(Refusal { code, message }: &Refusal) -> String {
    format!("{} ({code})", message.trim_end_matches('.'))
}

fn approve(args: ApproveArgs) -> u8 {
    let mut approval = Approval::default();
    (approval.resolution, approval.approver) = (args.resolution, args.approver);
    (approval.authorize_uncertain_retry, approval.roster) =
        (args.authorize_uncertain_retry, args.roster.options());
    match person_key(args.approver_key.as_deref())
        .and_then(|key| attended::approve(&args.run, &approval, &key))
    {
        Ok(signer) => {
            let run = terminal::shell_word(&args.run.to_string_lossy());
            say!("Approved by {signer}. Go on with: openadapt-flow resume {run}");
            DONE
        }
        Err(why) => {
            say!("approve REFUSED: {}.", coded(&why));
            STOPPED
        }
    }
}

fn resume(args: &ResumeArgs) -> Outcome {
    let setting = args.going_on.setting()?;
    let prepared = attended::approvals(&args.run, &setting.approvals)
        .and_then(|approvals| Ok((Resume::prepare(&args.run, &setting)?, approvals)));
    let ended = match prepared {
        Ok((mut run, approvals)) => {
            if run.needs_approval() && asking::may_ask_here(&approvals) {
                warn!("The run stopped. {}", run.reason());
                if terminal::confirm("Resume it?", asking::wait(&approvals), &|| false) {
                    run = run.confirmed();
                }
            }
            let mut attendant = Attendant::new(&approvals, Some(&args.run))?;
            run.execute(attendant.hooks())
        }
        Err(why) => Err(why),
    };
    match ended {
        Ok(result) => {
            show_result(&result);
            Ok(if result.is_success() { DONE } else { STOPPED })
        }
        Err(why) => {
            say!("Resume REFUSED: {}. This command wrote nothing.", coded(&why));
            Ok(match why.code {
                "no_pause" => STOPPED,
                "cannot_resume" => REFUSED,
                _ => NOT_ALLOWED,
            })
        }
    }
}

fn list(runs: &Path, json: bool) -> Outcome {
    if !runs.is_dir() {
        return Err(format!(
            "{} is not a folder; name a run's folder, or the one that holds them",
            runs.display()
        )
        .into());
    }
    let items = attention::list(runs);
    if json {
        say!("{}", serde_json::to_string_pretty(&items)?);
        return Ok(DONE);
    }
    if items.is_empty() {
        say!("No run in {} needs attention.", runs.display());
    }
    for item in items {
        let folder = attention::folder(runs, &item.id).unwrap_or_default();
        say!(
            "{}: {}. {}",
            folder.display(),
            item.last_decision.as_deref().unwrap_or(item.status),
            item.headline
        );
        if let Some(capability) = item.capability.filter(|_| item.status != "rejected") {
            let actions: Vec<_> = capability.allowed_actions.iter().map(|action| action.as_str()).collect();
            say!("  {} Actions: {}", item.next_action, actions.join(", "));
        }
    }
    Ok(DONE)
}

fn attend(args: &AttendArgs, action: Action) -> Outcome {
    if args.finding.is_some() && action != Action::Reconcile {
        return Err("--finding goes with the action reconcile".into());
    }
    let mut request = request(&args.run, action);
    request.capability_digest = args.capability_digest.clone().unwrap_or(request.capability_digest);
    request.idempotency_key = args.idempotency_key.clone().unwrap_or(request.idempotency_key);
    request.operator = args.operator.clone().unwrap_or(request.operator);
    let signed = args.finding.as_deref().map(|word| (finding(word), args.approver_key.as_deref()));
    decide(&args.run, &request, &args.going_on, &args.going_on.asking.options()?, signed, args.json)
}

pub fn finding(word: &str) -> Finding {
    if word == "saved" { Finding::Saved } else { Finding::NotSaved }
}

pub fn is_a_run_folder(path: &Path) -> bool {
    path.is_dir() && (attended::capability(path).is_some() || RunResult::load(path).is_ok())
}

pub fn reconcile(run: &Path, signed: Option<Signed>, roster: ApprovalOptions) -> Outcome {
    decide(run, &request(run, Action::Reconcile), &GoingOn::default(), &roster, signed, false)
}

/// About the pause as it is now, under a key of its own.
fn request(run: &Path, action: Action) -> Request {
    let digest = attended::capability(run).map(|capability| capability.digest).unwrap_or_default();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let user = ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let operator = user.filter(|name| !name.trim().is_empty()).unwrap_or_else(|| "unknown".to_owned());
    let mut request = Request::new(action, &digest, &format!("cli-{now}-{}", std::process::id()), &operator);
    if terminal::has_a_person() {
        "human".clone_into(&mut request.decided_by);
    }
    request
}

fn decide(
    run: &Path,
    request: &Request,
    going_on: &GoingOn,
    given: &ApprovalOptions,
    signed: Option<Signed>,
    json: bool,
) -> Outcome {
    let key = signed.map(|(_, key)| person_key(key)).transpose().map_err(|why| coded(&why))?;
    let approvals = attended::approvals(run, given).map_err(|why| coded(&why))?;
    let mut attendant = Attendant::new(&approvals, Some(run))?;
    if json {
        attendant.hush();
    }
    let mut setting = going_on.setting()?;
    (setting.approvals, setting.hooks) = (approvals, attendant.hooks());
    setting.finding = signed.map(|(finding, _)| finding).zip(key.as_ref());
    let decision = attended::act(run, request, setting).map_err(|why| coded(&why))?;
    if json {
        say!("{}", serde_json::to_string_pretty(&decision)?);
    } else if decision.report_success.is_some() {
        show_result(&RunResult::load(run)?);
    } else {
        say!("{}", decision.message);
    }
    // A finding settles the doubt, though the run may have more to do.
    Ok(if decision.status == "halted" && signed.is_none() { STOPPED } else { DONE })
}
