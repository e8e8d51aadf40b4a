//! Shows what the driver sees of the frontmost window whose title holds some words, or types into it.
//!
//! Usage: `desk WORDS [read | watch | type TEXT | listen]`

use oaf_desktop::{Desk, Stroke, Window};
use serde_json::json;
use std::error::Error;
use std::time::Duration;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    let (words, verb) = args.split_first().ok_or("usage: desk WORDS [read | watch | type TEXT | listen]")?;
    let mut desk = oaf_desktop::local()?;
    let all = desk.windows()?;
    let main = all.iter().rfind(|one| !one.is_popup && one.title.contains(words)).ok_or("no such window")?;
    match verb {
        ["type", text] => desk.send(main, &Stroke::Text((*text).to_owned()))?,
        ["listen"] => {
            desk.listen(main.process)?;
            println!("listening");
            while let Some(heard) = desk.heard(Duration::from_secs(60))? {
                println!("{}", json!(heard));
            }
        }
        // Reads again for each line of input, and ends each reading with an empty line.
        ["watch"] => {
            for _ in std::io::stdin().lines().map_while(Result::ok) {
                print_controls(&mut *desk, main)?;
                println!();
            }
        }
        _ => print_controls(&mut *desk, main)?,
    }
    Ok(())
}

/// One line for each node, with its box.
fn print_controls(desk: &mut dyn Desk, main: &Window) -> Result<(), Box<dyn Error>> {
    let all = desk.windows()?;
    let its_own = all.iter().filter(|other| other.owner == Some(main.id));
    let windows: Vec<_> = [main].into_iter().chain(its_own).cloned().collect();
    let view = desk.read(&windows)?;
    for node in &view.screen.nodes {
        let mut line = json!(node);
        line["box"] = json!(view.places.get(&node.uid).map(|place| place.rect));
        println!("{line}");
    }
    Ok(())
}
