//! Reads the texts of a layout, and makes elements of them.

use super::field::{Contents, contents};
use super::glyphs::Ink;
use super::icons::Icons;
use super::identifiers::{Identifiers, UNCONFIRMED};
use super::layout::{Layout, SELECTED};
use super::marks::{Kind, Mark};
use super::plane::{Area, Plane};
use super::tables::Table;
use crate::Result;
use crate::ocr::{Line, Ocr};
use oaf_desktop::Frame;
use oaf_desktop::element::{Element, Role};

/// A disabled control's text has less contrast than this.
const GREYED: i32 = 100;
const MOST_PLACES: usize = 4096;

/// An element is known from one picture to the next by its role and its place.
pub type Handle = u32;

#[derive(Clone)]
pub struct Field {
    pub handle: Handle,
    pub area: Area,
    pub contents: Contents,
    pub ink: Option<Ink>,
    /// As OCR has it.
    pub read: String,
    /// With each identifier proven or marked.
    pub vetted: String,
    /// No dialog lies over its own.
    pub is_in_front: bool,
}

/// What outlasts one picture.
#[derive(Default)]
pub struct Eyes {
    pub ocr: Ocr,
    pub icons: Icons,
    pub identifiers: Identifiers,
    places: Vec<(Role, Area, Handle)>,
    last_handle: Handle,
}

pub struct Scene<'a> {
    pub eyes: &'a mut Eyes,
    /// With its corner at 0, 0.
    pub frame: &'a Frame,
    pub plane: &'a Plane,
    pub layout: &'a Layout,
    /// A person is at work, and nothing is decided on this reading.
    pub is_shown: bool,
    pub taken: Vec<Handle>,
}

