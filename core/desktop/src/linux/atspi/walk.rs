//! Reads trees of controls a level at a time, so that a level costs a few round trips however wide it is.

use super::super::bus::{Arg, Body, Bus, Object, Replies, Ticket};
use super::roles::{self, State, States};
use super::{ACCESSIBLE, COMPONENT, TEXT, extents, lists, objects, table};
use crate::element::{Element, MOST_DEPTH, MOST_ELEMENTS, Role};
use crate::{DeskError, Point, Rect, Result};

/// How a window's toolkit gives boxes.
#[derive(Clone, Copy)]
pub struct Space {
    pub kind: u32,
    pub origin: Point,
    pub scale: f64,
}

impl Space {
    pub fn place(self, rect: Rect) -> Rect {
        let at = |origin: i32, value: i32| origin.saturating_add((f64::from(value) * self.scale) as i32);
        let long = |value: u32| (f64::from(value) * self.scale) as u32;
        let [x, y] = self.origin;
        Rect { x: at(x, rect.x), y: at(y, rect.y), width: long(rect.width), height: long(rect.height) }
    }
}

struct Found {
    element: Element<Object>,
    parent: Option<usize>,
    space: Space,
    /// The role, as AT-SPI numbers it.
    kind: u32,
    is_kept: bool,
    /// It may be only scrolled away when it says that it is not showing.
    scrolls: bool,
    /// Of a list: its box in the toolkit's terms, and its rows and columns if it is a table.
    size: Option<(Rect, Option<(i32, i32)>)>,
}

/// What was asked about one control.
struct Asked {
    name: Ticket,
    place: Ticket,
    text: Option<Ticket>,
    id: Option<Ticket>,
    relations: Option<Ticket>,
    size: Option<[Ticket; 2]>,
    children: Option<Ticket>,
}

pub struct Walk<'a> {
    bus: &'a mut Bus,
    found: Vec<Found>,
    /// Menus and lists that are open.
    pub dropped_down: Vec<Element<Object>>,
    /// A control went away in the middle of the reading.
    pub is_torn: bool,
}

pub fn text(replies: &Replies, property: Ticket) -> Option<String> {
    replies.of(property)?.variant()?.text()
}

impl<'a> Walk<'a> {
    pub fn new(bus: &'a mut Bus) -> Self {
        Self { bus, found: Vec::new(), dropped_down: Vec::new(), is_torn: false }
    }

    pub fn read(&mut self, roots: Vec<Option<(Object, Space)>>) -> Result<Vec<Option<Element<Object>>>> {
        for (handle, space) in roots.iter().flatten().cloned() {
            let element = Element { handle, ..Element::default() };
            self.found.push(Found {
                element,
                parent: None,
                space,
                kind: 0,
                is_kept: false,
                scrolls: false,
                size: None,
            });
        }
        let mut start = 0;
        for depth in 0.. {
            let level = start..self.found.len();
            if level.is_empty() {
                break;
            } else if depth > MOST_DEPTH || level.end > MOST_ELEMENTS {
                let limits = format!("over {MOST_ELEMENTS} controls, or nests them over {MOST_DEPTH} deep");
                return Err(DeskError::Broken(format!("the window has {limits}")));
            }
            start = level.end;
            let kept = self.sift(level)?;
            self.describe(&kept)?;
        }
        let mut trees = self.assemble();
        Ok(roots.iter().map(|root| root.as_ref().and_then(|_| trees.pop()?)).collect())
    }

    /// Learns the roles and states of a level, and returns those that are shown.
    fn sift(&mut self, level: std::ops::Range<usize>) -> Result<Vec<usize>> {
        let ask = |one: &Found| {
            ["GetRole", "GetState"].map(|what| self.bus.call(&one.element.handle, ACCESSIBLE, what, &[]))
        };
        let asked: Vec<_> = self.found[level.clone()].iter().map(ask).collect();
        let replies = self.bus.exchange()?;
        for (one, [role, states]) in self.found[level.clone()].iter_mut().zip(asked) {
            let kind = replies.of(role).and_then(|mut body| body.uint());
            let (Some(kind), Some(states)) = (kind, replies.of(states).and_then(States::read)) else {
                self.is_torn = true;
                continue;
            };
            let Some(role) = roles::role(kind, states) else { continue };
            let element = &mut one.element;
            // A table lists only the cells that it wants, and a row needs them all.
            let is_listed = element.row.is_some() || element.role == Role::ColumnHeader;
            one.is_kept = is_listed
                || role == Role::Cell
                || states.has(State::Showing)
                || (one.scrolls && states.has(State::Visible));
            one.kind = kind;
            element.role = if element.role == Role::Group { role } else { element.role };
            element.disabled = !states.has(State::Sensitive) && !is_listed;
            element.checked = states.has(State::Checked) || states.has(State::Pressed);
            element.read_only =
                matches!(role, Role::TextField | Role::TextArea) && !states.has(State::Editable);
            element.password = kind == roles::PASSWORD;
            element.selected = states.has(State::Selected);
            element.focused = states.has(State::Focused);
            element.modal = states.has(State::Modal);
        }
        Ok(level.filter(|&at| self.found[at].is_kept).collect())
    }

