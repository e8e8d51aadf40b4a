//! Takes down what a page draws, and keeps only the letters that a person would see.

use super::lines::Letter;
use super::packed::measure_stream;
use crate::Result;
use crate::limits::Budget;
use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::BfString;
use hayro_interpret::kurbo::{Affine, BezPath, PathEl, Point, Rect, Shape, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageData, ImageDrawProps, Paint, SoftMask,
};
use oaf_pixels::paper::Plate;

/// Smaller print, in points, cannot be read.
const LEAST_SIZE: f64 = 3.0;
/// Pictures that cover less of a page are logos.
const LEAST_SCAN: f64 = 0.06;
const PARTLY_HIDDEN: &str = "part of it is hidden";

pub(super) struct Sheet<'b> {
    area: Rect,
    budget: &'b mut Budget,
    letters: Vec<Letter>,
    runs: usize,
    clips: Vec<Rect>,
    opacities: Vec<f32>,
    /// What letters may stand on, with its lightness. That of a picture is not known.
    grounds: Vec<(Rect, Option<f32>)>,
    /// Each with the way from its pixels to the page, and whether it is a stencil.
    pictures: Vec<(Plate, Affine, bool)>,
}

/// Lightness and opacity.
fn shade(paint: &Paint) -> Option<(f32, f32)> {
    let Paint::Color(color) = paint else { return None };
    let [red, green, blue, opacity] = color.to_rgba().components();
    Some((0.3 * red + 0.59 * green + 0.11 * blue, opacity))
}

fn or_leave(result: Result<()>) {
    if let Err(why) = result {
        std::panic::resume_unwind(Box::new(why));
    }
}

impl<'b> Sheet<'b> {
    pub fn new(area: Rect, budget: &'b mut Budget) -> Self {
        let (letters, grounds, pictures) = (Vec::new(), Vec::new(), Vec::new());
        Self { area, budget, letters, runs: 0, clips: Vec::new(), opacities: Vec::new(), grounds, pictures }
    }

    pub fn doubt(&mut self, area: Rect, why: &'static str) {
        let inside = self.letters.iter_mut().filter(|letter| area.contains(letter.middle()));
        inside.for_each(|letter| letter.doubt = Some(why));
    }

    /// Writes a field's value where nothing shows it yet.
    pub fn fill_in(&mut self, area: Rect, value: &str) -> Result<()> {
        self.budget.time()?;
        let bare = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
        let inside = self.letters.iter().filter(|letter| area.contains(letter.middle()));
        let shown = bare(&String::from_iter(inside.map(|letter| letter.text.as_str())));
        if shown.is_empty() {
            self.budget.characters(value.len())?;
            let lines: Vec<_> = value.split(['\r', '\n']).filter(|line| !line.is_empty()).collect();
            let size = (area.height() / lines.len() as f64 / 1.2).clamp(1.0, 10.0);
            let first = if area.height() < 30.0 && lines.len() == 1 {
                area.center().y + size * 0.3
            } else {
                area.y0 + size
            };
            for (nth, line) in lines.into_iter().enumerate() {
                let width = (line.len() as f64 * size / 2.0).min(area.width() - 2.0);
                let at = Point::new(area.x0 + 2.0, first + nth as f64 * size * 1.2);
                let (along, text) = (Vec2::new(1.0, 0.0), line.to_owned());
                self.letters.push(Letter { text, at, along, width, size, run: 0, doubt: None });
            }
        } else if !shown.contains(&bare(value)) {
            self.doubt(area, "the field holds another value than it shows");
        }
        Ok(())
    }

