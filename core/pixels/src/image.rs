//! Cutting, scaling and storing frames. A `Rect` is in the desktop's pixels, as a frame's own is.

use crate::{PixelError, Result};
use oaf_desktop::{Frame, Rect};
use std::io::Cursor;

/// Of a PNG. Two 8K screens fit.
const MOST_PIXELS: u64 = 70_000_000;

/// Empty if they do not meet.
pub fn overlap(a: Rect, b: Rect) -> Rect {
    let shared = |a: i32, a_length: u32, b: i32, b_length: u32| {
        let end = (i64::from(a) + i64::from(a_length)).min(i64::from(b) + i64::from(b_length));
        (a.max(b), (end - i64::from(a.max(b))).max(0) as u32)
    };
    match (shared(a.x, a.width, b.x, b.width), shared(a.y, a.height, b.y, b.height)) {
        ((x, 0), (y, _)) | ((x, _), (y, 0)) => Rect { x, y, width: 0, height: 0 },
        ((x, width), (y, height)) => Rect { x, y, width, height },
    }
}

/// By so much on each side. Negative shrinks it.
pub fn grown(rect: Rect, dx: i32, dy: i32) -> Rect {
    Rect {
        x: rect.x.saturating_sub(dx),
        y: rect.y.saturating_sub(dy),
        width: rect.width.saturating_add_signed(dx.saturating_mul(2)),
        height: rect.height.saturating_add_signed(dy.saturating_mul(2)),
    }
}

pub(crate) fn moved(rect: Rect, dx: i32, dy: i32) -> Rect {
    Rect { x: rect.x.saturating_add(dx), y: rect.y.saturating_add(dy), ..rect }
}

/// Width and height. Nothing, if its bytes do not fill its rectangle.
pub(crate) fn size(frame: &Frame) -> (usize, usize) {
    let (width, height) = (frame.rect.width as usize, frame.rect.height as usize);
    let bytes = width.checked_mul(height).and_then(|pixels| pixels.checked_mul(3));
    if bytes == Some(frame.rgb.len()) && !frame.rgb.is_empty() { (width, height) } else { (0, 0) }
}

/// The part of `area` that the frame has.
pub fn crop(frame: &Frame, area: Rect) -> Frame {
    let (width, height) = size(frame);
    let rect = overlap(Rect { width: width as u32, height: height as u32, ..frame.rect }, area);
    let (left, top) = (rect.x.abs_diff(frame.rect.x) as usize, rect.y.abs_diff(frame.rect.y) as usize);
    let mut rgb = Vec::with_capacity(rect.width as usize * rect.height as usize * 3);
    for y in top..top + rect.height as usize {
        rgb.extend_from_slice(&frame.rgb[(y * width + left) * 3..][..rect.width as usize * 3]);
    }
    Frame { rect, rgb }
}

/// One byte a pixel, by the weights of ITU-R BT.601.
pub fn gray(frame: &Frame) -> Vec<u8> {
    let luma = |[r, g, b]: [u8; 3]| (u32::from(r) * 77 + u32::from(g) * 150 + u32::from(b) * 29 + 128) >> 8;
    frame.rgb.as_chunks().0.iter().map(|&pixel| luma(pixel) as u8).collect()
}

/// Its corner is at 0, 0.
pub fn from_gray(grays: &[u8], width: u32, height: u32) -> Frame {
    Frame {
        rect: Rect { x: 0, y: 0, width, height },
        rgb: grays.iter().flat_map(|&gray| [gray; 3]).collect(),
    }
}

/// For each new pixel, the first old one that it is made of, and the weights from there on.
fn taps(old: usize, new: usize) -> Vec<(usize, Vec<f32>)> {
    let step = old as f32 / new as f32;
    // A box as wide as a new pixel, but no narrower than an old one: that makes enlarging bilinear.
    let half = step.max(1.0) / 2.0;
    let one = |index: usize| {
        let center = (index as f32 + 0.5) * step;
        let (from, to) = ((center - half).max(0.0), (center + half).min(old as f32));
        let first = (from as usize).min(old - 1);
        let covered = |at: usize| (to.min(at as f32 + 1.0) - from.max(at as f32)) / (to - from);
        (first, (first..(to.ceil() as usize).min(old)).map(covered).collect())
    };
    (0..new).map(one).collect()
}

/// Its corner stays where it is.
pub fn resized(frame: &Frame, width: u32, height: u32) -> Frame {
    let (old_width, old_height) = size(frame);
    if old_width == 0 || width == 0 || height == 0 {
        return Frame { rect: Rect { width: 0, height: 0, ..frame.rect }, rgb: Vec::new() };
    }
    let rect = Rect { width, height, ..frame.rect };
    if rect == frame.rect {
        return frame.clone();
    }
    let columns = taps(old_width, width as usize);
    let mut rgb = Vec::with_capacity(width as usize * height as usize * 3);
    let mut blend = vec![0.0; old_width * 3];
    for (first, weights) in taps(old_height, height as usize) {
        blend.fill(0.0);
        for (row, weight) in frame.rgb.chunks(old_width * 3).skip(first).zip(weights) {
            blend.iter_mut().zip(row).for_each(|(sum, &value)| *sum += weight * f32::from(value));
        }
        for (first, weights) in &columns {
            let mut sums = [0.5; 3];
            for (pixel, weight) in blend.as_chunks::<3>().0[*first..].iter().zip(weights) {
                sums.iter_mut().zip(pixel).for_each(|(sum, value)| *sum += weight * value);
            }
            rgb.extend(sums.map(|sum: f32| sum as u8));
        }
    }
    Frame { rect, rgb }
}

/// Its corner is at 0, 0. Transparency is dropped.
pub fn from_png(bytes: &[u8]) -> Result<Frame> {
    let bad = |error: png::DecodingError| PixelError::Picture(format!("it is not a whole PNG ({error})"));
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().map_err(bad)?;
    let (width, height) = reader.info().size();
    let Some(length) =
        reader.output_buffer_size().filter(|_| u64::from(width) * u64::from(height) <= MOST_PIXELS)
    else {
        return Err(PixelError::Picture(format!("it has more than {MOST_PIXELS} pixels")));
    };
    let mut samples = vec![0; length];
    let info = reader.next_frame(&mut samples).map_err(bad)?;
    samples.truncate(info.buffer_size());
    let rgb = match info.color_type.samples() {
        3 => samples,
        4 => samples.as_chunks().0.iter().flat_map(|&[r, g, b, _]| [r, g, b]).collect(),
        each => samples.chunks(each).flat_map(|pixel| [pixel[0]; 3]).collect(),
    };
    Ok(Frame { rect: Rect { x: 0, y: 0, width: info.width, height: info.height }, rgb })
}

pub fn to_png(frame: &Frame) -> Result<Vec<u8>> {
    let bad = |error: png::EncodingError| PixelError::Picture(error.to_string());
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, frame.rect.width, frame.rect.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header().map_err(bad)?;
    writer.write_image_data(&frame.rgb).map_err(bad)?;
    writer.finish().map_err(bad)?;
    Ok(bytes)
}
