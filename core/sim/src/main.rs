//! `simulate COUNT [FIRST_SEED]`

use std::process::ExitCode;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|word| word.parse()).collect();
    let (count, first) = match numbers.as_deref() {
        Ok(&[count]) => (count, 0),
        Ok(&[count, first]) => (count, first),
        _ => {
            eprintln!("usage: simulate COUNT [FIRST_SEED]");
            return ExitCode::from(2);
        }
    };
    let began = std::time::Instant::now();
    match oaf_sim::check_seeds(first..first.saturating_add(count)) {
        Ok(tally) => {
            tally.iter().for_each(|(kind, times)| println!("{times:>9} {kind}"));
            println!("{count} seeds, no violation, {:.1} s", began.elapsed().as_secs_f64());
            ExitCode::SUCCESS
        }
        Err(violation) => {
            println!("VIOLATION at {violation}");
            ExitCode::FAILURE
        }
    }
}
