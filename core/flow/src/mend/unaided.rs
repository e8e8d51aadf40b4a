//! A repair in which no caller clicks: a model, a script or a patch chooses the controls.

use super::HeldPage;
use crate::Hooks;
use crate::error::{Result, invalid};
use crate::first_run::{ClaudeGrounder, ScriptedAgent};
use crate::repair::{CampaignKind, Candidate, RepairStore, Source};
use oaf_engine::run::{Grounder, Offer, Stuck};
use oaf_engine::text::tidy;

/// Which of the offers to take next.
pub(super) type Chooser<'a> = dyn FnMut(&Stuck, &[Offer]) -> std::result::Result<Option<usize>, String> + 'a;

impl HeldPage {
    /// Has Claude, or else `script`, choose up to three controls. The candidate is probed, has been through its
    /// campaigns, and waits for a person. Claude is sent the names of controls, and none of the run's values.
    pub fn self_repair(
        mut self,
        script: Option<&ScriptedAgent>,
        store: &RepairStore,
        hooks: Hooks<'_>,
    ) -> Result<Candidate> {
        self.lost_step()?;
        let Some(script) = script else {
            let mut model = ClaudeGrounder::new(hooks.cancel_hook())?.for_repair();
            let mut ask = |stuck: &Stuck, offers: &[Offer]| {
                let names: Vec<_> = offers.iter().map(|offer| offer.words.clone()).collect();
                model.propose(&stuck.wanted()?, &names)
            };
            return self.repair_by(
                &mut ask,
                store,
                Source::ModelSuggestion,
                "proposed by agent:claude",
                hooks,
            );
        };
        let mut names = script.controls().into_iter();
        let mut follow = |_: &Stuck, offers: &[Offer]| {
            let name = names.next().map(|name| tidy(&name).to_lowercase());
            let mut named = (0..offers.len()).filter(|&at| Some(offers[at].seen.name.to_lowercase()) == name);
            Ok(named.next().filter(|_| named.next().is_none()))
        };
        self.repair_by(&mut follow, store, Source::ModelSuggestion, "proposed by agent:scripted", hooks)
    }

    pub(super) fn repair_by(
        &mut self,
        choose: &mut Chooser<'_>,
        store: &RepairStore,
        source: Source,
        note: &str,
        mut hooks: Hooks<'_>,
    ) -> Result<Candidate> {
        // Each round uses an action, and `offers` fails once there are none.
        let candidate = loop {
            if hooks.cancel_hook()() {
                return Err(crate::error::canceled());
            }
            let offers = self.offers()?;
            let chosen = choose(&self.stuck, &offers).map_err(invalid)?.and_then(|at| offers.get(at));
            let wanted = self.stuck.wanted().map_err(invalid)?;
            let offer =
                chosen.ok_or_else(|| invalid(format!("no single control was proposed for the {wanted}")))?;
            if self.take(offer)?
                && let Some(candidate) = self.register(store, source, note, &mut hooks)?
            {
                break candidate;
            }
        };
        for kind in [CampaignKind::Replay, CampaignKind::Fault] {
            store.campaign(&candidate.candidate_id, kind)?;
        }
        store.get(&candidate.candidate_id)
    }
}
