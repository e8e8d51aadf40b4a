//! `approver` sets a person up and takes their answer. `approver-grant` lets agents and systems answer.

use crate::approval::{
    RosterArgs, ask, confirm_in_person, explained, login_name, new_key, person_key, print_json,
};
use crate::terminal::shell_word;
use crate::{DONE, Outcome, STOPPED};
use openadapt_flow::trust::{Answer, Grant, PersonKey, Refusal, Request, Result, Roster, Setup};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Set up a person who approves saves, or answer as one
    #[command(subcommand)]
    Approver(Approver),
    /// Sign or check a grant that lets named agents or systems approve
    #[command(subcommand)]
    ApproverGrant(GrantVerb),
}

#[derive(clap::Subcommand)]
pub enum Approver {
    /// Make your key, and start or join this computer's roster. It is safe to do twice
    Setup(SetupArgs),
    /// Show a save that is waiting, and sign your yes or no to it
    Answer(AnswerArgs),
}

#[derive(clap::Args)]
pub struct SetupArgs {
    /// [default: your login name]
    name: Option<String>,
    /// Keep the key here, or use the one that is here [default: keys/NAME.pem beside the roster]
    #[arg(long, value_name = "PEM")]
    key: Option<PathBuf>,
    /// The key of an approver who lets you join [default: the first that was set up]
    #[arg(long, value_name = "PEM")]
    signer_key: Option<PathBuf>,
    #[command(flatten)]
    roster: RosterArgs,
}

