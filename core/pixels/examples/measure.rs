//! Our side of benches/pixels.py. Each line of input is a JSON request, and is answered by one line.

use oaf_desktop::{Deed, Desk, DeskError, Frame, Heard, Point, Rect, Stroke, View, Window, WindowId};
use oaf_model::screen::Uid;
use oaf_pixels::{PixelDesk, image, ocr::Ocr, phash, template};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::error::Error;

/// The reader is handed its frames, so it asks nothing of the desktop behind it.
struct NoDesk;

macro_rules! refuse {
    ($($name:ident($($argument:ty),*) -> $answer:ty;)*) => {$(
        fn $name(&mut self, $(_: $argument),*) -> oaf_desktop::Result<$answer> {
            Err(DeskError::Broken("the benchmark has no desktop".to_owned()))
        }
    )*};
}

impl Desk for NoDesk {
    refuse! {
        windows() -> Vec<Window>;
        focused_window() -> Option<WindowId>;
        window_at(Point) -> Option<WindowId>;
        raise(WindowId) -> ();
        capture(Rect) -> Frame;
        read(&[Window]) -> View;
        perform(Uid, &Deed) -> bool;
        send(&Window, &Stroke) -> ();
        clipboard() -> Option<String>;
        set_clipboard(&str) -> ();
        listen(u32) -> ();
        heard(std::time::Duration) -> Option<Heard>;
    }
}

fn sides(rect: Rect) -> Value {
    json!([rect.x, rect.y, rect.width, rect.height])
}

/// Each text, label and value, with the place of its element.
fn texts(view: &View) -> Value {
    let mut found = Vec::new();
    for node in &view.screen.nodes {
        let parent = view.screen.nodes.get(node.parent).unwrap_or(node);
        let Some(place) = view.places.get(&node.uid).or(view.places.get(&parent.uid)) else { continue };
        let said =
            node.control.iter().flat_map(|control| [&control.label, &control.value]).chain([&node.text]);
        found.extend(said.filter(|text| !text.is_empty()).map(|text| json!([sides(place.rect), text])));
    }
    found.into()
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut frames: HashMap<String, Frame> = HashMap::new();
    let fresh = || (Ocr::new(None), PixelDesk::new(Box::new(NoDesk), None));
    let (mut ocr, mut desk) = fresh();
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let path = |key: &str| request[key].as_str().unwrap_or_default();
        for path in [path("frame"), path("template")] {
            if !path.is_empty() && !frames.contains_key(path) {
                frames.insert(path.to_owned(), image::from_png(&std::fs::read(path)?)?);
            }
        }
        let frame = frames.get(path("frame")).ok_or("the request names no frame")?;
        let area = serde_json::from_value(request["area"].clone());
        let area = area.map_or(frame.rect, |(x, y, width, height)| Rect { x, y, width, height });
        if path("do") == "forget" {
            (ocr, desk) = fresh();
        }
        let answer = match path("do") {
            "match" => {
                let scales: Vec<f32> = serde_json::from_value(request["scales"].clone())?;
                let found = template::find(frame, area, &frames[path("template")], &scales);
                [found.best, found.runner_up]
                    .iter()
                    .flatten()
                    .map(|m| json!([sides(m.rect), m.score]))
                    .collect()
            }
            "detect" => ocr.detect(frame, area)?.into_iter().map(sides).collect(),
            "read" => {
                ocr.read(frame, area)?.iter().map(|line| json!([sides(line.rect), line.text])).collect()
            }
            "see" => texts(&desk.read_frame(&Window { rect: frame.rect, ..Window::default() }, frame)?),
            "hash" => json!(phash::of_edges(&image::crop(frame, area)).map(|hash| format!("{hash:016x}"))),
            _ => Value::Null,
        };
        println!("{answer}");
    }
    Ok(())
}
