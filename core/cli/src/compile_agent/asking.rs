//! A person's part in `compile-agent`, at the terminal.

use crate::approval::{confirm_in_person, line};
use openadapt_flow::first_run::GateRequest;
use serde_json::Value;

fn agrees(question: &str) -> bool {
    confirm_in_person(question).unwrap_or(false)
}

fn each<'v>(list: &'v Value, member: &'v str) -> impl Iterator<Item = &'v str> {
    list.as_array().into_iter().flatten().filter_map(move |item| item.get(member).unwrap_or(item).as_str())
}

pub fn hold(save: &GateRequest) -> bool {
    warn!("The agent has used {:?} to save, with {} on the screen.", save.control, save.identity.join(", "));
    save.screenshot.iter().for_each(|path| warn!("  The screen: {}", path.display()));
    agrees("Let this save go?")
}

pub fn confirm_checks(proposed: &Value) -> Option<String> {
    warn!("After each save, the store will be checked for this:");
    each(&proposed["checks"], "").for_each(|check| warn!("  {check}"));
    warn!("Parameters: {}", each(&proposed["params"], "").collect::<Vec<_>>().join(", "));
    warn!("Your name, or nothing to leave the draft waiting:");
    Some(line().trim().to_owned()).filter(|name| !name.is_empty() && agrees("Are these checks right?"))
}

pub fn review(stage: &str, shown: &Value) -> bool {
    if stage == "review" {
        warn!("The program's steps:");
        (1..).zip(each(&shown["steps"], "intent")).for_each(|(number, step)| warn!("  {number}. {step}"));
        return agrees("Are they right? The canaries, which save, come next.");
    }
    each(&shown["canaries"], "status").for_each(|status| warn!("Canary: {status}"));
    agrees("Admit this program?")
}