    fn ask(&mut self, at: usize) -> Asked {
        let (bus, Found { element, space, kind, .. }) = (&mut *self.bus, &self.found[at]);
        let (object, role) = (&element.handle, element.role);
        let is_a_list = matches!(role, Role::Table | Role::List) && *kind != roles::LIST_BOX;
        let is_a_leaf =
            matches!(role, Role::Label | Role::Image | Role::CheckBox | Role::Radio | Role::TextArea);
        let text = match role {
            _ if element.password => Some(bus.property(object, TEXT, "CharacterCount")),
            Role::TextField | Role::TextArea => {
                Some(bus.call(object, TEXT, "GetText", &[Arg::Int(0), Arg::Int(-1)]))
            }
            _ => None,
        };
        let has_an_id = role.is_a_field() || role == Role::Button;
        Asked {
            name: bus.property(object, ACCESSIBLE, "Name"),
            place: bus.call(object, COMPONENT, "GetExtents", &[Arg::Uint(space.kind)]),
            text,
            id: has_an_id.then(|| bus.property(object, ACCESSIBLE, "AccessibleId")),
            relations: role.is_a_field().then(|| bus.call(object, ACCESSIBLE, "GetRelationSet", &[])),
            size: is_a_list
                .then(|| ["NRows", "NColumns"].map(|name| bus.property(object, table::TABLE, name))),
            children: (!is_a_list && !is_a_leaf).then(|| bus.call(object, ACCESSIBLE, "GetChildren", &[])),
        }
    }

    /// Learns what a level says, and lists the next.
    fn describe(&mut self, level: &[usize]) -> Result<()> {
        let asked: Vec<_> = level.iter().map(|&at| self.ask(at)).collect();
        let replies = self.bus.exchange()?;
        let mut wanted_names = Vec::new();
        for (&at, asked) in level.iter().zip(asked) {
            let Found { element, space, .. } = &mut self.found[at];
            let own_rect = replies.of(asked.place).and_then(extents).unwrap_or_default();
            element.rect = space.place(own_rect);
            self.is_torn |= replies.of(asked.name).is_none();
            element.name = text(&replies, asked.name).unwrap_or_default();
            element.id = asked.id.and_then(|id| text(&replies, id)).unwrap_or_default();
            let value =
                asked.text.and_then(|text| replies.of(text)).and_then(|mut body| match element.password {
                    true => Some("•".repeat(body.variant()?.uint()?.min(1024) as usize)),
                    false => body.text(),
                });
            element.value = value.unwrap_or_default();
            let label = asked.relations.and_then(|relations| labelled_by(replies.of(relations)?));
            let name = label.map(|label| (at, self.bus.property(&label, ACCESSIBLE, "Name")));
            wanted_names.extend(name);
            let children = objects(asked.children.and_then(|children| replies.of(children)));
            self.list(at, children.into_iter().map(|handle| Element { handle, ..Element::default() }));
            let count = |ticket| replies.of(ticket)?.variant()?.int();
            self.found[at].size =
                asked.size.map(|[rows, columns]| (own_rect, count(rows).zip(count(columns))));
        }
        let replies = self.bus.exchange()?;
        for (at, name) in wanted_names {
            self.found[at].element.label = text(&replies, name).unwrap_or_default();
        }
        level.iter().try_for_each(|&at| self.list_items(at))
    }

    fn list(&mut self, parent: usize, children: impl Iterator<Item = Element<Object>>) {
        let Found { space, kind, scrolls, ref element, .. } = self.found[parent];
        let scrolls = match kind {
            roles::VIEWPORT => true,
            roles::PAGE_TAB => scrolls && element.selected,
            roles::MENU | roles::COMBO_BOX => false,
            _ => scrolls,
        };
        let found = |element| Found {
            element,
            parent: Some(parent),
            space,
            kind: 0,
            is_kept: false,
            scrolls,
            size: None,
        };
        self.found.extend(children.map(found));
    }

