//! Gives an agent's points, selectors and keystrokes to the [`Harness`] as inputs on whole elements.

use super::super::harness::{entering, failed};
use super::super::{Acted, Fault, FaultKind, Harness};
use super::{Op, OpKind, Unsupported};
use crate::authoring::app::Driver;
use oaf_engine::ports::{Gesture, Input};
use oaf_engine::screen::Tree;
use oaf_engine::text::quoted;
use oaf_model::screen::{Screen, Uid};
use serde_json::{Value, json};
use std::time::Duration;

const LONGEST_WAIT_S: f64 = 2.0;
/// What a click does to these depends on the very pixel, or cannot be seen.
const DRAWN_TAGS: [&str; 6] = ["canvas", "iframe", "frame", "embed", "object", "video"];

/// An element, with its document.
type Element = (String, Uid);

/// Why a step was not taken.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refused {
    #[error(transparent)]
    Unsupported(Unsupported),
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// What the agent gets back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sight {
    pub png: Vec<u8>,
    pub text: String,
    pub notes: Vec<String>,
}

/// What the latest input has readied for the next, and the page has not been told of.
#[derive(Default, PartialEq)]
enum Readied {
    #[default]
    Nothing,
    /// The focused field's whole text is selected.
    Selection,
    /// The caret is after the focused field's text.
    End,
    /// A select counts as open. No screenshot would show the browser's own list.
    List(Element),
    /// An option was chosen, and Enter would only close the list.
    Chosen,
}

pub struct Computer {
    harness: Harness,
    pointer: Option<[i64; 2]>,
    readied: Readied,
    notes: Vec<String>,
}

impl Computer {
    pub(super) fn new(harness: Harness) -> Self {
        Self { harness, pointer: None, readied: Readied::Nothing, notes: Vec::new() }
    }

    pub fn pointer(&self) -> Option<[i64; 2]> {
        self.pointer
    }

    pub fn screenshot(&self) -> Result<Vec<u8>, Fault> {
        self.harness.screenshot()
    }

    /// An input that finds nothing to act on ends the action with a note, so that the agent can look again.
    pub fn perform(&mut self, ops: &[Op]) -> Result<Sight, Refused> {
        match ops.iter().try_for_each(|op| self.step(op)) {
            Err(Refused::Fault(fault)) if matches!(fault.kind(), FaultKind::Missed | FaultKind::StaleRef) => {
                self.notes.push(format!("Not done: {fault}"));
            }
            done => done?,
        }
        let text = self.harness.observe()?.text;
        Ok(Sight { png: self.screenshot()?, text, notes: std::mem::take(&mut self.notes) })
    }

    fn step(&mut self, op: &Op) -> Result<(), Refused> {
        self.pointer = op.point().or(self.pointer);
        self.notes.extend(op.note.clone());
        match op.kind {
            OpKind::Observe => {
                let is_here = |url: &str, page: &str| url.trim_end_matches('/') == page.trim_end_matches('/');
                match &op.target {
                    Some(url) if !is_here(url, &self.screen()?.url) => {
                        Err(unsupported(op, "a program goes to other pages only by the app's own links"))
                    }
                    _ => Ok(()),
                }
            }
            OpKind::Wait => {
                std::thread::sleep(
                    Duration::try_from_secs_f64(op.seconds.min(LONGEST_WAIT_S)).unwrap_or_default(),
                );
                Ok(())
            }
            OpKind::Click => self.click(op, Gesture::Click),
            OpKind::DoubleClick => self.click(op, Gesture::DoubleClick),
            OpKind::RightClick => self.click(op, Gesture::RightClick),
            OpKind::Drag => Err(unsupported(op, "what a drag does depends on its pixels")),
            OpKind::Scroll => self.scroll(op),
            OpKind::Type => self.type_text(op),
            OpKind::Press | OpKind::Hotkey => self.press(op),
        }
    }