impl Scene<'_> {
    fn element(&mut self, role: Role, area: Area) -> Element<Handle> {
        let Eyes { places, last_handle, .. } = &mut *self.eyes;
        // The pointer may draw a button around a text.
        let kind = if role == Role::Button { Role::Label } else { role };
        let is_it = |(other, was, handle): &(Role, Area, Handle)| {
            *other == kind
                && was.has_middle_of(area)
                && area.has_middle_of(*was)
                && !self.taken.contains(handle)
        };
        let handle = places.iter().rposition(is_it).map_or(*last_handle + 1, |known| places.remove(known).2);
        *last_handle = handle.max(*last_handle);
        places.drain(..places.len().saturating_sub(MOST_PLACES));
        places.push((kind, area, handle));
        self.taken.push(handle);
        Element { handle, role, rect: area.rect(), ..Element::default() }
    }

    fn lines(&mut self, areas: impl Iterator<Item = Area>) -> Result<Vec<Line>> {
        let boxes: Vec<_> = areas.map(|area| area.grown(1, 1).rect()).collect();
        self.eyes.ocr.recognize(self.frame, &boxes)
    }

    fn texts(&mut self, areas: &[Area]) -> Result<Vec<String>> {
        let lines = self.lines(areas.iter().copied())?;
        let identifiers = &self.eyes.identifiers;
        let vetted: Vec<_> = lines.iter().map(|line| identifiers.vet(self.plane, line, None)).collect();
        if !self.is_shown {
            return Ok(vetted);
        }
        // Where the pixels single out some texts, the others that look like them are other records'.
        let is_proven = |(line, vetted): (&Line, &String)| *vetted != identifiers.distrust(&line.text);
        let tell_apart = lines.iter().zip(&vetted).any(is_proven);
        let shown = |(line, vetted): (&Line, String)| match tell_apart {
            true => vetted.replace(UNCONFIRMED, ""),
            false => identifiers.trust(&line.text),
        };
        Ok(lines.iter().zip(vetted).map(shown).collect())
    }

    pub fn fields(&mut self) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        for &area in &self.layout.fields {
            let contents = contents(self.plane, area, self.layout.cap);
            let mut frame = crate::image::crop(self.frame, area.rect());
            if let Some(caret) = contents.caret {
                // OCR would read it as a letter.
                let paper = self.plane.at(caret.right + 1, caret.top) as u8;
                for [x, y] in caret.points() {
                    let at = ((y - area.top) * area.width() + x - area.left) as usize;
                    frame.rgb[at * 3..][..3].fill(paper);
                }
            }
            let boxes: Vec<_> =
                contents.lines.iter().map(|line| contents.with_margin(*line).rect()).collect();
            let lines = self.eyes.ocr.recognize(&frame, &boxes)?;
            let read = lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n");
            let vetted = match &lines[..] {
                [line] => self.eyes.identifiers.vet(self.plane, line, contents.caret),
                _ => self.eyes.identifiers.distrust(&read),
            };
            let is_in_front = self.layout.dialogs.is_empty() || self.layout.layer(area) == Some(0);
            let handle = self.element(Role::TextField, area).handle;
            fields.push(Field {
                handle,
                area,
                ink: contents.ink(self.plane),
                contents,
                read,
                vetted,
                is_in_front,
            });
        }
        Ok(fields)
    }

    /// `fields` has each field with its value.
    pub fn root(&mut self, fields: &[(&Field, String)], focused: Option<Handle>) -> Result<Element<Handle>> {
        let layout = self.layout;
        let mut marks: Vec<_> = layout.marks.iter().map(|mark| (layout.table_of(mark.area), *mark)).collect();
        // A small icon at the end of a list's row may pass for a letter.
        let is_an_icon = |table: &Table, mark: &Mark| {
            let ends_a_row = table.headings.is_empty() && table.area.right - mark.whole.right < layout.cap;
            mark.kind == Kind::Icon || (ends_a_row && is_square(mark.whole))
        };
        marks.retain(|(table, mark)| table.is_none_or(|table| !is_an_icon(&layout.tables[table], mark)));
        let loose: Vec<_> =
            marks.iter().filter(|(table, _)| table.is_none()).map(|(_, mark)| *mark).collect();
        let mut elements = self.loose(&loose)?;
        let mut headings = Vec::new();
        for (index, table) in layout.tables.iter().enumerate() {
            let own = marks.iter().filter(|(of, _)| *of == Some(index)).map(|(_, mark)| mark.area);
            let element = self.table(table, own.collect())?;
            let heads = element
                .children
                .iter()
                .flat_map(|row| &row.children)
                .filter(|cell| cell.role == Role::ColumnHeader);
            headings.extend(heads.map(|head| (Area::of(head.rect), head.name.clone())));
            elements.push(element);
        }
        for (field, value) in fields {
            let is_above = |(head, _): &&(Area, String)| {
                head.grown(0, 6).has_middle_of(Area { bottom: field.area.top, ..field.area })
            };
            elements.push(Element {
                handle: field.handle,
                role: if field.area.height() > 5 * layout.cap { Role::TextArea } else { Role::TextField },
                rect: field.area.rect(),
                label: headings.iter().find(is_above).map(|(_, name)| name.clone()).unwrap_or_default(),
                password: !value.is_empty() && value.chars().all(|c| "•●·* ".contains(c)),
                focused: focused == Some(field.handle),
                value: value.clone(),
                ..Element::default()
            });
        }
        let mut dialogs = Vec::new();
        for (index, dialog) in layout.dialogs.iter().enumerate() {
            let inside =
                elements.extract_if(.., |element| layout.layer(Area::of(element.rect)) == Some(index));
            let in_bar = |element: &Element<Handle>| {
                dialog.title_bar.is_some_and(|bar| bar.has_middle_of(Area::of(element.rect)))
            };
            let (bar, children): (Vec<_>, Vec<_>) = inside.partition(in_bar);
            let name = bar.into_iter().map(|part| part.name).max_by_key(String::len).unwrap_or_default();
            dialogs.push(Element { name, children, modal: true, ..self.element(Role::Dialog, dialog.area) });
        }
        elements.extend(dialogs.into_iter().rev());
        Ok(Element { children: elements, ..Element::default() })
    }

    fn loose(&mut self, marks: &[Mark]) -> Result<Vec<Element<Handle>>> {
        // At another scale, one of the program's icons may pass for a letter.
        let recognised = |mark: &Mark| match mark.kind {
            Kind::Text
                if is_square(mark.whole) && self.eyes.icons.wanted(self.frame, mark.whole).is_some() =>
            {
                Mark { kind: Kind::Icon, area: mark.whole, ..*mark }
            }
            _ => *mark,
        };
        let marks: Vec<_> = marks.iter().map(recognised).collect();
        let worded: Vec<_> =
            marks.iter().filter(|mark| mark.kind != Kind::Icon).map(|mark| mark.area).collect();
        let mut texts = self.texts(&worded)?.into_iter();
        let mut elements = Vec::new();
        for mark in marks {
            let (region, cap) = (self.layout.regions[mark.region], self.layout.cap);
            let is_boxed = self.layout.is_a_button(mark.region);
            let area = if is_boxed { region.area } else { mark.whole.grown(cap / 4, cap / 3) };
            let name = if mark.kind == Kind::Icon { String::new() } else { texts.next().unwrap_or_default() };
            let element = match mark.kind {
                Kind::Icon => Element {
                    id: self.eyes.icons.id(self.frame, mark.area),
                    ..self.element(Role::Button, area)
                },
                _ if !name.contains(char::is_alphanumeric) => continue,
                Kind::CheckBox { checked } => Element { checked, ..self.element(Role::CheckBox, area) },
                Kind::Text => self.element(if is_boxed { Role::Button } else { Role::Label }, area),
            };
            let disabled = mark.kind != Kind::Icon && self.plane.contrast(mark.area, region.gray) < GREYED;
            elements.push(Element { name, disabled, ..element });
        }
        Ok(elements)
    }

    fn table(&mut self, table: &Table, mut texts: Vec<Area>) -> Result<Element<Handle>> {
        let is_a_list = table.headings.is_empty();
        let columns = if is_a_list { std::slice::from_ref(&table.area) } else { &table.headings };
        texts.sort_by_key(|text| text.middle()[1]);
        let mut rows: Vec<(Area, Vec<Option<Area>>)> = Vec::new();
        for text in texts {
            if !rows.last().is_some_and(|(row, _)| row.is_level_with(text)) {
                rows.push((
                    Area { left: table.area.left, right: table.area.right, ..text },
                    vec![None; columns.len()],
                ));
            }
            let column = columns.iter().position(|column| column.columns().contains(&text.middle()[0]));
            if let Some(((row, cells), column)) = rows.last_mut().zip(column) {
                *row = row.with(text);
                cells[column] = Some(cells[column].map_or(text, |other| other.with(text)));
            }
        }
        let areas: Vec<_> = rows.iter().flat_map(|(_, cells)| cells.iter().flatten().copied()).collect();
        let mut read = self.texts(&areas)?.into_iter();
        let mut element = self.element(if is_a_list { Role::List } else { Role::Table }, table.area);
        for (row, cells) in rows {
            let is_the_head = table.headings.first().is_some_and(|heading| heading.is_level_with(row));
            let row = if is_the_head {
                Area { top: columns[0].top, bottom: columns[0].bottom, ..row }
            } else {
                row.grown(0, self.layout.cap / 2)
            };
            let role = match (is_a_list, is_the_head) {
                (true, _) => Role::ListItem,
                (false, true) => Role::ColumnHeader,
                (false, false) => Role::Cell,
            };
            let mut children = Vec::new();
            for (column, text) in columns.iter().zip(cells) {
                let area = Area { left: column.left, right: column.right, ..row };
                let name = text.and_then(|_| read.next()).unwrap_or_default();
                let selected = !is_the_head && self.plane.paper(area.grown(0, -2)) < 255 - SELECTED;
                children.push(Element { name, selected, ..self.element(role, area) });
            }
            let selected = children.iter().any(|cell| cell.selected);
            let row = if is_a_list {
                children
            } else {
                vec![Element { children, selected, ..self.element(Role::Row, row) }]
            };
            element.children.extend(row);
        }
        Ok(element)
    }
}

fn is_square(area: Area) -> bool {
    (7..=15).contains(&(area.width() * 10 / area.height().max(1)))
}

/// Moves every box from the frame's corner to the desktop's.
pub fn place(element: &mut Element<Handle>, x: i32, y: i32) {
    element.rect = crate::image::moved(element.rect, x, y);
    element.children.iter_mut().for_each(|child| place(child, x, y));
}
