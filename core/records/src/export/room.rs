//! How much a workbook may grow as it is read. Packing, shared texts, merged cells and gaps each multiply its size.

use super::half_written;
use crate::{Result, unreadable};
use serde_json::Value;
use std::io::Cursor;
use zip::ZipArchive;

/// A spreadsheet program's own files grow about tenfold.
const MOST_GROWTH: usize = 200;
const ALWAYS_FITS: usize = 32 << 20;
const MOST_UNPACKED: usize = 512 << 20;
const MOST_HELD: usize = 1 << 30;
const MOST_CELLS: usize = 20_000_000;

/// What is left for the cells of all its sheets.
pub(super) struct Room {
    limit: usize,
    held: usize,
    cells: usize,
}

impl Room {
    /// Unpacks nothing. The zip reader fails on a part that outgrows the size which is listed for it.
    pub fn of(workbook: &[u8]) -> Result<Self> {
        let limit = workbook.len().saturating_mul(MOST_GROWTH).clamp(ALWAYS_FITS, MOST_HELD);
        let mut archive = ZipArchive::new(Cursor::new(workbook)).map_err(|_| half_written())?;
        let mut unpacked = 0_u64;
        for part in 0..archive.len() {
            unpacked =
                unpacked.saturating_add(archive.by_index_raw(part).map_err(|_| half_written())?.size());
        }
        match limit.min(MOST_UNPACKED) {
            most if unpacked > most as u64 => Err(too_much("the workbook unpacks to", most)),
            _ => Ok(Self { limit, held: 0, cells: 0 }),
        }
    }

    pub fn take(&mut self, cells: usize, text_bytes: usize) -> Result<()> {
        self.cells = self.cells.saturating_add(cells);
        self.held =
            self.held.saturating_add(cells.saturating_mul(size_of::<Value>()).saturating_add(text_bytes));
        if self.cells > MOST_CELLS {
            return Err(unreadable(format!("the sheet has over {MOST_CELLS} cells")));
        }
        if self.held > self.limit { Err(too_much("the workbook's cells take", self.limit)) } else { Ok(()) }
    }
}

fn too_much(what: &str, limit: usize) -> oaf_engine::ports::SourceError {
    unreadable(format!(
        "{what} over {} MiB, the limit for a file of its size; remove stray cells, split it, or save it as CSV",
        limit >> 20
    ))
}
