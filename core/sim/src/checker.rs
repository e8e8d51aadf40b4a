//! Holds the five promises against a story. It reads only what the app saw and what the workers reported.

use crate::scenario::Story;
use crate::world::{Event, Write};
use oaf_model::report::Outcome;
use std::collections::BTreeSet;

/// The error says which promise was broken.
pub fn check(story: &Story) -> Result<(), &'static str> {
    for (at, (worker, event)) in story.events.iter().enumerate() {
        let past = Past { story, events: &story.events[..at], worker: *worker };
        match event {
            Event::Sent { write, remark } => past.allows(write, remark)?,
            Event::Leaked => return Err("promise 5: a request went to another host"),
            Event::Reported { outcome, confirmed, not_made, model_calls } => {
                require(*model_calls == 0, "promise 5: a model was called")?;
                let every_save = || (0..story.saves).collect();
                let (confirmed, not_made) = match outcome {
                    Outcome::Verified => (every_save(), not_made.clone()),
                    Outcome::ReconciliationRequired => (confirmed.clone(), not_made.clone()),
                    _ => (confirmed.clone(), every_save()),
                };
                confirmed.into_iter().try_for_each(|save| past.confirms(save))?;
                not_made.into_iter().try_for_each(|save| past.proves_absent(save))?;
            }
            _ => {}
        }
    }
    let has = |wanted: fn(&Event) -> bool| story.events.iter().any(|(_, event)| wanted(event));
    let stopped = has(|event| match event {
        Event::Reported { outcome, .. } => *outcome != Outcome::Verified,
        other => *other == Event::Refused,
    });
    require(
        !stopped || has(|event| matches!(event, Event::Struck(_))),
        "a needless stop: nothing had gone wrong",
    )
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// What had happened before one worker's event.
struct Past<'a> {
    story: &'a Story,
    events: &'a [(usize, Event)],
    worker: usize,
}

impl Past<'_> {
    fn request(&self, worker: usize) -> &str {
        &self.story.errands[worker].request_id
    }

    fn asked(&self, worker: usize, save: usize) -> Write {
        let errand = &self.story.errands[worker];
        Write { save, member: errand.member.clone(), text: errand.text.clone() }
    }

    /// When, and by which worker, this request's `save` left.
    fn sendings(&self, save: usize) -> impl Iterator<Item = (usize, usize)> {
        let is_ours = move |(by, event): &(usize, Event)| {
            self.request(*by) == self.request(self.worker)
                && matches!(event, Event::Sent { write, .. } if write.save == save)
        };
        self.events.iter().enumerate().filter(move |(_, one)| is_ours(one)).map(|(at, (by, _))| (at, *by))
    }

    fn own(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.events.iter().filter(|(by, _)| *by == self.worker).map(|(_, event)| event)
    }

    fn was_entered_by_hand(&self) -> bool {
        let entered = Event::Struck(crate::Fault::EntersByHand);
        self.events
            .iter()
            .any(|(by, event)| self.request(*by) == self.request(self.worker) && *event == entered)
    }

    /// Rows that are equal cannot be told apart, so with a twin, one row each is all that can be asked.
    fn has_a_twin(&self, save: usize) -> bool {
        (0..self.story.errands.len()).any(|other| {
            self.request(other) != self.request(self.worker)
                && self.asked(other, save) == self.asked(self.worker, save)
        })
    }

    fn allows(&self, write: &Write, remark: &str) -> Result<(), &'static str> {
        require(self.sendings(write.save).next().is_none(), "promise 2: one request id gave two saves")?;
        // An equal request may take the person's row for its own, and then this one owes a row.
        let is_repeated = write.save == 0 && self.was_entered_by_hand() && !self.has_a_twin(0);
        require(!is_repeated, "promise 2: a person's entry was made again")?;
        // No engine can stop a page that it was unable to close. It must only not say "nothing".
        if self.own().any(|event| *event == Event::Struck(crate::Fault::PageLivesOn)) {
            return Ok(());
        }
        require(
            *write == self.asked(self.worker, write.save),
            "promise 1: a save had the wrong record or value",
        )?;
        require(self.own().all(|event| *event != Event::Canceled), "a save left after a cancel")?;
        require(
            write.save == 0
                || self.sendings(write.save - 1).next().is_some()
                || self.confirms(write.save - 1).is_ok(),
            "a save left before the one it follows",
        )?;
        let since_last_save = self.own().rev().take_while(|event| !matches!(event, Event::Sent { .. }));
        let approved = since_last_save
            .into_iter()
            .any(|event| matches!(event, Event::Approved { remark: seen } if seen == remark));
        require(approved || !self.story.gated, "what was saved is not what was approved")
    }

    fn confirms(&self, save: usize) -> Result<(), &'static str> {
        let asked = self.asked(self.worker, save);
        let stored = || {
            self.events.iter().filter_map(|(by, event)| {
                if let Event::Stored(row) = event { Some((*by, row)) } else { None }
            })
        };
        let is_confirmed =
            |event: &Event| matches!(event, Event::Reported { confirmed, .. } if confirmed.contains(&save));
        let claimants =
            self.events.iter().filter(|(by, event)| is_confirmed(event) && self.asked(*by, save) == asked);
        let claimants: BTreeSet<_> =
            claimants.map(|(by, _)| *by).chain([self.worker]).map(|by| self.request(by)).collect();
        require(
            stored().filter(|(_, row)| **row == asked).count() >= claimants.len(),
            "promise 3: confirmed with no row of its own",
        )?;
        let own =
            stored().filter(|(by, row)| self.request(*by) == self.request(self.worker) && row.save == save);
        let exactly_one = own.map(|(_, row)| row).eq([&asked]);
        require(exactly_one || self.has_a_twin(save), "promise 3: confirmed though it wrote something else")
    }

    /// A rival that is still at work under the same id may save at any time, and reports for itself.
    fn proves_absent(&self, save: usize) -> Result<(), &'static str> {
        let started = self.events.iter().position(|(by, _)| *by == self.worker).unwrap_or_default();
        let sent = self.sendings(save).any(|(at, by)| by == self.worker || at < started);
        require(!sent, "promise 4: said that nothing was written after a save had left")
    }
}
