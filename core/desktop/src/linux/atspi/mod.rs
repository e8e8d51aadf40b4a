//! An app's controls, through AT-SPI.

mod editor;
mod lists;
mod roles;
mod table;
mod walk;

use super::bus::{Arg, Body, Bus, Object};
use super::display::Display;
use crate::element::{Element, Reader, Role};
use crate::{Deed, DeskError, Rect, Result, View, Window};
use oaf_model::screen::Uid;
use std::collections::HashMap;
use walk::{Space, Walk};
use x11rb::protocol::xproto::{AtomEnum, ConnectionExt};

const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
const COMPONENT: &str = "org.a11y.atspi.Component";
const REGISTRY: &str = "org.a11y.atspi.Registry";
const SELECTION: &str = "org.a11y.atspi.Selection";
const TEXT: &str = "org.a11y.atspi.Text";
const ON_THE_SCREEN: u32 = 0;
const IN_ITS_WINDOW: u32 = 1;

const TURN_IT_ON: &str = "install at-spi2-core, run `gsettings set org.gnome.desktop.interface \
    toolkit-accessibility true`, and start the app again, with QT_LINUX_ACCESSIBILITY_ALWAYS_ON=1 if it uses Qt";

pub struct Accessibility {
    bus: Bus,
    reader: Reader<Object>,
    apps: HashMap<u32, Vec<Object>>,
    /// The options of each select in the latest reading.
    options: HashMap<Object, Vec<String>>,
}

fn extents(mut body: Body) -> Option<Rect> {
    let (x, y, width, height) = (body.int()?, body.int()?, body.int()?, body.int()?);
    // GTK puts what is out of view at the smallest number.
    let is_placed = x.unsigned_abs().max(y.unsigned_abs()) < 1 << 30;
    Some(Rect { x, y, width: width.try_into().ok()?, height: height.try_into().ok()? }).filter(|_| is_placed)
}

fn objects(body: Option<Body>) -> Vec<Object> {
    let mut objects = body.and_then(|mut body| body.list(Body::object)).unwrap_or_default();
    objects.retain(is_real);
    objects
}

fn is_real(object: &Object) -> bool {
    !object.owner.is_empty() && !object.path.ends_with("/null")
}

fn bus_address(display: &Display) -> Option<String> {
    let from_the_session = || {
        let usual = || std::env::var("XDG_RUNTIME_DIR").map(|folder| format!("unix:path={folder}/bus"));
        let mut session = Bus::join(&std::env::var("DBUS_SESSION_BUS_ADDRESS").or_else(|_| usual()).ok()?)?;
        let asked =
            session.call(&Object::new("org.a11y.Bus", "/org/a11y/bus"), "org.a11y.Bus", "GetAddress", &[]);
        session.exchange().ok()?.of(asked)?.text()
    };
    let from_the_display = || {
        let asked =
            display.x.get_property(false, display.root, display.atoms.AT_SPI_BUS, AtomEnum::STRING, 0, 256);
        String::from_utf8(asked.ok()?.reply().ok()?.value).ok().filter(|address| !address.is_empty())
    };
    // The order in which the apps look.
    std::env::var("AT_SPI_BUS_ADDRESS").ok().or_else(from_the_display).or_else(from_the_session)
}

impl Accessibility {
    pub fn join(display: &Display) -> Result<Self> {
        let off = || DeskError::Broken(format!("accessibility is off on this desktop: {TURN_IT_ON}"));
        let mut bus = bus_address(display).and_then(|address| Bus::join(&address)).ok_or_else(off)?;
        editor::follow_the_focus(&mut bus)?;
        Ok(Self { bus, reader: Reader::default(), apps: HashMap::new(), options: HashMap::new() })
    }

