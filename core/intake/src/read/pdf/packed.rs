//! The PDF library unpacks a stream of any size, so each is measured here first.

use crate::limits::{Budget, MOST_NESTING};
use crate::{Error, Result};
use hayro_syntax::object::{Array, Dict, Object, Stream};
use hayro_syntax::{Filter, Pdf};
use regex::bytes::Regex;
use std::sync::LazyLock;
use zlib_rs::{Inflate, InflateFlush, Status};
use zune_jpeg::zune_core::options::DecoderOptions;

/// Goes by content alone, as the streams that describe the file are unpacked while it is opened.
pub(super) fn measure_file(bytes: &[u8], budget: &mut Budget) -> Result<()> {
    static START: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?-u)(end)?stream[ \t]*\r?\n?").ok());
    let starts = START.iter().flat_map(|start| start.find_iter(bytes));
    starts
        .filter(|start| start.as_bytes()[0] == b's')
        .try_for_each(|start| measure(&bytes[start.end()..], budget, 0))
}

/// What content alone cannot tell: streams that are encrypted, or packed by an older method.
pub(super) fn measure_streams(pdf: &Pdf, bytes: &[u8], budget: &mut Budget) -> Result<()> {
    let is_encrypted = bytes.windows(8).any(|key| key == b"/Encrypt");
    pdf.objects().into_iter().try_for_each(|object| match object {
        Object::Stream(stream) => measure_stream(&stream, is_encrypted, budget),
        _ => budget.time(),
    })
}

pub(super) fn measure_stream(stream: &Stream, is_unmeasured: bool, budget: &mut Budget) -> Result<()> {
    let filters = stream.filters();
    let growth = |filter: &Filter| -> usize {
        match filter {
            Filter::LzwDecode => 2700,
            Filter::FlateDecode => 1032,
            Filter::RunLengthDecode => 64,
            _ => 1,
        }
    };
    if filters.iter().any(|filter| matches!(filter, Filter::LzwDecode | Filter::RunLengthDecode)) {
        // These are taken at their worst.
        return budget
            .inflated(filters.iter().map(growth).fold(stream.raw_data().len(), usize::saturating_mul));
    }
    if is_unmeasured { measure(&stream.raw_data(), budget, 0) } else { Ok(()) }
}

/// A picture's mask, and the coding within it, may each claim a size of their own.
pub(super) fn measure_image(image: &Stream, budget: &mut Budget) -> Result<()> {
    let side = |dict: &Dict, key: &str| dict.get::<usize>(key).unwrap_or(1);
    let masks = ["SMask", "Mask"].into_iter().filter_map(|key| image.dict().get::<Stream>(key));
    masks
        .map(|mask| ["Width", "Height"].map(|key| side(mask.dict(), key)))
        .try_for_each(|size| budget.picture(size))?;
    let listed = image.dict().get::<Array>("DecodeParms");
    let codings = listed
        .iter()
        .flat_map(|all| all.filter_iter::<Dict>())
        .chain(image.dict().get::<Dict>("DecodeParms"));
    let mut sizes: Vec<_> =
        codings.map(|coding| [side(&coding, "Columns"), side(image.dict(), "Height")]).collect();
    if image.filters().first() == Some(&Filter::DctDecode) {
        let data = image.raw_data();
        let mut jpeg = zune_jpeg::JpegDecoder::new(std::io::Cursor::new(&*data));
        jpeg.set_options(DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX));
        let info = jpeg.decode_headers().ok().and_then(|()| jpeg.info());
        sizes.extend(info.map(|info| [usize::from(info.width), usize::from(info.height)]));
    }
    sizes.into_iter().try_for_each(|size| Budget::new().picture(size))
}

fn measure(data: &[u8], budget: &mut Budget, depth: usize) -> Result<()> {
    budget.time()?;
    let is_printed =
        data.len() > 8 && data.iter().take(32).all(|byte| matches!(byte, b'!'..=b'z' | b'\r' | b'\n'));
    let inner = if is_printed { unprinted(data) } else { inflated(data, budget)? };
    match inner.len() {
        0..16 => Ok(()),
        _ if depth == MOST_NESTING => Err(Error::TooMuch(format!("{MOST_NESTING} levels of packing"))),
        _ => measure(&inner, budget, depth + 1),
    }
}

/// Counts all of it, and keeps it only if it looks packed again.
fn inflated(data: &[u8], budget: &mut Budget) -> Result<Vec<u8>> {
    let has_header = |data: &[u8]| matches!(data, [method, flags, ..] if method & 15 == 8 && u16::from_be_bytes([*method, *flags]).is_multiple_of(31));
    let body = if has_header(data) { &data[2..] } else { data };
    let (mut inflate, mut piece, mut kept) = (Inflate::new(false, 15), vec![0; 1 << 15], Vec::new());
    // As the library does, for streams that refer to what lies before their start.
    let _ = inflate.set_dictionary(&piece);
    let mut keeps = None;
    loop {
        let (read, written) = (inflate.total_in() as usize, inflate.total_out());
        let status =
            inflate.decompress(body.get(read..).unwrap_or_default(), &mut piece, InflateFlush::NoFlush);
        let new = &piece[..(inflate.total_out() - written) as usize];
        budget.inflated(new.len())?;
        if *keeps.get_or_insert_with(|| has_header(new)) {
            // It is held twice over while it grows.
            budget.inflated(new.len() * 3)?;
            kept.extend(new);
        }
        if new.is_empty() || !matches!(status, Ok(Status::Ok)) {
            return Ok(kept);
        }
    }
}

/// From hexadecimal or base 85.
fn unprinted(data: &[u8]) -> Vec<u8> {
    let digits = data.iter().copied().filter(|byte| !byte.is_ascii_whitespace());
    if digits.clone().take(30).all(|digit| digit.is_ascii_hexdigit()) {
        let digits: Vec<_> = digits.map_while(|digit| char::from(digit).to_digit(16)).collect();
        return digits.chunks_exact(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect();
    }
    let (mut bytes, mut group, mut count) = (Vec::new(), 0_u32, 0);
    for digit in digits.take_while(|digit| matches!(digit, b'!'..=b'u' | b'z')) {
        (group, count) = match digit {
            b'z' => (0, 5),
            _ => (group.wrapping_mul(85).wrapping_add(u32::from(digit - b'!')), count + 1),
        };
        if count == 5 {
            bytes.extend(std::mem::take(&mut group).to_be_bytes());
            count = 0;
        }
    }
    bytes
}
