//! PNG, JPEG and TIFF, as pages in grays.

use super::damaged;
use crate::limits::Budget;
use crate::{Error, Result};
use hayro_ccitt::{DecodeSettings, EncodingMode};
use oaf_pixels::paper::Plate;
use std::io::Cursor;
use tiff::ColorType;
use tiff::decoder::ifd::Value;
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::Tag;
use zune_jpeg::zune_core::{colorspace::ColorSpace, options::DecoderOptions};

type Tiff<'a> = Decoder<Cursor<&'a [u8]>>;

/// `None` if it is no picture.
pub(super) fn decode(bytes: &[u8], budget: &mut Budget) -> Result<Option<Vec<Plate>>> {
    Ok(Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => vec![png(bytes, budget)?],
        [0xff, 0xd8, 0xff, ..] => vec![jpeg(bytes, budget)?],
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => tiff(bytes, budget)?,
        _ => return Ok(None),
    }))
}

fn png(bytes: &[u8], budget: &mut Budget) -> Result<Plate> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let (width, height) = decoder.read_header_info().map_err(damaged("PNG"))?.size();
    let size = [width as usize, height as usize];
    budget.picture(size)?;
    let mut reader = decoder.read_info().map_err(damaged("PNG"))?;
    let mut samples = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let info = reader.next_frame(&mut samples).map_err(damaged("PNG"))?;
    let plate = Plate::of_samples(&samples, size, info.color_type.samples(), 8);
    let density = reader.info().pixel_dims.map(|dims| [f64::from(dims.xppu), f64::from(dims.yppu)]);
    squared(plate, density, budget)
}

fn jpeg(bytes: &[u8], budget: &mut Budget) -> Result<Plate> {
    // Strictly, or else a file that is cut short would pass for a page whose end is blank.
    let options = DecoderOptions::default().set_strict_mode(true).jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = zune_jpeg::JpegDecoder::new_with_options(Cursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged("JPEG"))?;
    let size = decoder.info().map_or([0, 0], |info| [info.width.into(), info.height.into()]);
    budget.picture(size)?;
    let samples = decoder.decode().map_err(damaged("JPEG"))?;
    Ok(Plate::of_samples(&samples, size, samples.len() / (size[0] * size[1]).max(1), 8))
}

fn tiff(bytes: &[u8], budget: &mut Budget) -> Result<Vec<Plate>> {
    let (mut tiff, mut plates) = (Decoder::new(Cursor::new(bytes)).map_err(damaged("TIFF"))?, Vec::new());
    loop {
        let (width, height) = tiff.dimensions().map_err(damaged("TIFF"))?;
        let size = [width as usize, height as usize];
        budget.pages(1)?;
        budget.picture(size)?;
        let plate = match number(&mut tiff, Tag::Compression) {
            Some(coding @ 2..=4) => fax(&mut tiff, bytes, size, coding)?,
            _ => ordinary(&mut tiff, size)?,
        };
        let mut density = |tag| match tiff.find_tag(tag) {
            Ok(Some(Value::Rational(dots, per))) => Some(f64::from(dots) / f64::from(per)),
            _ => None,
        };
        let density = density(Tag::XResolution).zip(density(Tag::YResolution)).map(<[f64; 2]>::from);
        plates.push(squared(plate, density, budget)?);
        if !tiff.more_images() {
            return Ok(plates);
        }
        tiff.next_image().map_err(damaged("TIFF"))?;
    }
}

fn number(tiff: &mut Tiff, tag: Tag) -> Option<u32> {
    tiff.find_tag_unsigned(tag).ok().flatten()
}

fn ordinary(tiff: &mut Tiff, size: [usize; 2]) -> Result<Plate> {
    let (channels, depth) = match tiff.colortype().map_err(damaged("TIFF"))? {
        ColorType::Gray(depth @ ..=8) => (1, depth),
        ColorType::RGB(8) => (3, 8),
        ColorType::RGBA(8) => (4, 8),
        other => return Err(Error::Unreadable(format!("its colours are {other:?}; save it in gray or RGB"))),
    };
    match tiff.read_image().map_err(damaged("TIFF"))? {
        DecodingResult::U8(samples) => Ok(Plate::of_samples(&samples, size, channels, depth.into())),
        _ => Err(Error::Unreadable("its samples are not bytes; save it in gray or RGB".to_owned())),
    }
}

struct Rows(Plate, usize);

impl hayro_ccitt::Decoder for Rows {
    fn push_row(&mut self, changes: &[u32]) {
        for black in changes.chunks(2) {
            self.0.ink(self.1, black[0] as usize, black.get(1).map_or(usize::MAX, |end| *end as usize));
        }
        self.1 += 1;
    }
}

/// The TIFF library reads neither Group 3 nor the reversed bits that fax machines write.
fn fax(tiff: &mut Tiff, bytes: &[u8], [width, height]: [usize; 2], coding: u32) -> Result<Plate> {
    let starts = tiff.get_tag_u64_vec(Tag::StripOffsets).map_err(damaged("TIFF"))?;
    let lengths = tiff.get_tag_u64_vec(Tag::StripByteCounts).map_err(damaged("TIFF"))?;
    let per_strip = number(tiff, Tag::RowsPerStrip).map_or(height, |rows| rows as usize).max(1);
    let is_reversed = number(tiff, Tag::FillOrder) == Some(2);
    let t4_options = number(tiff, Tag::from_u16_exhaustive(292)).unwrap_or(0);
    let encoding = match (coding, t4_options & 1) {
        (4, _) => EncodingMode::Group4,
        (3, 1) => EncodingMode::Group3_2D,
        _ => EncodingMode::Group3_1D,
    };
    let (mut rows, mut unspent) = (Rows(Plate::white(width, height), 0), bytes.len());
    for (start, length) in starts.into_iter().zip(lengths).take(height.div_ceil(per_strip)) {
        let strip = bytes.get(start as usize..).and_then(|rest| rest.get(..length as usize));
        let strip =
            strip.filter(|strip| strip.len() <= unspent).ok_or("it ends early").map_err(damaged("fax"))?;
        unspent -= strip.len();
        let strip: Vec<_> =
            strip.iter().map(|byte| if is_reversed { byte.reverse_bits() } else { *byte }).collect();
        let settings = DecodeSettings {
            columns: width as u32,
            rows: per_strip.min(height.saturating_sub(rows.1)).max(1) as u32,
            end_of_block: true,
            end_of_line: coding == 3,
            rows_are_byte_aligned: coding == 2,
            encoding,
            strict: false,
            cancel: None,
        };
        hayro_ccitt::decode(&strip, &mut rows, &settings).map_err(damaged("fax"))?;
    }
    let Rows(mut plate, count) = rows;
    if count + 8 < height {
        return Err(damaged("fax")(format!("{count} of its {height} rows are there")));
    }
    if number(tiff, Tag::PhotometricInterpretation) == Some(1) {
        plate.invert();
    }
    Ok(plate)
}

/// An ordinary fax has half as many dots down as across.
fn squared(plate: Plate, density: Option<[f64; 2]>, budget: &mut Budget) -> Result<Plate> {
    let [width, height] = plate.size();
    let stretch = density.map(|[across, down]| across / down).filter(|stretch| (1.3..=4.5).contains(stretch));
    let Some(stretch) = stretch else { return Ok(plate) };
    let height = (height as f64 * stretch) as usize;
    budget.picture([width, height])?;
    Ok(plate.scaled(width, height))
}