    /// The cells of a table, the items of a list, or the options of a select.
    fn list_items(&mut self, at: usize) -> Result<()> {
        let Found { element, space, size, .. } = &mut self.found[at];
        let items = match size.take() {
            Some((rect, Some(size))) => table::cells(self.bus, element, rect, *space, size)?,
            Some((_, None)) => {
                let items = lists::children(self.bus, &element.handle, MOST_ELEMENTS)?.into_iter();
                items.map(|handle| Element { handle, ..Element::default() }).collect()
            }
            None if element.role == Role::Select => return lists::read_options(self.bus, element),
            None => return Ok(()),
        };
        self.list(at, items.into_iter());
        Ok(())
    }

    /// The trees, last first.
    fn assemble(&mut self) -> Vec<Option<Element<Object>>> {
        let mut trees = Vec::new();
        while let Some(Found { mut element, parent, kind, is_kept, .. }) = self.found.pop() {
            element.children.reverse();
            let is_in_a_select = parent.is_some_and(|parent| self.found[parent].kind == roles::COMBO_BOX);
            let beside = is_kept.then(|| self.reshape(&mut element, kind, is_in_a_select)).flatten();
            match parent {
                None => trees.push(is_kept.then_some(element)),
                Some(parent) if is_kept => {
                    self.found[parent].element.children.extend(beside.into_iter().chain([element]))
                }
                Some(_) => {}
            }
        }
        trees
    }

    /// Undoes the toolkits' habits. Returns what belongs after the element and not inside it.
    fn reshape(
        &mut self,
        element: &mut Element<Object>,
        kind: u32,
        is_in_a_select: bool,
    ) -> Option<Element<Object>> {
        let inside = |element: &mut Element<Object>, role: Role| {
            let handle = Object { path: format!("{}/inside", element.handle.path), ..element.handle.clone() };
            Element { handle, role, children: std::mem::take(&mut element.children), ..Element::default() }
        };
        match element.role {
            Role::MenuItem if kind == roles::MENU && is_in_a_select => element.role = Role::List,
            // GTK lists a menu's items in the item that opens it, and Qt puts a menu between.
            Role::MenuItem | Role::Button if element.children.iter().any(is_in_a_menu) => {
                let mut menu = inside(element, Role::Menu);
                self.dropped_down.push(menu.children.pop_if(|only| only.role == Role::Menu).unwrap_or(menu));
            }
            Role::Select | Role::TextField => {
                let field = element.children.iter().position(|child| child.role == Role::TextField);
                let field = field.map(|at| element.children.remove(at));
                self.dropped_down.extend(element.children.drain(..).filter(|child| child.role == Role::List));
                // It goes by what it shows, unless its programmer has named it.
                if element.role == Role::Select && element.value.is_empty() {
                    element.value = std::mem::take(&mut element.name);
                }
                if let Some(field) = field.filter(|_| element.role == Role::Select) {
                    *element =
                        Element { label: std::mem::take(&mut element.label), name: String::new(), ..field };
                }
            }
            // GTK makes a cell of each icon and text that is drawn in one.
            Role::Cell
                if !element.children.is_empty()
                    && element.children.iter().all(|part| part.role == Role::Cell) =>
            {
                let parts: Vec<_> = element.children.drain(..).map(|part| part.name).collect();
                element.name = parts.join(" ");
            }
            // GTK puts a page inside its tab.
            Role::Tab if !element.children.is_empty() => return Some(inside(element, Role::Group)),
            Role::Group if kind == roles::SCROLL_PANE => {
                let view = element.rect;
                element.children.iter_mut().for_each(|child| cut_to(child, view));
            }
            Role::Group if is_titled(element) => element.role = Role::Section,
            _ => {}
        }
        None
    }
}

fn is_in_a_menu(child: &Element<Object>) -> bool {
    matches!(child.role, Role::Menu | Role::MenuItem)
}

/// A name on a plain pane is for programmers, and is often the whole window's.
fn is_titled(group: &Element<Object>) -> bool {
    !group.name.is_empty()
        && group.children.iter().any(|child| child.role == Role::Label && child.name == group.name)
}

fn cut_to(element: &mut Element<Object>, view: Rect) {
    element.rect = element.rect.within(view);
    element.children.iter_mut().for_each(|child| cut_to(child, view));
}

fn labelled_by(mut relations: Body) -> Option<Object> {
    const LABELLED_BY: u32 = 2;
    let relations = relations.list(|one| Some((one.uint()?, one.list(Body::object)?)))?;
    relations.into_iter().find(|(kind, _)| *kind == LABELLED_BY)?.1.into_iter().find(super::is_real)
}