    pub fn read(&mut self, windows: &[Window]) -> Result<View> {
        let Some(main) = windows.first() else { return Ok(self.reader.view([])) };
        let mut tops = self.tops(main.process)?;
        let roots: Vec<_> = windows.iter().map(|window| take_the_likest(&mut tops, window)).collect();
        if roots[0].is_none() {
            self.apps.remove(&main.process);
            return Err(DeskError::Missed(format!("the app does not show its controls: {TURN_IT_ON}")));
        }
        let focused = roots[0].as_ref().map(|(app, _)| editor::last_focused(&self.bus, &app.owner));
        let spaces: Vec<_> = roots.iter().map(|root| Some(root.as_ref()?.1)).collect();
        let mut walk = Walk::new(&mut self.bus);
        let is_unread = |(root, window): (&Option<_>, &Window)| root.is_none() && !window.is_popup;
        let has_an_unread_dialog = roots.iter().zip(windows).any(is_unread);
        let mut trees = walk.read(roots)?;
        let (mut dropped_down, is_torn) = (walk.dropped_down, walk.is_torn);
        // GTK 4.8 calls no control showing, and calls those of a hidden page visible.
        if trees[0].as_ref().is_some_and(|main| main.children.is_empty()) {
            let why = "the app does not say which of its controls are showing, as is so with GTK 4.8";
            return Err(DeskError::Missed(why.to_owned()));
        }
        let front = windows.iter().rposition(|window| !window.is_popup).unwrap_or(0);
        if let (Some(focused), Some(space), Some(tree)) = (focused, spaces[front], &mut trees[front]) {
            editor::add_if_unlisted(&mut self.bus, focused, space, tree)?;
        }
        // Qt hides a docked pane by moving it out of the window.
        for (tree, window) in trees.iter_mut().zip(windows) {
            let is_inside =
                |pane: &Element<_>| pane.rect.is_empty() || !pane.rect.within(window.rect).is_empty();
            tree.iter_mut().filter(|_| !window.is_popup).for_each(|tree| tree.children.retain(is_inside));
        }
        // A menu's items are listed under what opened it, and drawn in a window of their own.
        for (tree, window) in trees.iter_mut().zip(windows).rev().filter(|(_, window)| window.is_popup) {
            let is_drawn_in_it = |menu: &mut Element<Object>| {
                menu.children
                    .iter()
                    .any(|item| !item.rect.is_empty() && window.rect.contains(item.rect.center()))
            };
            if let Some(menu) = dropped_down.extract_if(.., is_drawn_in_it).last() {
                *tree = Some(Element { rect: window.rect, ..menu });
            }
        }
        // Of a dialog that cannot be read only the title is known, and it is taken to block the app.
        let unread = || Element { modal: true, ..Element::default() };
        let trees: Vec<_> = trees.into_iter().map(|tree| tree.unwrap_or_else(unread)).collect();
        self.options.clear();
        trees.iter().for_each(|tree| note_options(tree, &mut self.options));
        let mut view = self.reader.view(windows.iter().zip(trees));
        view.screen.busy = is_torn || has_an_unread_dialog;
        Ok(view)
    }

    /// The process's top-level objects that are showing.
    fn tops(&mut self, process: u32) -> Result<Vec<Top>> {
        if !self.apps.contains_key(&process) {
            let registry = Object::new(REGISTRY, "/org/a11y/atspi/accessible/root");
            let asked = self.bus.call(&registry, ACCESSIBLE, "GetChildren", &[]);
            let apps = objects(self.bus.exchange()?.of(asked));
            let ask =
                |app: &Object| self.bus.call_the_bus("GetConnectionUnixProcessID", &[Arg::Text(&app.owner)]);
            let asked: Vec<_> = apps.iter().map(ask).collect();
            let replies = self.bus.exchange()?;
            let is_it = |&ticket: &_| replies.of(ticket).and_then(|mut body| body.uint()) == Some(process);
            let own = apps.into_iter().zip(asked).filter(|(_, ticket)| is_it(ticket)).map(|(app, _)| app);
            self.apps.insert(process, own.collect());
        }
        let bus = &mut self.bus;
        let asked: Vec<_> =
            self.apps[&process].iter().map(|app| bus.call(app, ACCESSIBLE, "GetChildren", &[])).collect();
        let replies = bus.exchange()?;
        let ask = |top: Object| {
            let place = bus.call(&top, COMPONENT, "GetExtents", &[Arg::Uint(ON_THE_SCREEN)]);
            (bus.property(&top, ACCESSIBLE, "Name"), bus.call(&top, ACCESSIBLE, "GetState", &[]), place, top)
        };
        let asked: Vec<_> =
            asked.into_iter().flat_map(|ticket| objects(replies.of(ticket))).map(ask).collect();
        let replies = bus.exchange()?;
        let describe = |(name, state, place, object)| {
            roles::States::read(replies.of(state)?).filter(|states| states.has(roles::State::Showing))?;
            Some(Top {
                object,
                title: replies.of(name)?.variant()?.text()?,
                rect: extents(replies.of(place)?)?,
            })
        };
        Ok(asked.into_iter().filter_map(describe).collect())
    }

