//! The fence of a probe or a held page. No permit can arm it, and it holds back even drafts.
//!
//! A press that nobody has vouched for is a *trial*. What is held back during one refuses the fence, and so
//! ends the probe. A GET may write too, so one that looks as if it would is held back then.

use super::fit::{is_a_rehearsal, unmet};
use super::{Demand, Fence, Leave, Objection, Ruling, State, UNTAUGHT, fits, is_read};
use crate::inputs::Inputs;
use crate::names::words;
use crate::request::{batched, label};
use crate::value::display;
use oaf_model::report::{Stop, StopKind};
use oaf_model::traffic::{Held, Request};
use oaf_model::workflow::Workflow;

const WRITING: &str = "save delete remove erase trash destroy purge discard archive void cancel reject decline \
    refund revoke withdraw discharge deactivate terminate merge approve löschen entfernen supprimer eliminar \
    borrar verwijderen";
const PAGE_PARTS: [&str; 11] =
    ["js", "mjs", "css", "svg", "png", "gif", "jpg", "webp", "ico", "woff", "woff2"];
/// A shorter value turns up in requests by chance.
const LEAST_VALUE_BYTES: usize = 3;
const DRAFT: &str = "it would keep a draft";
const LOG: &str = "it would write a log or the state of a screen";
const SUSPECT: &str = "it looks like a write";

#[derive(Debug, Default)]
pub(super) struct Sealed {
    secrets: Secrets,
    /// What the save would write.
    values: Vec<String>,
    /// Words that the task uses on its way to the save, and that therefore say nothing.
    own_words: Vec<String>,
    trial: Option<Trial>,
    /// Once there has been a trial: what the page had sent unasked before it.
    background: Option<Vec<String>>,
    saw_the_save: bool,
}

#[derive(Default)]
struct Secrets(Vec<String>);

impl std::fmt::Debug for Secrets {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("(secret)")
    }
}

#[derive(Debug)]
struct Trial {
    /// The control is called as one that writes, so even a read is not trusted.
    is_named_a_write: bool,
    /// Set when the control may be the save's: what its request must carry.
    demands: Option<Vec<Demand>>,
}

impl Fence {
    /// For good. `trusted` is the program as it was before any repair.
    pub(crate) fn seal(&self, trusted: Option<&Workflow>, inputs: &Inputs) {
        let carries = self.traffic.save.iter().flat_map(|save| &save.carries).filter(|one| !one.identity);
        let values = carries.filter_map(|one| match &one.holds {
            Held::Value(expr) => inputs.resolve(expr).ok().map(|value| value.text),
            _ => None,
        });
        let way = trusted.iter().flat_map(|program| &program.steps).take_while(|step| !step.saves());
        let texts = way.flat_map(|step| [&step.target.name, &step.target.link]);
        let texts = texts.chain(self.traffic.harmless.iter().map(|shape| &shape.path));
        self.state().sealed.get_or_insert(Sealed {
            secrets: Secrets(inputs.secrets.values().cloned().collect()),
            values: values.filter(|value| value.trim().len() >= LEAST_VALUE_BYTES).collect(),
            own_words: texts.flat_map(|text| words(text)).collect(),
            ..Sealed::default()
        });
    }

    pub fn is_sealed(&self) -> bool {
        self.state().sealed.is_some()
    }

    /// `control` is all that the control is called. With `demands`, it may send the save, which is held back.
    /// A fence that is not sealed knows no trials.
    pub(crate) fn begin_trial(&self, control: &str, demands: Option<Vec<Demand>>) {
        let state = &mut *self.state();
        let Some(sealed) = &mut state.sealed else { return };
        let is_expected = |word: &String| demands.is_some() && word == "save";
        let is_named_a_write = words(control).iter().any(|word| sealed.writes(word) && !is_expected(word))
            || sealed.trial.as_ref().is_some_and(|trial| trial.is_named_a_write);
        sealed.background.get_or_insert_with(|| state.held_back.clone());
        (sealed.trial, sealed.saw_the_save) = (Some(Trial { is_named_a_write, demands }), false);
    }

