//! Prints what the pixel reader makes of screenshots of one window: `look SHOT.png... [VALUE...]`.
//! Each value is expected, as a parameter of a demonstration is.

use oaf_desktop::{Desk, Window};
use oaf_pixels::{PixelDesk, image};
use std::time::Instant;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (shots, values): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.ends_with(".png"));
    let mut desk = PixelDesk::new(oaf_desktop::local()?, None);
    desk.expect(&values);
    for shot in shots {
        let (frame, began) = (image::from_png(&std::fs::read(&shot)?)?, Instant::now());
        let view = desk.read_frame(&Window { rect: frame.rect, ..Window::default() }, &frame)?;
        print!("{shot}: {:.0?}", began.elapsed());
        for node in &view.screen.nodes {
            let Some(place) = view.places.get(&node.uid).map(|place| place.rect) else {
                print!(" {:?}", node.text);
                continue;
            };
            let states = [
                (node.disabled, " disabled"),
                (node.selected, " selected"),
                (view.focused == Some(node.uid), " focused"),
            ];
            let states: String = states.iter().filter(|(is, _)| *is).map(|(_, name)| *name).collect();
            let start = if ["td", "th"].contains(&node.tag.as_str()) { " | " } else { "\n" };
            print!(
                "{start}{}#{} {},{} {}x{}{states} {:.9}",
                node.tag, node.uid, place.x, place.y, place.width, place.height, node.id
            );
            if let Some(control) = node.control.as_ref().filter(|control| control.kind != "button") {
                print!(" {} {:?} = {:?} {}", control.kind, control.label, control.value, control.checked);
            }
        }
        println!();
    }
    Ok(())
}
