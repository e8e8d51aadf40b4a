//! Gives a file to a page.

use crate::cdp::Failure;
use crate::page::Page;
use chromiumoxide_cdp::cdp::browser_protocol::dom::{BackendNodeId, SetFileInputFilesParams};
use chromiumoxide_cdp::cdp::browser_protocol::page::SetInterceptFileChooserDialogParams;
use oaf_engine::text::quoted;
use oaf_model::screen::Uid;
use std::time::Duration;

const CHOOSER_LIMIT: Duration = Duration::from_secs(10);

pub(super) fn to_field(document: &Page, field: Uid, path: &str) -> Result<(), Failure> {
    let mut give = files(document, path)?;
    give.object_id = Some(document.element(field)?.into());
    document.browser.call(&document.session, give).map(drop)
}

/// To the chooser that `click` opens.
pub(super) fn to_chooser(
    document: &Page,
    path: &str,
    click: impl FnOnce() -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (browser, mut give) = (&document.browser, files(document, path)?);
    browser.update(|tabs| tabs.files.chooser = None);
    browser.call(&document.session, SetInterceptFileChooserDialogParams::new(true))?;
    click()?;
    let opened = browser.wait(CHOOSER_LIMIT, |tabs| {
        if tabs.landing.missed.is_some() { Some(None) } else { tabs.files.chooser.map(Some) }
    });
    let Some(field) = opened.map_err(|_| Failure::App("the click opened no file chooser".into()))? else {
        return Ok(());
    };
    give.backend_node_id = Some(BackendNodeId::new(field));
    browser.call(&document.session, give).map(drop)
}

fn files(document: &Page, path: &str) -> Result<SetFileInputFilesParams, Failure> {
    // The browser would take a missing file for an empty one.
    let file = std::path::absolute(path).ok().filter(|file| file.is_file());
    let file = file.ok_or_else(|| Failure::App(format!("there is no file at {} to upload", quoted(path))))?;
    let give = SetFileInputFilesParams::new(vec![file.display().to_string()]);
    document.browser.update(|tabs| {
        tabs.files.uploads.retain(|known| *known != file);
        tabs.files.uploads.push(file);
    });
    Ok(give)
}