    pub(crate) fn is_on_trial(&self) -> bool {
        self.state().sealed.as_ref().is_some_and(|sealed| sealed.trial.is_some())
    }

    pub(crate) fn end_trial(&self) {
        self.state().sealed.iter_mut().for_each(|sealed| sealed.trial = None);
    }

    /// Whether the last trial sent the save, with all that it must carry.
    pub(crate) fn saw_the_save(&self) -> bool {
        self.state().sealed.as_ref().is_some_and(|sealed| sealed.saw_the_save)
    }

    pub(super) fn rule_sealed(&self, request: &Request) -> Option<Ruling> {
        let mut state = self.state();
        let sealed = state.sealed.as_ref()?;
        let demands = sealed.trial.as_ref().and_then(|trial| trial.demands.as_ref());
        let (is_saving, on_trial, is_over) = (demands.is_some(), sealed.trial.is_some(), sealed.saw_the_save);
        let batch = batched(request);
        let shape = self.traffic.save.as_ref();
        let is_the_save = |call: &&Request| {
            shape.is_some_and(|save| {
                fits(save, call, &self.app_origin) && !is_a_rehearsal(save, call, is_saving)
            })
        };
        if let Some(save) = std::iter::once(request).chain(&batch).find(is_the_save) {
            return Some(match demands.map(|demands| unmet(demands, save)) {
                Some(Some(stop)) => state.refuse(save, stop),
                Some(None) => {
                    state.sealed.iter_mut().for_each(|sealed| sealed.saw_the_save = true);
                    state.hold(save, "the save, which a probe never sends")
                }
                None if is_over || (!on_trial && shape.is_some_and(|save| save.on_change)) => {
                    state.hold(save, "the save, which a probe never sends")
                }
                None => state
                    .refuse(save, Stop::new(StopKind::Screen, "the page tried to save before the save step")),
            });
        }
        let is_one = batch.is_empty() || self.taught(request).is_some();
        let calls = if is_one { std::slice::from_ref(request) } else { &batch };
        let objection = calls.iter().find_map(|call| Some((call, self.objection(call, &state, sealed)?)));
        let (call, why) = match objection {
            None => return Some(Ruling::Pass),
            Some((call, Objection::Wrong(stop))) => return Some(state.refuse(call, stop)),
            Some((call, _)) if !call.navigation && !self.origins().contains(&call.origin) => {
                return Some(Ruling::Hold);
            }
            Some((call, Objection::Held(why))) => (call, why),
        };
        let fails = match why {
            _ if is_over => false,
            // A page may put off what a press asked for.
            UNTAUGHT => {
                let note = format!("{}: {why}", label(call));
                sealed.background.as_ref().is_some_and(|earlier| !earlier.contains(&note))
            }
            SUSPECT => true,
            LOG => false,
            _ => on_trial && !is_saving,
        };
        let ruling = state.hold(call, why);
        if fails && matches!(state.gate, super::Gate::Shut) {
            let reason = format!("a press would have sent {}, which may write", label(call));
            state.gate = super::Gate::Refused(Stop::new(StopKind::Screen, reason));
        }
        Some(ruling)
    }

    fn objection(&self, call: &Request, state: &State, sealed: &Sealed) -> Option<Objection> {
        let effect = match self.leave(call, state) {
            Err(objection) => return Some(objection),
            Ok(Leave::Taught(shape)) => shape.side_effect.as_ref(),
            Ok(_) => None,
        };
        let signs_in = || call.fields.iter().any(|(_, value)| sealed.secrets.0.contains(&display(value)));
        match effect {
            Some(effect) if effect.draft => Some(Objection::Held(DRAFT)),
            Some(_) if !signs_in() => Some(Objection::Held(LOG)),
            _ => sealed.suspects(call).then_some(Objection::Held(SUSPECT)),
        }
    }
}

impl Sealed {
    fn writes(&self, word: &String) -> bool {
        WRITING.split(' ').any(|listed| listed == word) && !self.own_words.contains(word)
    }

