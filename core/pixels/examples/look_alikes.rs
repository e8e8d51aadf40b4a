//! Puts pictures of look-alike identifiers before the pixel reader. Each line of input is an identifier, a tab
//! and a folder. That has `TEXT.png` for each text that the window's one field may hold, and `TEXT.selected.png`.
//! The identifier is typed, and a line of output has what the reader then says of each text outside the field.

use oaf_desktop::{Deed, Desk, DeskError, Frame, Heard, Point, Rect, Result, Stroke, View, Window, WindowId};
use oaf_pixels::{PixelDesk, image};
use std::collections::HashMap;
use std::path::PathBuf;

/// Stands in for a remote session, with a clipboard.
struct Pictures {
    folder: PathBuf,
    frames: HashMap<String, Frame>,
    is_selected: bool,
    text: String,
    clipboard: String,
}

impl Desk for Pictures {
    fn capture(&mut self, area: Rect) -> Result<Frame> {
        let name = format!("{}{}.png", self.text, if self.is_selected { ".selected" } else { "" });
        if !self.frames.contains_key(&name) {
            let png =
                std::fs::read(self.folder.join(&name)).map_err(|why| DeskError::Broken(why.to_string()))?;
            self.frames.insert(name.clone(), image::from_png(&png)?);
        }
        Ok(image::crop(&self.frames[&name], area))
    }
    fn send(&mut self, _: &Window, stroke: &Stroke) -> Result<()> {
        match stroke {
            Stroke::Key { key, .. } if key == "c" => self.clipboard.clone_from(&self.text),
            Stroke::Key { key, .. } if key == "End" => self.is_selected = false,
            Stroke::Text(text) => (self.text, self.is_selected) = (text.clone(), false),
            _ => self.is_selected = true,
        }
        Ok(())
    }
    fn clipboard(&mut self) -> Result<Option<String>> {
        Ok(Some(self.clipboard.clone()))
    }
    fn set_clipboard(&mut self, text: &str) -> Result<()> {
        text.clone_into(&mut self.clipboard);
        Ok(())
    }
    fn windows(&mut self) -> Result<Vec<Window>> {
        let rect = self.capture(Rect { x: 0, y: 0, width: 4096, height: 4096 })?.rect;
        Ok(vec![Window { rect, ..Window::default() }])
    }
    fn focused_window(&mut self) -> Result<Option<WindowId>> {
        Ok(Some(0))
    }
    fn window_at(&mut self, _: Point) -> Result<Option<WindowId>> {
        Ok(Some(0))
    }
    fn raise(&mut self, _: WindowId) -> Result<()> {
        Ok(())
    }
    fn read(&mut self, _: &[Window]) -> Result<View> {
        Ok(View::default())
    }
    fn perform(&mut self, _: u32, _: &Deed) -> Result<bool> {
        Ok(false)
    }
    fn listen(&mut self, _: u32) -> Result<()> {
        Ok(())
    }
    fn heard(&mut self, _: std::time::Duration) -> Result<Option<Heard>> {
        Ok(None)
    }
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    for line in std::io::stdin().lines() {
        let line = line?;
        let (text, folder) = line.split_once('\t').ok_or("a line needs an identifier and a folder")?;
        let pictures = Pictures {
            folder: folder.into(),
            frames: HashMap::new(),
            is_selected: false,
            text: text.to_owned(),
            clipboard: String::new(),
        };
        let mut desk = PixelDesk::new(Box::new(pictures), None);
        let windows = desk.windows()?;
        let fields = desk.read(&windows)?.screen.nodes.into_iter().filter(|node| node.role == "textbox");
        desk.expect(&[text.to_owned()]);
        for field in fields {
            if let Err(why) = desk.perform(field.uid, &Deed::SetText(text.to_owned())) {
                eprintln!("{folder}: {why}");
            }
        }
        let View { screen, places, .. } = desk.read(&windows)?;
        let texts = screen.nodes.iter().filter(|node| !node.text.is_empty());
        let placed = texts.filter_map(|node| {
            Some((places.get(&screen.nodes[node.parent].uid)?.rect.center()[1], &node.text))
        });
        println!("{}", serde_json::to_string(&placed.collect::<Vec<_>>())?);
    }
    Ok(())
}
