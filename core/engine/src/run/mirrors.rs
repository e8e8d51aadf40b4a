//! An editor may copy its text into a hidden field only after a pause. A person is never quick enough to save before that.

use super::Runner;
use crate::ports::Surface;
use oaf_model::report::Stop;
use oaf_model::screen::Screen;
use oaf_model::traffic::Slot;
use oaf_model::workflow::Step;
use std::time::Duration;

/// Other editors copy only as the form is sent, so this ends in no stop: the fence checks what leaves.
const IDLE_FOR_COPY: Duration = Duration::from_millis(1500);

impl Runner<'_> {
    /// Waits until each hidden field that the save sends an entered value in has that value.
    pub(super) fn await_mirrors(&mut self, surface: &mut dyn Surface, step: &Step) {
        let carries = self.job.traffic.save.iter().flat_map(|shape| &shape.carries);
        let demands =
            carries.filter(|one| !one.identity).filter_map(|one| self.demand(one, None).ok().flatten());
        let wanted: Vec<_> = demands
            .filter_map(|demand| match demand.at {
                Slot::Field(name) => Some((name, words(&demand.expected.text))),
                Slot::Segment(_) => None,
            })
            .collect();
        if lags(&self.screen, &wanted) {
            let _ = self.until(surface, step, IDLE_FOR_COPY, |_, screen, _| {
                if lags(screen, &wanted) { Err(Stop::default()) } else { Ok(()) }
            });
        }
    }
}

fn lags(screen: &Screen, wanted: &[(String, Vec<String>)]) -> bool {
    let hidden = screen.nodes.iter().filter(|node| node.hidden).filter_map(|node| node.control.as_ref());
    let mut mirrors = hidden.filter(|control| ["hidden", "textarea"].contains(&control.kind.as_str()));
    mirrors.any(|control| {
        // A member of a field that holds JSON has a dotted name.
        let is_for = |name: &str| {
            name.strip_prefix(&control.field).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let has_all = |words: &[String]| words.iter().all(|word| control.value.contains(word));
        !control.field.is_empty() && wanted.iter().any(|(name, words)| is_for(name) && !has_all(words))
    })
}

/// The runs of letters and digits, which no markup or escape breaks up.
fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
