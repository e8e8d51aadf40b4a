//! Files that a run gives to a page, and those that it gets from one.

use super::{Browser, COMMAND_LIMIT};
use crate::cdp::{BROWSER, Failure};
use crate::events::HttpRequest;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chromiumoxide_cdp::cdp::browser_protocol::browser::{
    SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::dom::{BackendNodeId, ResolveNodeParams};
use chromiumoxide_cdp::cdp::js_protocol::runtime::CallFunctionOnParams;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// A larger file is left to the browser to send, which does not hold it in memory.
const MOST_FILE_BYTES: u64 = 256 << 20;
const DOWNLOAD_LIMIT: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Files {
    pub uploads: Vec<PathBuf>,
    /// The file field whose chooser has opened.
    pub chooser: Option<i64>,
    pub downloads_begun: usize,
    pub downloads_ended: usize,
    pub download_failed: bool,
}

impl Browser {
    /// A request's body with the uploaded files in their places, and whether that is all of it.
    /// The browser shows everything of a body but what it would read from disk.
    pub fn whole_body(&self, request: &HttpRequest) -> (Vec<u8>, bool) {
        let uploads = self.look(|tabs| tabs.files.uploads.clone());
        let mut body = Vec::new();
        let filled = request.post_data_entries.iter().try_for_each(|part| {
            let bytes = match &part.bytes {
                Some(shown) => BASE64_STANDARD.decode(shown).ok()?,
                None => content(&uploads, &body)?,
            };
            body.extend(bytes);
            Some(())
        });
        if filled.is_some() && !body.is_empty() { (body, true) } else { request.body() }
    }

    /// In an attached browser, downloads go where its owner has them go.
    pub fn keep_downloads(&self, folder: &Path) {
        let Some(context) = self.look(|tabs| tabs.private_context.clone()) else { return };
        let mut allow = SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::Allow);
        allow.download_path = std::path::absolute(folder).ok().map(|folder| folder.display().to_string());
        allow.browser_context_id = Some(context.into());
        self.cdp.tell(BROWSER, allow);
    }

    /// Waits until download number `count` has begun, and all have ended.
    pub fn await_downloads(&self, count: usize) -> Result<(), Failure> {
        let late = |what: &str| Failure::App(format!("the download did not {what}"));
        self.wait(COMMAND_LIMIT, |tabs| (tabs.files.downloads_begun >= count).then_some(()))
            .map_err(|_| late("begin"))?;
        let ended = self.wait(DOWNLOAD_LIMIT, |tabs| {
            (tabs.files.downloads_ended >= tabs.files.downloads_begun).then_some(tabs.files.download_failed)
        });
        if ended == Ok(false) { Ok(()) } else { Err(late("finish")) }
    }

    /// Has a file field that is not in its page pass the person's choice on to the recorder.
    pub(super) fn hear_loose_field(self: &Arc<Self>, session: &str, field: i64) {
        let resolve =
            ResolveNodeParams { backend_node_id: Some(BackendNodeId::new(field)), ..Default::default() };
        let source = include_str!("../page/loose_field.js").replace("CHANNEL", &self.channel);
        let mut listen = CallFunctionOnParams::new(source);
        let (browser, in_session) = (self.clone(), session.to_owned());
        self.cdp.ask(session, resolve, move |reply| {
            listen.object_id = reply.ok().map(|reply| super::text(&reply["object"]["objectId"]).into());
            browser.cdp.tell(&in_session, listen);
        });
    }
}

/// The content of the upload that a multipart body has just named, or that is a whole body.
fn content(uploads: &[PathBuf], before: &[u8]) -> Option<Vec<u8>> {
    let headers = String::from_utf8_lossy(&before[before.len().saturating_sub(2048)..]);
    let named = headers.rsplit_once("; filename=\"").and_then(|(_, rest)| rest.split('"').next());
    let is_it = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().replace('"', "%22");
        before.is_empty() || (named == Some(&name) && before.ends_with(b"\r\n\r\n"))
    };
    let mut fitting = uploads.iter().filter(is_it);
    let path = fitting.next().filter(|_| fitting.next().is_none())?;
    (path.metadata().ok()?.len() <= MOST_FILE_BYTES).then(|| std::fs::read(path).ok())?
}
