//! Our side of benches/pixels.py. Each line of input is a JSON request, and is answered by one line.

use oaf_desktop::{Frame, Rect};
use oaf_pixels::{image, ocr::Ocr, phash, template};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::error::Error;

fn sides(rect: Rect) -> Value {
    json!([rect.x, rect.y, rect.width, rect.height])
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut frames: HashMap<String, Frame> = HashMap::new();
    let mut ocr = Ocr::new(None);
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
        if request["forget"] == true {
            ocr = Ocr::new(None);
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
            "hash" => json!(phash::of_edges(&image::crop(frame, area)).map(|hash| format!("{hash:016x}"))),
            _ => Value::Null,
        };
        println!("{answer}");
    }
    Ok(())
}
