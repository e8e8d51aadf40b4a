//! From placed letters to phrases.

use crate::document::{Cell, rows};
use hayro_interpret::kurbo::{Point, Vec2};

/// Gaps, in font sizes, that make a space, two spaces, and a new phrase.
const GAPS: [f64; 3] = [0.15, 0.68, 0.95];
/// Where spaces are drawn, a gap of this much that none accounts for parts two cells of a table.
const UNSPACED: f64 = 0.2;

pub(super) struct Letter {
    pub text: String,
    /// The start of its baseline, and the way in which that runs.
    pub at: Point,
    pub along: Vec2,
    pub width: f64,
    pub size: f64,
    /// Letters that were drawn together share this number, which only grows.
    pub run: usize,
    pub doubt: Option<&'static str>,
}

impl Letter {
    pub fn middle(&self) -> Point {
        self.at + self.along * (self.width / 2.0) + Vec2::new(self.along.y, -self.along.x) * (self.size * 0.3)
    }

    pub fn is_inked(&self) -> bool {
        !self.text.trim().is_empty()
    }
}

pub(super) fn cells(mut letters: Vec<Letter>) -> Vec<Cell> {
    // A page may lie on its side. What runs another way than most is a watermark or a note in the margin.
    let runs = |letter: &Letter, way: Vec2| letter.along.dot(way) > 0.99;
    let ways = [(0.0, 1.0), (0.0, -1.0), (-1.0, 0.0), (1.0, 0.0)].map(Vec2::from);
    let most = ways.into_iter().max_by_key(|way| letters.iter().filter(|letter| runs(letter, *way)).count());
    let way = most.unwrap_or_default();
    // A row of underscores is a line to write on.
    let is_blank = |at: usize| letters.get(at).is_some_and(|letter| letter.text == "_");
    let is_a_rule = |at: usize| is_blank(at) && (is_blank(at + 1) || is_blank(at.wrapping_sub(1)));
    let mut rules = Vec::from_iter((0..letters.len()).map(is_a_rule)).into_iter();
    letters.retain(|letter| rules.next() == Some(false) && runs(letter, way));
    for letter in &mut letters {
        letter.at = Point::new(letter.at.to_vec2().dot(way), way.cross(letter.at.to_vec2()));
    }
    let draws_spaces = letters.iter().filter(|letter| !letter.is_inked()).count() * 25 > letters.len();
    let rows = rows(letters, |letter| (letter.at.y as f32, letter.size as f32));
    rows.into_iter().flat_map(|row| phrases(row, draws_spaces)).collect()
}

fn phrases(mut row: Vec<Letter>, draws_spaces: bool) -> Vec<Cell> {
    row.sort_by(|a, b| a.at.x.total_cmp(&b.at.x));
    let (mut cells, mut before, mut spaces) = (Vec::<Cell>::new(), None::<Letter>, 0_usize);
    let (mut end, mut run, mut is_parted) = (f64::MAX, 0, false);
    for mut letter in row {
        is_parted |= draws_spaces && letter.run != run && letter.at.x - end > letter.size * UNSPACED;
        (end, run) = (letter.at.x + letter.width, letter.run);
        if !letter.is_inked() {
            spaces += 1;
            continue;
        }
        let gap = before
            .as_ref()
            .map_or(f64::MAX, |it| (letter.at.x - it.at.x - it.width) / letter.size.max(it.size));
        if let Some(before) =
            before.as_ref().filter(|it| gap < -0.2 && letter.at.x - it.at.x < it.width * 0.6)
        {
            // Drawn twice to look bold.
            if before.text == letter.text {
                continue;
            }
            letter.doubt = Some("it is printed over other text");
        }
        let (left, right) = (letter.at.x as f32, (letter.at.x + letter.width) as f32);
        match cells.last_mut().filter(|_| gap < GAPS[2] && !is_parted) {
            Some(cell) => {
                let seen = GAPS.iter().filter(|least| gap > **least).count();
                let spaces = if gap > 0.08 { seen.max(spaces.min(2)) } else { 0 };
                cell.text.extend([&"  "[..spaces], letter.text.as_str()]);
                (cell.right, cell.doubt) = (right, cell.doubt.or(letter.doubt));
            }
            None => {
                let (y, size, doubt) = (letter.at.y as f32, letter.size as f32, letter.doubt);
                cells.push(Cell {
                    text: letter.text.clone(),
                    left,
                    right,
                    y,
                    size,
                    doubt,
                    ..Cell::default()
                });
            }
        }
        (before, spaces, is_parted) = (Some(letter), 0, false);
    }
    cells
}
