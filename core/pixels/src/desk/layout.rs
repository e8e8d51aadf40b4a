//! What the boxes of a picture are: dialogs, tables, lists, fields and buttons. Nothing is read here.

use super::field::contents;
use super::marks::{self, Kind, Mark};
use super::plane::{Area, Plane};
use super::regions::{self, Region};
use super::tables::{BORDER, Table};

/// A selected row differs from its list's paper by more than this.
pub const SELECTED: i32 = 40;

pub struct Dialog {
    pub area: Area,
    pub title_bar: Option<Area>,
}

pub struct Layout {
    /// The height of a capital letter.
    pub cap: i32,
    pub regions: Vec<Region>,
    /// Those that lie in no field.
    pub marks: Vec<Mark>,
    /// The smallest, which is taken to be in front, comes first.
    pub dialogs: Vec<Dialog>,
    pub tables: Vec<Table>,
    pub fields: Vec<Area>,
}

impl Layout {
    /// `known` has the fields of the picture before.
    pub fn new(plane: &Plane, known: &[Area]) -> Self {
        let (regions, blots) = regions::find(plane);
        let cap = regions::capital(&blots);
        let marks = marks::find(plane, &blots, cap, &[]);
        let mut layout =
            Self { cap, regions, marks, dialogs: Vec::new(), tables: Vec::new(), fields: Vec::new() };
        // A table may look like a dialog, and a dialog may bring a table of its own over another.
        layout.tables = super::tables::find(&layout, plane);
        layout.dialogs = layout.find_dialogs(plane);
        layout.tables = super::tables::find(&layout, plane);
        let walls = layout.tables.iter().flat_map(|table| {
            table.headings.iter().map(|heading| Area {
                left: heading.left,
                right: heading.left,
                ..table.area
            })
        });
        layout.marks = marks::find(plane, &blots, cap, &walls.collect::<Vec<_>>());
        let lists = super::lists::with_a_selection(&layout, plane.all, known);
        layout.tables.extend(lists.into_iter().map(|area| Table { area, headings: Vec::new() }));
        layout.find_fields(plane, known);
        // A square icon on a button is no check box, and nor are the buttons at the end of a title bar.
        let is_no_box = |mark: &Mark| {
            let region = &layout.regions[mark.region];
            layout.is_one_line_high(region)
                && (region.area.width() < 30 * cap || region.area.right - mark.whole.right < cap)
        };
        let plain = |mark: &Mark| match mark.kind {
            Kind::CheckBox { .. } if is_no_box(mark) => Mark { kind: Kind::Text, ..*mark },
            _ => *mark,
        };
        layout.marks = layout.marks.iter().map(plain).collect();
        let fields = &layout.fields;
        layout.marks.retain(|mark| !fields.iter().any(|field| field.has_middle_of(mark.area)));
        layout
    }

    /// The dialog that it lies in.
    pub fn layer(&self, area: Area) -> Option<usize> {
        self.dialogs.iter().position(|dialog| dialog.area.grown(4, 4).holds(area))
    }

    pub fn table_of(&self, area: Area) -> Option<usize> {
        self.tables
            .iter()
            .position(|table| table.area.has_middle_of(area) && self.layer(table.area) == self.layer(area))
    }

    fn marks_on(&self, region: usize) -> impl Iterator<Item = &Mark> {
        self.marks.iter().filter(move |mark| mark.region == region)
    }

    pub fn is_one_line_high(&self, region: &Region) -> bool {
        region.is_box && (13..=42).contains(&(region.area.height() * 10 / self.cap))
    }

    /// A low box with one mark in its middle.
    pub fn is_a_button(&self, index: usize) -> bool {
        let (region, mut marks) = (&self.regions[index], self.marks_on(index));
        let (Some(mark), None) = (marks.next(), marks.next()) else { return false };
        let (before, after) = (mark.whole.left - region.area.left, region.area.right - mark.whole.right);
        let least = if region.is_paper { self.cap * 3 / 2 } else { 0 };
        self.is_one_line_high(region)
            && (before - after).abs() <= self.cap
            && before >= least
            && region.area.width() < 30 * self.cap
    }

