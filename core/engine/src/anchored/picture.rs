//! Finds a small picture in a screenshot, pixel for pixel and at the same scale.

use std::io::Cursor;

/// More than an 8K screen has.
const MOST_PIXELS: usize = 40_000_000;
/// Text is smoothed a little differently from one drawing to the next; a stroke differs by far more.
const SAME_GREY: u8 = 56;
const PROBES: usize = 48;
/// Past this many, a picture is of nothing in particular.
const MOST_PLACES: usize = 200;

/// x, y, width and height.
pub type Region = [i64; 4];

/// A picture in shades of grey.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Picture {
    width: usize,
    height: usize,
    grey: Vec<u8>,
}

/// How much of a picture may differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    /// Less than one changed character would.
    Exact,
    /// A caret, or a corner of a neighbour.
    Close,
}

/// Goes by a PNG's header alone. Anything else passes, since it is never decoded.
pub fn check_size(bytes: &[u8]) -> Result<(), String> {
    match png::Decoder::new(Cursor::new(bytes)).read_header_info().map(png::Info::size) {
        Ok((width, height)) if u64::from(width) * u64::from(height) > MOST_PIXELS as u64 => {
            Err(format!("is {width} by {height}, over the limit of {MOST_PIXELS} pixels"))
        }
        _ => Ok(()),
    }
}

impl Picture {
    pub fn from_png(bytes: &[u8]) -> Option<Self> {
        let mut decoder = png::Decoder::new(Cursor::new(bytes));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        let mut reader = decoder.read_info().ok()?;
        let (width, height) = (reader.info().width as usize, reader.info().height as usize);
        width.checked_mul(height).filter(|pixels| (1..=MOST_PIXELS).contains(pixels))?;
        let mut bytes = vec![0; reader.output_buffer_size()?];
        let samples = reader.next_frame(&mut bytes).ok()?.color_type.samples();
        let grey: Vec<_> = bytes
            .chunks_exact(samples)
            .map(|pixel| match *pixel {
                [red, green, blue, ..] => {
                    ((77 * red as u32 + 150 * green as u32 + 29 * blue as u32) >> 8) as u8
                }
                _ => pixel[0],
            })
            .collect();
        (grey.len() == width * height).then_some(Self { width, height, grey })
    }

    pub fn to_png(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Grayscale);
        let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&self.grey));
        if written.is_ok() { bytes } else { Vec::new() }
    }

    pub fn size(&self) -> [i64; 2] {
        [self.width as i64, self.height as i64]
    }

    /// Row by row.
    pub fn greys(&self) -> &[u8] {
        &self.grey
    }

    /// The part of a region that lies within the picture.
    pub fn clipped(&self, [x, y, width, height]: Region) -> Region {
        let [most_x, most_y] = self.size();
        let (left, top) = (x.clamp(0, most_x), y.clamp(0, most_y));
        let (right, bottom) = (x.saturating_add(width), y.saturating_add(height));
        [left, top, right.clamp(left, most_x) - left, bottom.clamp(top, most_y) - top]
    }

    /// The region of at most this size that is centred on a point as nearly as the edges allow.
    pub fn around(&self, [x, y]: [i64; 2], [width, height]: [i64; 2]) -> Region {
        let [most_x, most_y] = self.size();
        let (width, height) = (width.min(most_x), height.min(most_y));
        let start =
            |middle: i64, length: i64, most: i64| middle.saturating_sub(length / 2).clamp(0, most - length);
        [start(x, width, most_x), start(y, height, most_y), width, height]
    }

    /// `None` unless the region lies within the picture.
    pub fn crop(&self, region: Region) -> Option<Self> {
        let [x, y, width, height] = region.map(|number| usize::try_from(number).unwrap_or(MOST_PIXELS));
        let fits = width > 0 && height > 0 && x + width <= self.width && y + height <= self.height;
        let row = |line: usize| &self.grey[line * self.width + x..][..width];
        fits.then(|| Self { width, height, grey: (y..y + height).flat_map(row).copied().collect() })
    }

    pub fn is_like(&self, other: &Self, likeness: Likeness) -> bool {
        self.size() == other.size() && self.holds_at(other, 0, other.allowance(likeness))
    }

    /// The top left corner of each place that shows `part`. Empty if `part` is blank, or is everywhere.
    pub fn places_of(&self, part: &Self, likeness: Likeness) -> Vec<[i64; 2]> {
        let (marks, allowance) = (part.marks(), part.allowance(likeness));
        if marks.len() < PROBES || part.width > self.width || part.height > self.height {
            return Vec::new();
        }
        // A few of its marks rule out nearly every place at once.
        let probe = |at: &usize| (at / part.width * self.width + at % part.width, part.grey[*at]);
        let probes: Vec<_> = marks.iter().step_by(marks.len() / PROBES).map(probe).collect();
        let may_miss = if likeness == Likeness::Exact { 1 } else { 4 };
        let (mut places, grey, probes) = (Vec::<[i64; 2]>::new(), &self.grey[..], &probes[..]);
        for y in 0..=self.height - part.height {
            for x in 0..self.width - part.width + 1 {
                let (corner, mut missed, mut next) = (y * self.width + x, 0, 0);
                while missed <= may_miss && next < probes.len() {
                    missed += usize::from(grey[corner + probes[next].0].abs_diff(probes[next].1) > SAME_GREY);
                    next += 1;
                }
                let place = [x as i64, y as i64];
                let is_beside =
                    |other: &[i64; 2]| (other[0] - place[0]).abs().max((other[1] - place[1]).abs()) < 4;
                if missed <= may_miss
                    && !places.iter().any(is_beside)
                    && self.holds_at(part, corner, allowance)
                {
                    places.push(place);
                }
            }
            if places.len() > MOST_PLACES {
                return Vec::new();
            }
        }
        places
    }

    /// The pixels that stand out from its usual shade.
    fn marks(&self) -> Vec<usize> {
        let mut counts = [0_usize; 256];
        self.grey.iter().for_each(|grey| counts[usize::from(*grey)] += 1);
        let usual = (0..=u8::MAX).max_by_key(|grey| counts[usize::from(*grey)]).unwrap_or_default();
        (0..self.grey.len()).filter(|at| self.grey[*at].abs_diff(usual) > SAME_GREY).collect()
    }

    fn allowance(&self, likeness: Likeness) -> usize {
        if likeness == Likeness::Exact { 2 } else { 2 + self.marks().len() / 16 }
    }

    fn holds_at(&self, part: &Self, corner: usize, allowance: usize) -> bool {
        let mut differing = 0;
        part.grey.chunks_exact(part.width.max(1)).enumerate().all(|(line, wanted)| {
            let found = &self.grey[corner + line * self.width..][..part.width];
            if found != wanted {
                differing += found.iter().zip(wanted).filter(|(a, b)| a.abs_diff(**b) > SAME_GREY).count();
            }
            differing <= allowance
        })
    }
}