    /// For a request that a run would let pass.
    fn suspects(&self, call: &Request) -> bool {
        let extension = call.path.last().and_then(|last| last.rsplit_once('.')).map(|(_, end)| end);
        let is_a_get = is_read(&call.method);
        let is_a_page_part = is_a_get && extension.is_some_and(|end| PAGE_PARTS.contains(&end));
        if self.background.is_none() || call.method == "OPTIONS" || is_a_page_part {
            return false;
        }
        let texts: Vec<_> = call.fields.iter().map(|(_, value)| display(value)).collect();
        let names = call.fields.iter().map(|(name, _)| name).filter(|_| is_a_get);
        let operations = texts.iter().filter(|text| !text.contains(' ') && !self.values.contains(text));
        let mut said = call.path.iter().chain(names).chain(operations).flat_map(|text| words(text));
        // A press may put its write off, or lead a later step to it.
        let names_a_write = said.any(|word| self.writes(&word));
        let Some(trial) = &self.trial else { return names_a_write };
        let carried = self.values.iter().filter(|value| texts.contains(value)).count();
        let is_a_save_by_get = match trial.demands {
            Some(_) => call.navigation || carried > 0,
            None => carried > 0 && carried == self.values.len(),
        };
        trial.is_named_a_write || (is_a_get && is_a_save_by_get) || names_a_write
    }
}

#[cfg(test)]
mod tests {
    use super::super::Passage;
    use super::*;
    use crate::request::{Raw, parse};
    use crate::save::SavePermit;

    fn rule(fence: &Fence, method: &str, path: &str, body: &str) -> Ruling {
        let (url, content_type) = (format!("http://app.test{path}"), "application/x-www-form-urlencoded");
        fence.rule(&parse(Raw { method, url: &url, content_type, body: body.as_bytes(), navigation: true }))
    }

    fn sealed() -> Fence {
        let traffic = serde_json::json!({
            "save": {"method": "POST", "path": "/claims"},
            "harmless": [
                {"method": "POST", "path": "/list"},
                {"method": "POST", "path": "/auto", "side_effect": {"tables": ["drafts"], "draft": true}},
                {"method": "POST", "path": "/login", "side_effect": {"tables": ["sessions"]}},
            ],
        });
        let fence = Fence::new("http://app.test", serde_json::from_value(traffic).unwrap());
        let secrets = [("password".to_owned(), "hunter2".to_owned())].into();
        fence.seal(None, &Inputs { secrets, ..Inputs::default() });
        fence
    }

    #[test]
    fn only_reads_and_the_sign_in_pass_even_with_a_permit() {
        let fence = sealed();
        fence.arm(SavePermit::for_test(Vec::new()));
        assert_eq!(rule(&fence, "POST", "/login", "password=hunter2"), Ruling::Pass);
        assert_eq!(rule(&fence, "POST", "/list", "q=7"), Ruling::Pass);
        for path in ["/auto", "/login", "/unknown"] {
            assert_eq!(rule(&fence, "POST", path, "a=1"), Ruling::Hold);
        }
        assert_eq!(fence.passage(), Passage::Nothing);
        assert_eq!(rule(&fence, "POST", "/claims", "a=1"), Ruling::Hold);
    }

    #[test]
    fn a_trial_that_may_write_is_refused() {
        let writes = [
            ("Next", "POST", "/claims", ""),
            ("Next", "POST", "/auto", ""),
            ("Next", "POST", "/unknown", ""),
            ("Next", "POST", "/list", "op=deleteAll"),
            ("Next", "GET", "/claims/7?action=remove", ""),
            ("Delete", "GET", "/x/7", ""),
        ];
        for (control, method, path, body) in writes {
            let fence = sealed();
            fence.begin_trial(control, None);
            assert_eq!(rule(&fence, "GET", "/icons/delete.svg", ""), Ruling::Pass);
            assert_eq!(rule(&fence, method, path, body), Ruling::Hold, "{path}");
            assert!(matches!(fence.passage(), Passage::Refused(_)), "{path}");
        }
    }
}