    /// The letters, and the pictures put together as one page.
    pub fn finish(self) -> Result<(Vec<Letter>, Option<Plate>)> {
        let place = |(plate, to_page, _): &(Plate, Affine, bool)| {
            let [width, height] = plate.size();
            to_page.transform_rect_bbox(Rect::new(0.0, 0.0, width as f64, height as f64)).intersect(self.area)
        };
        let all = self.pictures.iter().map(place).reduce(|all, one| all.union(one));
        let covered: f64 = self.pictures.iter().map(|picture| place(picture).area()).sum();
        let Some(all) = all.filter(|_| covered > self.area.area() * LEAST_SCAN) else {
            return Ok((self.letters, None));
        };
        // As fine as the finest picture, and no finer than OCR has use for.
        let fineness = |(plate, to_page, _): &(Plate, Affine, bool)| {
            let [a, b, c, d, ..] = to_page.as_coeffs();
            if plate.size() == [1, 1] { 0.0 } else { 1.0 / a.hypot(b).min(c.hypot(d)) }
        };
        let scale = self.pictures.iter().map(fineness).fold(0.0, f64::max).min((8.5e6 / all.area()).sqrt());
        let size = [all.width(), all.height()].map(|length| (length * scale).round() as usize);
        self.budget.picture(size)?;
        let (mut page, onto) =
            (Plate::white(size[0], size[1]), Affine::scale(scale) * Affine::translate((-all.x0, -all.y0)));
        for picture in &self.pictures {
            self.budget.time()?;
            let within = onto.transform_rect_bbox(place(picture)).expand();
            let within = [within.x0, within.y0, within.x1, within.y1].map(|side| side as usize);
            page.draw(&picture.0, within, (onto * picture.1).inverse().as_coeffs(), picture.2);
        }
        Ok((self.letters, Some(page)))
    }

    fn clip(&self) -> Rect {
        self.clips.last().copied().unwrap_or(self.area)
    }

    fn opacity(&self) -> f32 {
        self.opacities.last().copied().unwrap_or(1.0)
    }

    /// What is left of a run of letters that is partly covered cannot be trusted.
    fn cover(&mut self, area: Rect) {
        let covered = self.letters.extract_if(.., |letter| area.contains(letter.middle()));
        let mut runs: Vec<_> = covered.filter(|letter| letter.is_inked()).map(|letter| letter.run).collect();
        runs.dedup();
        let rest = self.letters.iter_mut().filter(|letter| runs.binary_search(&letter.run).is_ok());
        rest.for_each(|letter| letter.doubt = Some(PARTLY_HIDDEN));
    }

    fn strike(&mut self, line: Rect) {
        let is_struck = |letter: &&mut Letter| {
            let middle = letter.middle();
            (line.x0..line.x1).contains(&middle.x) && (line.center().y - middle.y).abs() < letter.size * 0.22
        };
        self.letters.iter_mut().filter(is_struck).for_each(|letter| letter.doubt = Some("it is struck out"));
    }
}