    fn click(&mut self, op: &Op, gesture: Gesture) -> Result<(), Refused> {
        let what = op.target.as_ref().map(|css| json!(css)).or(self.pointer.map(|point| json!(point)));
        let (screen, hit) =
            self.find(op, &what.ok_or_else(|| unsupported(op, "the pointer is nowhere yet; give a point"))?)?;
        let tree = Tree::new(&screen);
        // A label stands for its field already, and a table's row may be the thing to click.
        let works = |at: &usize| {
            tree.control(*at).is_some() || tree.node(*at).role == "link" || tree.node(*at).role == "button"
        };
        let at = tree.lineage(hit).find(works).unwrap_or(hit);
        let (node, control) = (tree.node(at), tree.control(at).cloned().unwrap_or_default());
        if DRAWN_TAGS.contains(&node.tag.as_str())
            || ["range", "color", "file"].contains(&control.kind.as_str())
        {
            return Err(unsupported(
                op,
                "a program could not repeat a click on a drawing, a slider, a file field or another site's frame",
            ));
        }
        if tree.is_field(at) && gesture != Gesture::Click {
            return Err(unsupported(op, "to replace a field's text, click it, press ctrl+a and type"));
        }
        self.readied = Readied::Nothing;
        let element = (screen.document.clone(), node.uid);
        if control.kind.starts_with("select") {
            let options: Vec<_> = control.options.iter().map(|option| quoted(&option.label)).collect();
            self.notes.push(format!("Type the option to choose: {}", options.join(", ")));
            self.readied = Readied::List(element);
            return Ok(());
        }
        if ["html", "body"].contains(&node.tag.as_str()) {
            return Err(missed("there is nothing at that point"));
        }
        self.noted(self.harness.give_at(None, Some(&element), |_, _| Ok(Some(gesture.clone()))))
    }

    fn type_text(&mut self, op: &Op) -> Result<(), Refused> {
        let given = op.text.as_deref().unwrap_or_default();
        let (screen, at) = match (&op.target, &self.readied) {
            (Some(css), _) => self.find(op, &json!(css))?,
            (_, Readied::List(list)) => self.place(list)?,
            _ => self.find(op, &Value::Null)?,
        };
        let tree = Tree::new(&screen);
        let control = tree.control(at).cloned().unwrap_or_default();
        let is_prose = ["textarea", "editable"].contains(&control.kind.as_str());
        let (text, enter) =
            given.strip_suffix('\n').filter(|_| !is_prose).map_or((given, false), |text| (text, true));
        if !is_prose && text.contains(['\n', '\t']) {
            return Err(unsupported(op, "type one field's text at a time, and press Tab or Enter apart"));
        }
        let is_text = tree.node(at).role == "textbox" || is_prose;
        let is_same_field = op.target.is_none();
        let whole = match self.readied {
            _ if !is_text || op.fill || control.value.is_empty() => text.to_owned(),
            Readied::Selection if is_same_field => text.to_owned(),
            Readied::End if is_same_field && !control.secret => format!("{}{text}", control.value),
            _ => {
                return Err(unsupported(
                    op,
                    "the field holds text already; press ctrl+a first, to replace it",
                ));
            }
        };
        let element = (screen.document.clone(), tree.node(at).uid);
        self.readied = Readied::Nothing;
        self.noted(self.harness.give_at(None, Some(&element), |tree, at| entering(tree, at, &whole)))?;
        if is_text {
            self.readied = Readied::End;
        } else if op.target.is_none() && control.kind.starts_with("select") {
            self.readied = Readied::Chosen;
        }
        if enter {
            self.press(&Op { key: Some("Enter".to_owned()), ..Op::of(OpKind::Press) })
        } else {
            Ok(())
        }
    }

    fn press(&mut self, op: &Op) -> Result<(), Refused> {
        let key = op.key.as_deref().unwrap_or_default();
        let readied = std::mem::take(&mut self.readied);
        match readied {
            Readied::Chosen if key == "Enter" => return Ok(()),
            Readied::List(_) if key == "Escape" => return Ok(()),
            Readied::List(_) => {
                self.readied = readied;
                return Err(missed("the list is open; type the option's text"));
            }
            _ => {}
        }
        let (screen, at) = self.find(op, &Value::Null)?;
        let tree = Tree::new(&screen);
        let is_a_command = matches!(op.modifiers.as_slice(), [one] if one == "Control" || one == "Meta");
        let letter = key.to_lowercase();
        if tree.node(at).role == "textbox" {
            let edits = ["Backspace", "Delete"].contains(&key)
                || (is_a_command && ["v", "x", "y", "z"].contains(&letter.as_str()));
            if is_a_command && letter == "a" {
                self.readied = Readied::Selection;
                return Ok(());
            } else if edits && op.modifiers.is_empty() && readied == Readied::Selection {
                return self.noted(self.harness.type_text("", None));
            } else if edits || (op.modifiers.is_empty() && (key == "Space" || key.chars().count() == 1)) {
                return Err(unsupported(
                    op,
                    "a field's text is entered whole; press ctrl+a and type all of it",
                ));
            }
        } else if tree
            .control(at)
            .is_some_and(|control| control.kind.starts_with("select") || control.kind == "radio")
            && !["Tab", "Enter", "Escape", "Space"].contains(&key)
            && !is_a_command
        {
            return Err(missed("click a radio button, and type a list's option"));
        }
        let chord: Vec<_> = op.modifiers.iter().map(String::as_str).chain([key]).collect();
        self.noted(self.harness.press(&chord.join("+")))?;
        if key == "Tab" {
            // The browser selects a one-line field's text as the focus arrives.
            let (screen, at) = self.find(op, &Value::Null)?;
            if screen.nodes[at].tag == "input" {
                self.readied = Readied::Selection;
            }
        }
        Ok(())
    }

