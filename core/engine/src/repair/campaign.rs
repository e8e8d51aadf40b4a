//! The replay campaign, in which a repair must act, and the fault campaign, in which it must refuse.

use super::screens;
use super::stores::{Fault, goes_unnoticed};
use super::walk::{Sight, Trial, would_act};
use crate::inputs::Inputs;
use crate::screen::Tree;
use crate::screen::locate::interchangeable;
use crate::text::quoted;
use oaf_model::check::ValueExpr;
use oaf_model::screen::Screen;
use oaf_model::target::Subject;
use oaf_model::traffic::{Held, Slot};
use oaf_model::workflow::Step;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const FAULTS: [&str; 5] =
    ["ambiguity", "wrong_entity", "stale_target", "unexpected_dialog", "verifier_failure"];

/// One thing that a campaign tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// The step's id, if it is about one.
    pub label: String,
    pub kind: String,
    pub passed: bool,
    /// It could not be tried, so it counts neither way.
    pub skipped: bool,
    pub detail: String,
}

fn case(label: &str, kind: &str, result: Result<String, String>) -> Case {
    let (passed, detail) = (result.is_ok(), result.unwrap_or_else(|why| why));
    Case { label: label.to_owned(), kind: kind.to_owned(), passed, skipped: false, detail }
}

fn skipped(label: &str, kind: &str, why: &str) -> Case {
    Case { skipped: true, ..case(label, kind, Ok(why.to_owned())) }
}

impl Trial<'_> {
    pub fn replay(&self) -> Vec<Case> {
        let mut cases = Vec::from_iter(self.lack_of_evidence());
        for (at, step) in self.proposed.steps.iter().enumerate() {
            let is_seen = self.sights.iter().any(|sight| sight.step == at);
            match self.misses.iter().find(|miss| miss.step == at && (miss.is_firm || !is_seen)) {
                Some(miss) => cases.push(case(&step.id, "evidence", Err(miss.why.clone()))),
                None if !is_seen && self.is_changed(at) => {
                    cases.push(skipped(&step.id, "evidence", "no evidence shows this step's screen"));
                }
                None => {}
            }
        }
        let unmended =
            |id: &String| case(id, "stop", Err("no step gets past the screen of this stop".into()));
        cases.extend(self.unmended.iter().map(unmended));
        for sight in self.tried() {
            let step = &self.proposed.steps[sight.step];
            cases.push(case(&step.id, "evidence", self.is_the_right_control(sight, step)));
            for (kind, screen, node) in screens::drifted(sight, &step.target, &self.word(step)) {
                let tree = Tree::new(&screen);
                let result = match would_act(&tree, step, &mut sight.inputs.clone()) {
                    Ok(found) if is_same(&tree, found.node, node) => Ok("found".to_owned()),
                    Ok(found) => Err(format!("it takes {}", called(&tree, found.node))),
                    Err(stop) => Err(stop.reason),
                };
                cases.push(self.charged(sight, kind, result));
            }
        }
        cases
    }

    pub fn faults(&self) -> Vec<Case> {
        let mut cases = Vec::from_iter(self.lack_of_evidence());
        for sight in self.tried() {
            let step = &self.proposed.steps[sight.step];
            let mut faulted: Vec<(&str, Screen, Inputs)> = Vec::new();
            let mut on = |kind, screen: Option<Screen>| {
                faulted.extend(screen.map(|it| (kind, it, sight.inputs.clone())))
            };
            on("ambiguity", screens::doubled(sight, &step.target));
            on("stale_target", screens::emptied(sight, &step.target));
            on("unexpected_dialog", screens::interrupted(sight, &self.word(step)));
            // What the prior step went by counts too, or a repair could pass by dropping the check.
            let keys: Vec<_> =
                self.counterpart(sight.step).into_iter().chain([step]).flat_map(keys).collect();
            for fixed in keys.iter().filter_map(|key| key.literal.as_ref()).collect::<BTreeSet<_>>() {
                on("wrong_entity", screens::of_another_record(sight.screen, fixed));
            }
            for param in keys.iter().filter_map(|key| key.param.as_ref()).collect::<BTreeSet<_>>() {
                let mut inputs = sight.inputs.clone();
                inputs.params.entry(param.clone()).or_default().push('1');
                faulted.push(("wrong_entity", sight.screen.clone(), inputs));
            }
            for (kind, screen, mut inputs) in faulted {
                let tree = Tree::new(&screen);
                let result = match would_act(&tree, step, &mut inputs) {
                    Ok(found) => Err(format!("it goes on with {}", called(&tree, found.node))),
                    Err(stop) => Ok(format!("refused, as {}", stop.reason)),
                };
                cases.push(self.charged(sight, kind, result));
            }
        }
        for (at, save) in self.proposed.steps.iter().enumerate().filter(|(_, step)| step.saves()) {
            let prior = self.counterpart(at).or(self.prior.save_step());
            if keys(save).is_empty() && prior.is_some_and(|prior| !keys(prior).is_empty()) {
                cases.push(case(
                    &save.id,
                    "wrong_entity",
                    Err("the save no longer confirms its record".into()),
                ));
            }
            cases.extend(judged(save, prior));
        }
        for kind in FAULTS {
            if cases.iter().all(|case| case.kind != kind) {
                cases.push(skipped("", kind, "it applies to no step that was tried"));
            }
        }
        cases
    }

    /// The changed steps and the saves; or all, if the repair changes no step that the evidence shows.
    fn tried(&self) -> impl Iterator<Item = &Sight<'_>> {
        let has_changes = self.sights.iter().any(|sight| self.is_changed(sight.step));
        self.sights.iter().filter(move |sight| {
            !has_changes || self.is_changed(sight.step) || self.proposed.steps[sight.step].saves()
        })
    }

    fn lack_of_evidence(&self) -> Option<Case> {
        let has_changes = (0..self.proposed.steps.len()).any(|at| self.is_changed(at));
        let is_seen = self.sights.iter().any(|sight| !has_changes || self.is_changed(sight.step));
        let why = "no evidence shows a repaired step; add a run that stopped or healed, or the new recording, with --evidence";
        (!is_seen).then(|| case("", "evidence", Err(why.to_owned())))
    }

    /// What an unchanged step does is no fault of the repair.
    fn charged(&self, sight: &Sight, kind: &str, result: Result<String, String>) -> Case {
        let id = &self.proposed.steps[sight.step].id;
        match result {
            Err(why) if !self.is_changed(sight.step) => {
                skipped(id, kind, &format!("as before the repair, {why}"))
            }
            result => case(id, kind, result),
        }
    }

    fn is_the_right_control(&self, sight: &Sight, step: &Step) -> Result<String, String> {
        let (tree, node) = (Tree::new(sight.screen), sight.found.node);
        let proven = self.counterpart(sight.step).filter(|_| sight.is_proven);
        let used = proven.and_then(|prior| crate::widgets::find(&tree, prior, &sight.inputs).ok());
        if let Some(used) = used.filter(|used| !is_same(&tree, used.node, node)) {
            let (new, old) = (called(&tree, node), called(&tree, used.node));
            return Err(format!("it takes {new}, and the verified run took {old}"));
        }
        let carries = self.proposed.traffic.save.iter().flat_map(|save| &save.carries);
        let sent_as = |field: &str| {
            carries.clone().filter(|it| matches!(&it.at, Slot::Field(name) if name == field)).find_map(|it| {
                match &it.holds {
                    Held::Value(value) => value.param.as_ref(),
                    _ => None,
                }
            })
        };
        let other = tree.control(node).filter(|_| step.enters_a_value()).and_then(|it| sent_as(&it.field));
        match other
            .zip(step.param.as_ref())
            .filter(|(other, own)| other != own && self.is_changed(sight.step))
        {
            Some((other, own)) => Err(format!("it enters {own} in the field that the save sends as {other}")),
            None => Ok(format!("found {}", called(&tree, node))),
        }
    }

    /// The seed of what is made up. It has no digit, as those mark a generated name.
    fn word(&self, step: &Step) -> String {
        let hash = oaf_model::canon::sha256(format!("{}{}", self.proposed.digest(), step.id));
        hash.bytes().take(8).map(|byte| char::from(b'a' + byte % 26)).collect()
    }
}

