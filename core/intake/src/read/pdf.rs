//! A PDF as a reader shows it: the text that can be seen, filled fields, and scanned pages as pictures.

mod lines;
mod packed;
mod sheet;

use super::{Part, Reader, damaged};
use crate::{Error, Result};
use hayro_interpret::kurbo::{Affine, Rect};
use hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, RectExt, TransformExt, interpret_page,
};
use hayro_syntax::object::{self, Array, Dict, Name};
use hayro_syntax::page::Page;
use hayro_syntax::{LoadPdfError, Pdf};
use sheet::Sheet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

impl Reader {
    pub(super) fn pdf(&mut self, bytes: &[u8]) -> Result<()> {
        packed::measure_file(bytes, &mut self.budget)?;
        let pdf = Pdf::new(bytes.to_vec()).map_err(|why| match why {
            LoadPdfError::Decryption(_) => {
                Error::Unreadable("it has a password; save it without one".to_owned())
            }
            _ => damaged("PDF")(why),
        })?;
        if !bytes.windows(5).rev().take(4096).any(|end| end == b"%%EOF") {
            return Err(damaged("PDF")("it ends early"));
        }
        self.budget.pages(pdf.pages().len())?;
        packed::measure_streams(&pdf, bytes, &mut self.budget)?;
        let cache = InterpreterCache::new();
        for (number, page) in (1..).zip(pdf.pages().iter()) {
            let (width, height) = page.render_dimensions();
            let (area, upright) =
                (Rect::new(0.0, 0.0, width.into(), height.into()), page.initial_transform(true));
            let has_failed = Arc::new(AtomicBool::new(false));
            let failed = Arc::clone(&has_failed);
            let settings = InterpreterSettings {
                warning_sink: Arc::new(move |warning| {
                    let is_minor = matches!(
                        warning,
                        hayro_interpret::InterpreterWarning::UnresolvedAnnotationAppearance
                    );
                    failed.fetch_or(!is_minor, Ordering::Relaxed);
                }),
                ..InterpreterSettings::default()
            };
            let mut context = Context::new(upright.to_kurbo(), area, &cache, pdf.xref(), settings);
            let mut sheet = Sheet::new(area, &mut self.budget);
            // The interpreter cannot be told to stop, so a sheet that is over a limit unwinds out of it.
            if let Err(left) =
                catch_unwind(AssertUnwindSafe(|| interpret_page(page, &mut context, &mut sheet)))
            {
                return Err(left
                    .downcast::<Error>()
                    .map_or_else(|panic| resume_unwind(panic), |error| *error));
            }
            annotate(page, upright.to_kurbo(), &mut sheet)?;
            let (letters, scan) = sheet.finish()?;
            let is_decoration = letters.len() > 200;
            self.parts.push(Part::Text(lines::cells(letters)));
            self.parts.extend(scan.map(|plate| Part::Picture { plate, is_decoration }));
            if has_failed.load(Ordering::Relaxed) {
                self.parts.push(Part::Unread(format!("a font or a picture on page {number}")));
            }
        }
        Ok(())
    }
}

/// What a reader draws by itself: fields that have a value but no picture of it, and strokes through text.
fn annotate(page: &Page, upright: Affine, sheet: &mut Sheet) -> Result<()> {
    const HIDDEN: u32 = 1 << 1 | 1 << 5;
    for note in page.raw().get::<Array>("Annots").iter().flat_map(|all| all.filter_iter::<Dict>()).take(5000)
    {
        let Some(area) = note.get::<object::Rect>("Rect") else { continue };
        let area = upright.transform_rect_bbox(area.to_kurbo());
        let text = |dict: &Dict, key: &str| dict.get::<object::String>(key).map(|text| decoded(&text));
        let value = match note.get::<Name>("Subtype").as_ref().map(Name::as_str) {
            _ if note.get::<u32>("F").unwrap_or(0) & HIDDEN != 0 => None,
            Some("Widget") => text(&note, "V").or_else(|| text(&note.get::<Dict>("Parent")?, "V")),
            Some("FreeText") => text(&note, "Contents"),
            Some("StrikeOut" | "Redact" | "Ink" | "Text") => {
                sheet.doubt(area, "someone has marked it");
                None
            }
            _ => None,
        };
        value.map_or(Ok(()), |value| sheet.fill_in(area, &value))?;
    }
    Ok(())
}

/// Unicode with its mark, or else PDF's own encoding, which agrees with Latin-1 but for a few signs.
fn decoded(bytes: &[u8]) -> String {
    let latin = |&byte: &u8| if (0x80..=0xa0).contains(&byte) { '\u{fffd}' } else { char::from(byte) };
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned(),
        None => bytes.iter().map(latin).collect(),
    }
}
