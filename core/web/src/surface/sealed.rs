//! What a page needs beside the fence when nothing at all may be written from it.

use super::WebSurface;
use chromiumoxide_cdp::cdp::browser_protocol::page::AddScriptToEvaluateOnNewDocumentParams;

/// The fence cannot see a message on a socket. So none is sent, and the fence is shown a request in its place.
/// One that only greets, subscribes or keeps the socket alive is dropped without that.
const NO_SOCKETS: &str = r#"WebSocket.prototype.send = (message) => {
    const idle = /^\d*(probe)?$|\b(ping|pong|heartbeat|subscribe|phx_join|connection_init)\b|^\{"(type":6|protocol")/i;
    if (!idle.test(message)) fetch(`${origin}/(a-WebSocket-message)`, { method: "POST" }).catch(() => {});
}"#;

impl WebSurface {
    /// Before each input behind a sealed fence. It holds for the page, its frames and the pages that follow it.
    pub(super) fn mute_sockets(&self) -> Result<(), crate::cdp::Failure> {
        let is_sealed = self.gate.state().fence.as_ref().is_some_and(|fence| fence.is_sealed());
        let session = self.browser.look(|tabs| tabs.active().map(|tab| tab.session.clone()));
        let Some(session) = session.filter(|_| is_sealed) else { return Ok(()) };
        let mut script = AddScriptToEvaluateOnNewDocumentParams::new(NO_SOCKETS);
        script.run_immediately = Some(true);
        self.browser.call(&session, script).map(drop)
    }

    /// A surface that has this one's page and browser, if that is our own.
    pub(super) fn hand_over(&mut self) -> Option<Self> {
        if !self.browser.launched || self.closed.is_some() {
            return None;
        }
        self.jar.iter().for_each(|jar| _ = jar.note_cookies(&self.browser));
        self.closed = Some(false);
        Some(Self::on(self.browser.hand_over(), self.gate.clone(), &Default::default()))
    }
}