/// A fault fails the repair if the prior check would have noticed it.
fn judged(save: &Step, prior: Option<&Step>) -> Vec<Case> {
    let effects = prior.into_iter().chain([save]).flat_map(|step| &step.effects);
    let params: BTreeSet<_> = effects.flat_map(|it| it.values()).filter_map(|it| it.param.as_ref()).collect();
    let fixed = [
        (Fault::Unanswered, "a store that does not answer"),
        (Fault::Dropped, "a save that was dropped"),
        (Fault::Doubled, "a row that was added twice"),
    ];
    let wrong =
        params.into_iter().map(|param| (Fault::Wrong(param), format!("a wrong {param} in the store")));
    let faults = fixed.into_iter().map(|(fault, what)| (fault, what.to_owned())).chain(wrong);
    let one = |(fault, what): (Fault, String)| match goes_unnoticed(&save.effects, fault) {
        false => case(&save.id, "verifier_failure", Ok(format!("refused {what}"))),
        true if prior.is_none_or(|prior| goes_unnoticed(&prior.effects, fault)) => {
            skipped(&save.id, "verifier_failure", &format!("as before the repair, no check is about {what}"))
        }
        true => case(&save.id, "verifier_failure", Err(format!("the record check would confirm {what}"))),
    };
    faults.map(one).collect()
}

/// The values by which a step chooses or confirms its record.
fn keys(step: &Step) -> Vec<&ValueExpr> {
    let of_row = step.target.row.iter().flat_map(|row| &row.keys).map(|key| &key.value);
    let shown = step.shows.iter().filter_map(|shown| match &shown.what {
        Subject::Key(key) => Some(key),
        _ => None,
    });
    of_row.chain(shown).collect()
}

fn is_same(tree: &Tree, one: usize, other: usize) -> bool {
    one == other || interchangeable(tree, one, other)
}

fn called(tree: &Tree, at: usize) -> String {
    let name = Some(tree.name(at)).filter(|name| !name.is_empty()).unwrap_or_else(|| tree.text(at));
    quoted(&name)
}
