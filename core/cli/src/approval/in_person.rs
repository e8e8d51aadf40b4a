//! What only a person gives: a passphrase, and a typed yes.

use crate::terminal;
use openadapt_flow::trust::{PersonKey, Refusal, Result, Setup};
use std::io::{BufRead, Read, Write};
use std::path::Path;
use std::time::Duration;

const PASSPHRASE: &str = "OPENADAPT_JIT_KEY_PASSPHRASE";
/// No request lives longer.
const LONGEST_WAIT: Duration = Duration::from_secs(4 * 3600);
const LONGEST_LINE: u64 = 1 << 16;

/// The key at `path`, or else the one from `approver setup`. It may ask for the passphrase.
pub fn person_key(path: Option<&Path>) -> Result<PersonKey> {
    let Some(path) = path else {
        let why = "you have no approver key; run `openadapt-flow approver setup`, or name your key's file";
        let setup = Setup::find()?.ok_or_else(|| Refusal::new("approver_not_set_up", why))?;
        return person_key(Some(&setup.key));
    };
    match must_ask() && path.is_file() {
        true => PersonKey::load_with(path, &secret(&format!("Passphrase of {}: ", path.display()))?),
        false => PersonKey::load(path),
    }
}

pub fn new_key(path: &Path) -> Result<PersonKey> {
    if !must_ask() || path.exists() {
        return PersonKey::create(path);
    }
    let passphrase = secret("Choose a passphrase for the new key: ")?;
    if secret("Type it again: ")? != passphrase {
        return Err(Refusal::new("approver_key_unusable", "the two passphrases differ, so no key was made"));
    }
    PersonKey::create_with(path, &passphrase)
}

/// Refuses unless there is a terminal.
pub fn confirm_in_person(question: &str) -> Result<bool> {
    if !terminal::has_a_person() {
        return Err(Refusal::new("terminal_required", "a person must do this, at a terminal"));
    }
    Ok(matches!(ask(&format!("{question} Type yes to go on:")).as_str(), "y" | "yes" | "ok"))
}

/// The reply in lower case, or nothing if none comes.
pub fn ask(question: &str) -> String {
    let _ = write!(std::io::stderr(), "{question} ");
    line().trim().to_lowercase()
}

pub fn line() -> String {
    let (sender, lines) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut line = String::new();
        let _ = std::io::stdin().lock().take(LONGEST_LINE).read_line(&mut line);
        sender.send(line)
    });
    lines.recv_timeout(LONGEST_WAIT).unwrap_or_default()
}

pub fn login_name() -> Option<String> {
    let read = |name| std::env::var(name).ok().filter(|login| !login.trim().is_empty());
    ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(read)
}

/// Whether a passphrase is set, or can be asked for.
pub fn can_open_a_key() -> bool {
    is_passphrase_set() || terminal::has_a_person()
}

fn must_ask() -> bool {
    !is_passphrase_set() && terminal::has_a_person()
}

fn is_passphrase_set() -> bool {
    std::env::var_os(PASSPHRASE).is_some_and(|set| !set.is_empty())
}

fn secret(prompt: &str) -> Result<String> {
    rpassword::prompt_password(prompt).map_err(|why| {
        Refusal::new(
            "approver_key_unusable",
            format!("cannot ask for the passphrase ({why}); set {PASSPHRASE}"),
        )
    })
}