    /// A program scrolls to each element by itself, so the gate need not hear of this.
    fn scroll(&mut self, op: &Op) -> Result<(), Refused> {
        if op.dx != 0 {
            return Err(unsupported(op, "scroll up or down only"));
        }
        let (screen, hit) = self.find(op, &json!(self.pointer.unwrap_or([1, 1])))?;
        let tree = Tree::new(&screen);
        let mut scrollers =
            tree.lineage(hit).filter_map(|at| Some((tree.node(at).uid, tree.node(at).scroll?)));
        let found = scrollers.find(|(_, scroll)| if op.dy < 0 { scroll.above > 0 } else { scroll.below > 0 });
        let (uid, scroll) = found.ok_or_else(|| missed("nothing there scrolls further"))?;
        let top = u32::try_from(i64::from(scroll.above).saturating_add(op.dy).max(0)).unwrap_or(u32::MAX);
        let input = Input {
            document: screen.document.clone(),
            uid,
            gesture: Gesture::ScrollTo(top),
            watch: Vec::new(),
            dialog: None,
        };
        self.harness.driver.act(&input).map_err(missed)
    }

    /// The one element at a point, of a selector, or for null in focus, as a place on the whole screen.
    fn find(&self, op: &Op, what: &Value) -> Result<(Screen, usize), Refused> {
        if let Some(reference) = what.as_str().and_then(|css| css.strip_prefix("aria-ref=")) {
            let screen = self.screen()?;
            let control =
                self.harness.observe()?.controls.into_iter().find(|control| control.reference == reference);
            return self.place(&(
                screen.document,
                control.ok_or_else(|| missed(format!("{what} is not on the page")))?.uid,
            ));
        }
        let Driver::Web(page) = &self.harness.driver else {
            if what.is_string() {
                return Err(unsupported(op, "a window has no CSS selectors; give a point, or aria-ref=e3"));
            }
            let uid = self.harness.driver.find(serde_json::from_value(what.clone()).ok()).map_err(failed)?;
            let uid = uid.ok_or_else(|| missed("there is nothing at that point"))?;
            return self.place(&(self.screen()?.document, uid));
        };
        let found = page.find(what).map_err(|why| match what {
            Value::String(_) => unsupported(op, &format!("{what} cannot be used as a CSS selector: {why}")),
            _ => failed(why).into(),
        })?;
        match found.nodes.as_slice() {
            [node] => self.place(&(found.document.clone(), node.uid)),
            [] if what.is_string() => Err(unsupported(op, &format!("nothing visible matches {what}"))),
            [] => Err(missed("there is nothing at that point")),
            _ => Err(unsupported(op, &format!("several visible elements match {what}"))),
        }
    }

    fn place(&self, (document, uid): &Element) -> Result<(Screen, usize), Refused> {
        let screen = self.screen()?;
        let at = Tree::new(&screen).by_uid(*uid).filter(|_| screen.document == *document);
        Ok((screen, at.ok_or_else(|| missed("the page has changed; look again"))?))
    }

    fn screen(&self) -> Result<Screen, Fault> {
        self.harness.driver.observe().map_err(failed)
    }

    fn noted(&mut self, acted: Result<Acted, Fault>) -> Result<(), Refused> {
        self.notes.extend(acted?.notes);
        Ok(())
    }
}

fn unsupported(op: &Op, reason: &str) -> Refused {
    Refused::Unsupported(Unsupported::new(json!(op.kind).as_str().unwrap_or_default(), reason))
}

fn missed(why: impl ToString) -> Refused {
    Fault::new(FaultKind::Missed, why).into()
}
