//! Frames from another origin. Each is read by its own copy of the page script, and its nodes are
//! put into the screen under the frame's element, with the frame's number in their uids.

use super::Browser;
use crate::page::Page;
use oaf_model::screen::{Node, Screen, Uid};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

/// A frame that takes longer to answer is left out, so that a stuck advert cannot stop a run.
const READ_LIMIT: Duration = Duration::from_secs(2);
const OWN_BITS: u32 = 22;
const MOST_NUMBERED: usize = 1 << (Uid::BITS - OWN_BITS);
const MOST_NESTED: usize = 8;

/// A frame's document that a screen has shown.
#[derive(Clone, Default)]
pub(crate) struct FrameDocument {
    pub document: String,
    /// Its session and its context, while it can be reached.
    pub place: Option<(String, String)>,
    /// The frame's element.
    pub holder: Uid,
}

/// One document's own screen.
#[derive(Clone)]
pub(crate) struct Part {
    pub screen: Screen,
    pub place: Option<(String, String)>,
}

impl Part {
    /// Empty for the top document.
    pub fn address(&self) -> &str {
        self.screen.nodes.first().map_or("", |root| &root.frame)
    }
}

/// The number of a uid's document, which is 0 for the top one, and the uid within it.
pub(crate) fn split(uid: Uid) -> (usize, Uid) {
    ((uid >> OWN_BITS) as usize, uid & ((1 << OWN_BITS) - 1))
}

pub(crate) fn joined(number: usize, uid: Uid) -> Uid {
    if uid == 0 { 0 } else { (number as Uid) << OWN_BITS | uid }
}

pub(crate) fn has_frames(screen: &Screen) -> bool {
    screen.nodes.iter().any(|node| !node.frame.is_empty())
}

impl Page {
    /// The whole screen. It takes one round trip unless the page has frames from other origins.
    pub fn observe(&self) -> Result<Screen, crate::cdp::Failure> {
        let screen: Screen = self.call("observe", &Value::Null)?;
        Ok(if has_frames(&screen) {
            self.browser.stitch(screen, &self.browser.read_frames(false))
        } else {
            screen
        })
    }
}

impl Browser {
    /// Each document of the active tab that answers.
    pub fn read_frames(self: &Arc<Self>, with_top: bool) -> Vec<Part> {
        let places: Vec<_> = self.look(|tabs| {
            let Some(tab) = tabs.active() else { return Vec::new() };
            let top = tab.context.clone().filter(|_| with_top).map(|context| (tab.session.clone(), context));
            top.into_iter().chain(tab.frame_contexts.iter().cloned()).collect()
        });
        let read = |place: (String, String)| {
            let page = Page::at(self, place.clone());
            let screen: Option<Screen> =
                page.call_unless("observeFrame", &Value::Null, READ_LIMIT, |tab| tab.is_leaving()).ok()?;
            Some(Part { screen: screen?, place: Some(place) })
        };
        places.into_iter().filter_map(read).collect()
    }

    /// Of two parts with one address, the first is used.
    pub fn stitch(&self, mut top: Screen, parts: &[Part]) -> Screen {
        let own = std::mem::take(&mut top.nodes);
        self.append(&mut top, own, (0, 0), parts, 0);
        top
    }

    pub fn frame_number(&self, document: &str) -> Option<usize> {
        self.look(|tabs| tabs.frame_documents.iter().position(|known| known.document == document))
            .map(|at| at + 1)
    }

    fn append(
        &self,
        whole: &mut Screen,
        nodes: Vec<Node>,
        (number, under): (usize, usize),
        parts: &[Part],
        depth: usize,
    ) {
        let mut places = Vec::with_capacity(nodes.len());
        for mut node in nodes {
            let address = Some(std::mem::take(&mut node.frame))
                .filter(|address| !address.is_empty() && !places.is_empty());
            node.parent = places.get(node.parent).copied().unwrap_or(under);
            node.uid = joined(number, node.uid);
            let (at, holder) = (whole.nodes.len(), node.uid);
            places.push(at);
            whole.nodes.push(node);
            let part = address.and_then(|address| parts.iter().find(|part| part.address() == address));
            if let Some(part) = part.filter(|_| depth < MOST_NESTED)
                && let Some(inner) = self.number(part, holder)
            {
                whole.busy |= part.screen.busy;
                self.append(whole, part.screen.nodes.clone(), (inner, at), parts, depth + 1);
            }
        }
    }

    fn number(&self, part: &Part, holder: Uid) -> Option<usize> {
        let document =
            FrameDocument { document: part.screen.document.clone(), place: part.place.clone(), holder };
        let known = self.frame_number(&document.document);
        self.update(|tabs| match known {
            Some(number) => {
                tabs.frame_documents.get_mut(number - 1).map(|old| *old = document).map(|()| number)
            }
            None => (tabs.frame_documents.len() + 1 < MOST_NUMBERED).then(|| {
                tabs.frame_documents.push(document);
                tabs.frame_documents.len()
            }),
        })
    }
}