#[derive(clap::Args)]
pub struct AnswerArgs {
    /// A run's or a guard's folder, or a folder of such [default: ./runs, and those of `serve` and `guarded_save`]
    run_dir: Option<PathBuf>,
    /// Who you are [default: the first person who was set up]
    #[arg(long = "as", value_name = "NAME", conflicts_with = "approver_key")]
    name: Option<String>,
    /// Your key, if `approver setup` did not make it
    #[arg(long, value_name = "PEM")]
    approver_key: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
pub enum GrantVerb {
    /// Show a grant and sign it. Needs a terminal
    Sign {
        /// The grant's JSON file
        grant: PathBuf,
        /// The signer's key, registered with `jit register --role policy_signer`
        #[arg(long, value_name = "PEM")]
        key: PathBuf,
        /// Where to write the signed grant
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        roster: RosterArgs,
    },
    /// Say whether a signed grant holds just now
    Verify {
        /// The grant's JSON file
        grant: PathBuf,
        #[command(flatten)]
        roster: RosterArgs,
    },
}

pub fn main(verb: Verb) -> Outcome {
    let status = match verb {
        Verb::Approver(Approver::Setup(args)) => set_up(args),
        Verb::Approver(Approver::Answer(args)) => answer(args),
        Verb::ApproverGrant(GrantVerb::Sign { grant, key, out, roster }) => sign(&grant, &key, &out, &roster),
        Verb::ApproverGrant(GrantVerb::Verify { grant, roster }) => Ok(print_json(verify(&grant, &roster))),
    };
    Ok(status.map_err(explained)?)
}

fn set_up(args: SetupArgs) -> Result<u8> {
    let name = args.name.or_else(login_name).or(Setup::find()?.map(|setup| setup.name));
    let name =
        name.ok_or_else(|| Refusal::new("approver_invalid", "give your name: `approver setup NAME`"))?;
    let roster = args.roster.roster()?;
    let file = args.key.unwrap_or(roster.key_file(&name)?);
    let key = if file.exists() { person_key(Some(&file)) } else { new_key(&file) }?;
    let roster = roster.set_up(&name, &file, &key)?;
    if roster.name_of(&key).is_err() {
        let public = key.public_key();
        warn!("Somebody who is on the roster must let {name} in, with their own passphrase.");
        let joined = person_key(args.signer_key.as_deref()).and_then(|by| roster.add(&name, &public, &by));
        if let Err(why) = joined {
            say!("Your key is {}, but it is not on the roster yet: {why}.", file.display());
            say!(
                "Have an approver run:\n  openadapt-flow jit approver add --principal {name} --public-key {public}"
            );
            return Ok(STOPPED);
        }
    }
    let how = match Setup::find()? {
        Some(setup) if setup.name == name => String::new(),
        _ if roster.key_file(&name)? == file => format!(" --as {name}"),
        _ => format!(" --approver-key {}", shell_word(&file.to_string_lossy())),
    };
    say!("{name} can approve saves. Keep the passphrase of {} from every agent.", file.display());
    say!("The roster's root is {}.", roster.root().unwrap_or_default());
    say!("When a run waits, answer it with:\n  openadapt-flow approver answer{how}");
    Ok(DONE)
}

fn answer(args: AnswerArgs) -> Result<u8> {
    let folders = args.run_dir.map_or_else(oaf_console::default_folders, |folder| vec![folder]);
    let mut waiting: Vec<_> = folders.iter().flat_map(Request::waiting).collect();
    waiting.sort_by(|one, other| {
        (&one.created_at, &one.request_id).cmp(&(&other.created_at, &other.request_id))
    });
    waiting.dedup_by(|one, other| one.request_sha256 == other.request_sha256);
    let Some(oldest) = waiting.first() else {
        let folders: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
        let why =
            format!("no save in {} is waiting; give the folder that the run printed", folders.join(" or "));
        return Err(Refusal::new("request_unknown", why));
    };
    let named = args.name.map(|name| Roster::of_run(&oldest.run_dir)?.key_file(&name)).transpose()?;
    let key = person_key(args.approver_key.or(named).as_deref())?;
    for request in &waiting {
        if answer_one(request, &key)? {
            if waiting.len() > 1 {
                say!("{} more waiting; run this again for the next.", waiting.len() - 1);
            }
            return Ok(DONE);
        }
        say!("Not answered. The save still waits.");
    }
    Ok(STOPPED)
}

/// False if the person passes, as they must over a run that they started.
fn answer_one(request: &Request, key: &PersonKey) -> Result<bool> {
    request.screenshot_png()?;
    show(request);
    let question =
        "Save? [y]es; no, for wrong [v]alues, the wrong [r]ecord or a [s]creen problem; Enter to pass:";
    let reason = match ask(question).as_str() {
        "y" | "yes" => None,
        "n" | "no" | "v" => Some("wrong_values"),
        "r" => Some("wrong_record"),
        "s" => Some("screen_problem"),
        _ => return Ok(false),
    };
    let mut answer = Answer::new(&request.request_id, &request.request_sha256);
    answer.decline = reason.map(str::to_owned);
    answer.submit(&request.run_dir, key)?;
    say!("{}", if reason.is_none() { "Approved." } else { "Declined. It will not be saved." });
    Ok(true)
}

fn show(request: &Request) {
    // Further lines are indented, so that no text can pose as another field, and none may turn others round.
    let turns = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let line = |text: String| say!("  {}", text.replace('\n', "\n    | ").replace(turns, "\u{fffd}"));
    let quoted = |text: &Option<String>| format!("\"{}\"", text.as_deref().unwrap_or_default());
    say!("A save waits in {}, until {}.", request.run_dir.display(), request.expires_at);
    line(format!("Task: {}: {}", request.workflow_name, request.step_intent));
    request.started_by.iter().for_each(|name| line(format!("Started by: {name}")));
    request.record.iter().for_each(|(label, text)| line(format!("Open record ({label}): {text}")));
    for field in &request.fields {
        let before = field.before.as_ref().map(|_| format!("{} -> ", quoted(&field.before)));
        line(format!("{}: {}{}", field.label, before.unwrap_or_default(), quoted(&field.after)));
    }
    request.problems.iter().for_each(|problem| line(format!("Problem: {problem}")));
    request.notes.iter().for_each(|note| line(format!("Note: {note}")));
    request.reason.iter().for_each(|reason| line(format!("The caller says: {reason}")));
    request.seen_text.iter().for_each(|text| line(format!("The caller saw: {text}")));
    line(format!("Screenshot: {}", request.screenshot.display()));
}

fn sign(grant: &Path, key: &Path, out: &Path, roster: &RosterArgs) -> Result<u8> {
    let (grant, roster) = (Grant::load(grant)?, roster.roster()?);
    if out.canonicalize().is_ok_and(|out| key.canonicalize().is_ok_and(|key| key == out)) {
        return Err(Refusal::new("key_exists", "--out names the key; choose another file"));
    }
    warn!("{}", grant.to_json());
    if !confirm_in_person("Sign this grant?")? {
        say!("Not signed.");
        return Ok(STOPPED);
    }
    grant.sign(&person_key(Some(key))?, roster.key_dir(), out)?;
    say!("signed grant {} written to {}", grant.policy_ref(), out.display());
    Ok(DONE)
}

fn verify(path: &Path, roster: &RosterArgs) -> Result<String> {
    let grant = Grant::verify(path, roster.roster()?.key_dir())?;
    let all: Value = serde_json::from_str(&grant.to_json()).unwrap_or_default();
    let mut shown = json!({"ok": true, "policy_ref": grant.policy_ref()});
    for name in ["signer", "delegates", "workflows", "expires_at"] {
        shown[name] = all[name].clone();
    }
    Ok(shown.to_string())
}
