//! A deterministic simulator for the life of a save.
//!
//! The engine's own runner, fence, judge and ledger logic work against a simulated clock, page and store.
//! A seed picks the requests, the workers that race for them and every fault. [`checker`] then holds the
//! five promises against what the simulated app saw, and knows nothing of the engine.

pub mod checker;
mod ledger;
mod page;
mod ports;
mod program;
mod scenario;
mod world;

pub use ledger::MemoryLedger;
pub use scenario::{Story, play};
pub use world::{Event, Fault};

use std::collections::BTreeMap;
use std::ops::Range;

/// How often each fault, crash point and outcome came up.
pub type Tally = BTreeMap<String, u64>;

/// Plays the seeds on every core. The error names the first seed that broke a promise.
pub fn check_seeds(seeds: Range<u64>) -> Result<Tally, String> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let share = |core: usize| {
        let mut tally = Tally::new();
        for seed in seeds.clone().skip(core).step_by(cores) {
            let story = play(seed, Box::new(MemoryLedger::default()));
            checker::check(&story).map_err(|broken| (seed, format!("seed {seed}: {broken}\n{story}")))?;
            story
                .events
                .iter()
                .filter_map(|(_, event)| event.kind())
                .for_each(|kind| *tally.entry(kind).or_default() += 1);
        }
        Ok(tally)
    };
    let shares: Vec<Result<Tally, (u64, String)>> = std::thread::scope(|scope| {
        let running: Vec<_> = (0..cores).map(|core| scope.spawn(move || share(core))).collect();
        running
            .into_iter()
            .map(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    if let Some((_, first)) = shares.iter().filter_map(|share| share.as_ref().err()).min() {
        return Err(first.clone());
    }
    let mut tally = Tally::new();
    shares.into_iter().flatten().flatten().for_each(|(kind, count)| *tally.entry(kind).or_default() += count);
    Ok(tally)
}