    pub fn perform(&mut self, element: Uid, deed: &Deed) -> Result<bool> {
        const ANYWHERE: u32 = 6;
        let Some(object) = self.reader.handle(element) else { return Ok(false) };
        let (interface, method, arg) = match deed {
            Deed::Focus => (COMPONENT, "GrabFocus", None),
            Deed::ScrollIntoView => (COMPONENT, "ScrollTo", Some(Arg::Uint(ANYWHERE))),
            // The bus would hang up on it.
            Deed::SetText(text) if text.contains('\0') => return Ok(false),
            Deed::SetText(text) => ("org.a11y.atspi.EditableText", "SetTextContents", Some(Arg::Text(text))),
            Deed::Choose(option) => {
                let place = self.options.get(object).and_then(|all| all.iter().position(|one| one == option));
                let Some(place) = place else { return Ok(false) };
                (SELECTION, "SelectChild", Some(Arg::Int(place as i32)))
            }
        };
        let asked = self.bus.call(object, interface, method, arg.as_slice());
        Ok(self.bus.exchange()?.of(asked).and_then(|mut body| body.uint()) == Some(1))
    }
}

fn note_options(element: &Element<Object>, options: &mut HashMap<Object, Vec<String>>) {
    if element.role == Role::Select {
        options.insert(element.handle.clone(), element.options.clone());
    }
    element.children.iter().for_each(|child| note_options(child, options));
}

struct Top {
    object: Object,
    title: String,
    rect: Rect,
}

impl Top {
    /// A scaled app counts in larger pixels, and GTK 4 does not know where its windows are.
    fn space(&self, window: &Window) -> Space {
        let ratio = f64::from(window.rect.width) / f64::from(self.rect.width.max(1));
        let is_lost = (self.rect.x, self.rect.y) == (0, 0) && self.rect.height <= window.rect.height;
        Space {
            kind: if is_lost { IN_ITS_WINDOW } else { ON_THE_SCREEN },
            origin: if is_lost { [window.rect.x, window.rect.y] } else { [0, 0] },
            scale: ((ratio * 4.0).round() / 4.0).max(1.0),
        }
    }
}

/// AT-SPI does not name X windows, so they are paired by title and place. Two that are alike in both pair with none.
fn take_the_likest(tops: &mut Vec<Top>, window: &Window) -> Option<(Object, Space)> {
    /// GTK counts the window manager's frame in.
    const MOST_FRAME: u32 = 120;
    let distance = |top: &Top| {
        let Rect { x, y, width, height } = top.space(window).place(top.rect);
        let own = window.rect;
        let off =
            x.abs_diff(own.x) + y.abs_diff(own.y) + width.abs_diff(own.width) + height.abs_diff(own.height);
        let is_titled_alike = top.title == window.title && !window.is_popup;
        let is_there = off <= if window.is_popup { 8 } else { MOST_FRAME };
        (is_titled_alike || is_there).then_some((!is_titled_alike, off))
    };
    let mut ranked: Vec<_> =
        tops.iter().enumerate().filter_map(|(at, top)| Some((distance(top)?, at))).collect();
    ranked.sort_unstable();
    let (best, at) = *ranked.first()?;
    ranked.get(1).is_none_or(|(next, _)| *next != best).then(|| {
        let top = tops.remove(at);
        let space = top.space(window);
        (top.object, space)
    })
}