impl<'a> Device<'a> for Sheet<'_> {
    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        or_leave(self.budget.time());
        let bounds = path.bounding_box();
        let area = props.transform.transform_rect_bbox(bounds).intersect(self.clip());
        let shade = shade(&props.paint);
        let is_one_shape = path.iter().filter(|piece| matches!(piece, PathEl::MoveTo(_))).count() == 1;
        if area.height() < 2.5 {
            self.strike(area);
        } else if matches!(mode, DrawMode::Fill(_) | DrawMode::FillAndStroke(..))
            && is_one_shape
            && path.area().abs() > bounds.area() * 0.8
        {
            let is_opaque = shade.is_some_and(|(_, opacity)| opacity * self.opacity() > 0.9)
                && props.blend_mode == BlendMode::Normal
                && props.soft_mask.is_none();
            let lightness = shade.map(|(lightness, _)| lightness).filter(|_| is_opaque);
            self.grounds.push((area, lightness));
            if let Some(lightness) = lightness {
                self.cover(area);
                if !self.pictures.is_empty() && area.area() > 1.0 {
                    let patch = Plate::of_samples(&[(lightness * 255.0) as u8], [1, 1], 1, 8);
                    let to_page = Affine::new([area.width(), 0.0, 0.0, area.height(), area.x0, area.y0]);
                    let is_on_one = self
                        .grounds
                        .iter()
                        .any(|(ground, known)| known.is_none() && ground.contains_rect(area));
                    self.pictures.extend(is_on_one.then_some((patch, to_page, false)));
                }
            }
        }
    }

    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        or_leave(self.budget.time().and_then(|()| self.budget.characters(run.glyphs().len())));
        let (lightness, opacity) = shade(&props.paint).unwrap_or((0.0, 1.0));
        if matches!(mode, DrawMode::Invisible) || opacity * self.opacity() < 0.15 {
            return;
        }
        self.runs += 1;
        let (first, mut is_partly_hidden) = (self.letters.len(), false);
        for glyph in run.glyphs() {
            // A glyph is drawn in thousandths of its size.
            let [a, b, c, d, x, y] = (props.transform * glyph.transform()).as_coeffs();
            let advance = match &**glyph {
                Glyph::Outline(outline) => outline.advance_width(),
                Glyph::Type3(drawn) => drawn.advance_width(),
            };
            let text = match glyph.as_unicode() {
                Some(BfString::Char(one)) => one.to_string(),
                Some(BfString::String(several)) => several,
                None => '\u{fffd}'.to_string(),
            };
            let (along, size) = (Vec2::new(a, b) / a.hypot(b), c.hypot(d) * 1000.0);
            let width = f64::from(advance.unwrap_or(500.0)) * a.hypot(b);
            let letter =
                Letter { text, at: Point::new(x, y), along, width, size, run: self.runs, doubt: None };
            let ground =
                self.grounds.iter().rev().take(2000).find(|(area, _)| area.contains(letter.middle()));
            let stands_out =
                ground.map_or(Some(1.0), |ground| ground.1).is_none_or(|it| (it - lightness).abs() > 0.12);
            if stands_out && size >= LEAST_SIZE && self.clip().contains(letter.middle()) {
                self.letters.push(letter);
            } else {
                is_partly_hidden |= letter.is_inked();
            }
        }
        self.letters[first..]
            .iter_mut()
            .for_each(|letter| letter.doubt = is_partly_hidden.then_some(PARTLY_HIDDEN));
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let size = |width: u32, height: u32| [width as usize, height as usize];
        let [width, height] = size(image.width(), image.height());
        let area = props.transform.transform_rect_bbox(Rect::new(0.0, 0.0, width as f64, height as f64));
        let area = area.intersect(self.clip());
        let stream = match &image {
            Image::Stencil(stencil) => stencil.stream(),
            Image::Raster(raster) => raster.stream(),
        };
        or_leave(self.budget.time().and_then(|()| self.budget.picture([width, height])));
        or_leave(super::packed::measure_image(stream, self.budget));
        // A picture within a page's own stream has not been measured yet.
        or_leave(measure_stream(stream, stream.dict().obj_id().is_none(), self.budget));
        let mut found = None;
        match &image {
            Image::Stencil(stencil) => stencil.with_stencil(
                |mask, _| {
                    let mut plate = Plate::of_samples(&mask.data, size(mask.width, mask.height), 1, 8);
                    plate.invert();
                    found = Some((plate, mask.scale_factors, true));
                },
                None,
            ),
            Image::Raster(raster) => raster.with_rgba(
                |colors, alpha| {
                    let (samples, channels) = match &colors {
                        ImageData::Rgb(rgb) => (&rgb.data, 3),
                        ImageData::Luma(luma) => (&luma.data, 1),
                    };
                    let plate =
                        Plate::of_samples(samples, size(colors.width(), colors.height()), channels, 8);
                    found = Some((plate, colors.scale_factors(), alpha.is_some()));
                },
                None,
            ),
        }
        let Some((plate, (across, down), is_stencil)) = found.filter(|_| area.area() > 0.0) else { return };
        if !is_stencil && self.opacity() > 0.9 {
            self.cover(area);
        }
        self.grounds.push((area, None));
        self.pictures.push((
            plate,
            props.transform * Affine::scale_non_uniform(across.into(), down.into()),
            is_stencil,
        ));
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        or_leave(self.budget.time());
        self.clips.push(self.clip().intersect(clip.path.bounding_box()));
    }

    fn pop_clip(&mut self) {
        self.clips.pop();
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        mask: Option<SoftMask<'a>>,
        blend: BlendMode,
        _: bool,
        _: bool,
    ) {
        // What is masked or blended may show, but it hides nothing.
        let most = if mask.is_some() || blend != BlendMode::Normal { 0.8 } else { 1.0 };
        self.opacities.push((self.opacity() * opacity).min(most));
    }

    fn pop_transparency_group(&mut self) {
        self.opacities.pop();
    }
}