    /// A dialog is a panel with a worded button, which a list's own tools are not. It has a title bar, or else cuts through what lies behind it.
    fn find_dialogs(&self, plane: &Plane) -> Vec<Dialog> {
        let buttons: Vec<_> = (0..self.regions.len())
            .filter(|&index| self.is_a_button(index))
            .map(|index| self.regions[index].area)
            .filter(|button| button.width() * 2 >= button.height() * 3)
            .collect();
        let mut dialogs = Vec::new();
        for panel in self.regions.iter().filter(|region| region.is_box).map(|region| region.area) {
            let is_its_size = panel.height() >= 4 * self.cap
                && panel.width() >= 8 * self.cap
                && panel.width() * 10 < plane.all.width() * 9;
            if !is_its_size
                || self.tables.iter().any(|table| {
                    (table.area.left - panel.left).abs() <= 4 * self.cap
                        && (-4..=5 * self.cap).contains(&(panel.top - table.area.top))
                        && (table.area.bottom - panel.bottom).abs() <= 4
                })
            {
                continue;
            }
            let stacked = |below: Area| {
                let is_on_top = |above: &&Region| {
                    above.area.has_sides_of(panel, 5) && (-1..=5).contains(&(below.top - above.area.bottom))
                };
                self.regions.iter().find(is_on_top).map(|above| above.area)
            };
            // A message may have a sheet of its own, between the title and the strip of buttons.
            let sheet = stacked(panel).filter(|above| above.height() > 4 * self.cap);
            let body = sheet.map_or(panel, |sheet| sheet.with(panel));
            let has_words =
                |bar: &Area| self.marks.iter().any(|mark| mark.kind != Kind::Icon && bar.holds(mark.area));
            let title_bar = stacked(body).filter(|bar| bar.height() <= 5 * self.cap).filter(has_words);
            let area = title_bar.map_or(body, |bar| bar.with(body));
            if buttons.iter().any(|button| panel.holds(*button))
                && (title_bar.is_some() || self.cuts_through(area))
            {
                dialogs.push(Dialog { area, title_bar });
            }
        }
        dialogs.sort_by_key(|dialog| dialog.area.width() * dialog.area.height());
        dialogs
    }

    /// Whether some other sheet lies partly behind it.
    fn cuts_through(&self, panel: Area) -> bool {
        let inner = panel.grown(-self.cap, -self.cap);
        self.regions.iter().filter(|region| region.is_paper).map(|region| region.area).any(|other| {
            let meets = other.left < inner.right
                && other.right > inner.left
                && other.top < inner.bottom
                && other.bottom > inner.top;
            meets && !panel.grown(4, 4).holds(other) && !other.holds(panel)
        })
    }

    /// As a box for notes has, and a list seldom.
    fn has_a_label_before(&self, area: Area) -> bool {
        self.marks.iter().any(|mark| {
            mark.kind == Kind::Text
                && (0..=2 * self.cap).contains(&(area.left - mark.area.right))
                && area.rows().contains(&mark.area.middle()[1])
                && self.regions[mark.region].area.holds(area)
                && self.layer(mark.area) == self.layer(area)
        })
    }

    fn find_fields(&mut self, plane: &Plane, known: &[Area]) {
        for (index, region) in self.regions.iter().enumerate() {
            let area = region.area;
            // What is typed may break a field's outline, but leaves its sides and its foot.
            let is_it = |field: &&Area| {
                field.has_sides_of(area, 3)
                    && (field.bottom - area.bottom).abs() <= 3
                    && field.top <= area.top + 3
            };
            if let Some(field) =
                known.iter().find(is_it).filter(|field| region.gray >= 250 && field.height() > 4 * self.cap)
            {
                self.fields.push(*field);
                continue;
            }
            if !region.is_box
                || !region.is_paper
                || area.width() < 4 * self.cap
                || area.height() * 10 < self.cap * 13
            {
                continue;
            }
            let is_low = self.is_one_line_high(region);
            if let Some(table) = self.table_of(area).map(|table| &self.tables[table]) {
                // Some tables have a filter under each heading.
                let is_under = |heading: &Area| {
                    heading.has_sides_of(area, 4) && (0..=5).contains(&(area.top - heading.bottom))
                };
                let border = (0..3).map(|step| plane.at(area.middle()[0], area.bottom + step)).min();
                if is_low && table.headings.iter().any(is_under) && border < Some(BORDER) {
                    self.fields.push(area);
                }
                continue;
            }
            let holds_controls = self.regions.iter().any(|other| {
                other.is_box
                    && other.gray > 200
                    && area.grown(-3, -3).holds(other.area)
                    && self.layer(other.area) == self.layer(area)
            });
            let is_a_panel = self.tables.iter().any(|table| area.has_middle_of(table.area))
                || self.dialogs.iter().any(|dialog| dialog.area.has_sides_of(area, 5));
            if holds_controls
                || is_a_panel
                || self.is_a_button(index)
                || area.width() * 50 > plane.all.width() * 49
            {
                continue;
            }
            if area.height() <= 9 * self.cap
                || self.has_a_label_before(area)
                || contents(plane, area, self.cap).caret.is_some()
            {
                self.fields.push(area);
            } else {
                self.tables.push(Table { area, headings: Vec::new() });
            }
        }
    }
}
