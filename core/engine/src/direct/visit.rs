//! A surface with no browser: it loads pages, follows links, and fills and submits forms. It runs no script.

use super::form::is_a_box;
use super::html::Page;
use super::{Call, Reply, Result, Transport, cookies, header};
use crate::fence::{Fence, Ruling};
use crate::ports::{Clock, Gesture, Input, Surface, SurfaceError};
use crate::request::label;
use crate::save::SavePermit;
use crate::screen::Tree;
use oaf_model::ledger::Delivery;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{Screen, Uid};
use oaf_model::session::Session;
use std::sync::Arc;
use url::Url;

const MOST_REDIRECTS: usize = 10;
const NEEDS_SCRIPTS: &str = "a step needs the page's scripts";

pub(crate) struct Visit<'a> {
    transport: &'a mut dyn Transport,
    pub(super) clock: &'a dyn Clock,
    pub(super) seed: String,
    pub session: Session,
    pub fence: Arc<Fence>,
    pub page: Page,
    /// The token in the reply to a sign-in.
    pub(super) bearer: Option<String>,
    /// A password has gone out, and the app has not been seen to take it.
    pub tried_a_password: bool,
    loads: usize,
}

impl<'a> Visit<'a> {
    /// Only `session.origin` is visited.
    pub fn new(
        transport: &'a mut dyn Transport,
        clock: &'a dyn Clock,
        session: Session,
        fence: Arc<Fence>,
        seed: String,
    ) -> Self {
        let page = Page::default();
        Self { transport, clock, seed, session, fence, page, bearer: None, tried_a_password: false, loads: 0 }
    }

    /// The one request that may write.
    pub fn send_save(&mut self, permit: SavePermit, call: &Call) -> Delivery {
        self.fence.arm(permit);
        if self.fence.rule(&call.parsed()) != Ruling::Save {
            self.fence.disarm();
            return not_sent("the request is not the save that was checked");
        }
        match self.exchange(call) {
            Ok(reply) => Delivery::Sent { status: Some(reply.status) },
            Err(delivery) => delivery,
        }
    }

    /// Whether anything answers at the call's address, asked in a way that writes nothing.
    pub fn reaches(&mut self, call: &Call) -> Result<()> {
        let probe = Call {
            method: "OPTIONS".to_owned(),
            url: call.url.clone(),
            limit: call.limit,
            ..Call::default()
        };
        match self.transport.send(&probe) {
            Err(Delivery::NotSent { .. }) => Err("the API could not be reached".to_owned()),
            _ => Ok(()),
        }
    }

    /// A request that the fence takes for harmless, with its redirects. Returns where it ended.
    pub(super) fn fetch(&mut self, mut call: Call) -> Result<(Url, Reply)> {
        for _ in 0..MOST_REDIRECTS {
            let (request, url) = (call.parsed(), Url::parse(&call.url).map_err(|why| why.to_string())?);
            let name = label(&request);
            if request.origin != self.session.origin {
                return Err(format!("the app leads on to {}", request.origin));
            }
            if self.fence.rule(&request) != Ruling::Pass {
                return Err(format!("the fence held back {name}"));
            }
            let reply = self.exchange(&call).map_err(|_| format!("{name} got no answer"))?;
            let next = header(&reply.headers, "location").and_then(|next| url.join(next).ok());
            match (reply.status, next) {
                (200..=299, _) => return Ok((url, reply)),
                (status @ (301..=303 | 307 | 308), Some(next)) if status < 304 || call.method == "GET" => {
                    call.headers.retain(|(name, _)| name != "content-type");
                    call = Call { method: "GET".to_owned(), url: next.into(), body: Vec::new(), ..call };
                }
                (status @ (401 | 403), _) => {
                    return Err(format!(
                        "the app answered {status} to {name}, so the session may have ended"
                    ));
                }
                (status, _) => return Err(format!("the app answered {status} to {name}")),
            }
        }
        Err("the app redirects in a circle".to_owned())
    }

    fn exchange(&mut self, call: &Call) -> std::result::Result<Reply, Delivery> {
        let url = Url::parse(&call.url).map_err(|_| not_sent("the request's address cannot be read"))?;
        let mut call = call.clone();
        let jar = cookies::for_address(&self.session.cookies, &url, self.now_s());
        if !jar.is_empty() {
            let pairs: Vec<_> = jar.iter().map(|(name, value)| format!("{name}={value}")).collect();
            call.or_header("cookie", &pairs.join("; "));
        }
        if let Some(page) = self.page.screen.url.split('#').next().filter(|page| !page.is_empty()) {
            call.or_header("referer", page);
            if call.method != "GET" {
                call.or_header("origin", &self.session.origin);
            }
        }
        call.or_header(
            "accept",
            if call.navigation { "text/html,*/*;q=0.8" } else { "application/json, */*" },
        );
        call.or_header("accept-language", "en-US,en;q=0.9");
        call.or_header(
            "user-agent",
            &format!("Mozilla/5.0 (compatible; openadapt-flow/{})", oaf_model::VERSION),
        );
        let reply = self.transport.send(&call)?;
        let now_s = self.now_s();
        for (_, line) in reply.headers.iter().filter(|(name, _)| name == "set-cookie") {
            cookies::note(&mut self.session.cookies, &url, line, now_s);
        }
        Ok(reply)
    }

    pub(super) fn now_s(&self) -> f64 {
        (self.clock.unix_ms() / 1000) as f64
    }

    fn load(&mut self, call: Call) -> Result<()> {
        let (url, reply) = self.fetch(call)?;
        let kind = header(&reply.headers, "content-type").unwrap_or_default().to_ascii_lowercase();
        let html = std::str::from_utf8(&reply.body).map_err(|_| "a page is not in UTF-8")?;
        self.loads += 1;
        self.page = Page::read(html.trim_start_matches('\u{feff}'), &url, format!("direct-{}", self.loads))?;
        self.page.is_utf8 = kind.contains("utf-8") || (self.page.is_utf8 && !kind.contains("charset"));
        if self.page.is_utf8 || html.is_ascii() { Ok(()) } else { Err("a page is not in UTF-8".to_owned()) }
    }

    pub fn go_to(&mut self, url: &str) -> Result<()> {
        self.load(Call { method: "GET".to_owned(), url: url.to_owned(), navigation: true, ..Call::default() })
    }

    pub fn asks_for_a_password(&self) -> bool {
        self.page
            .screen
            .nodes
            .iter()
            .any(|node| !node.hidden && node.control.as_ref().is_some_and(|it| it.secret))
    }

    pub fn node(&self, uid: Uid) -> Result<usize> {
        Ok(self.page.screen.nodes.iter().position(|node| node.uid == uid).ok_or("a control has gone")?)
    }

    fn give(&mut self, input: &Input) -> Result<()> {
        let at = self.node(input.uid)?;
        let control = self.page.screen.nodes[at].control.clone();
        match (&input.gesture, control) {
            (Gesture::SetText { text, .. } | Gesture::Choose(text), Some(_)) => {
                self.page.chosen.entry(at).and_modify(|chosen| *chosen = vec![text.clone()]);
                self.page.control_mut(at).into_iter().for_each(|control| control.value.clone_from(text));
                Ok(())
            }
            (Gesture::Click, Some(control)) if is_a_box(&control) => {
                let group = Tree::new(&self.page.screen).choices(at);
                for other in group.into_iter().map(|(other, _)| other).chain([at]) {
                    let is_set = other == at && (control.kind == "radio" || !control.checked);
                    self.page.control_mut(other).into_iter().for_each(|one| one.checked = is_set);
                }
                Ok(())
            }
            (Gesture::Click, Some(_)) if self.page.screen.nodes[at].role != "button" => Ok(()),
            (Gesture::Click, _) => self.press(at),
            (Gesture::Press { key, modifiers }, _) if key == "Enter" && modifiers.is_empty() => {
                self.press(at)
            }
            (Gesture::Press { key, .. }, _) if key == "Tab" => Ok(()),
            (Gesture::Approach | Gesture::Hover | Gesture::ScrollTo(_), _) => Ok(()),
            _ => Err(NEEDS_SCRIPTS.to_owned()),
        }
    }

    fn press(&mut self, at: usize) -> Result<()> {
        let tree = Tree::new(&self.page.screen);
        let link = tree.lineage(at).find(|&up| tree.node(up).tag == "a");
        if let Some(link) = link {
            let href = tree.node(link).href.clone();
            let stays = self.page.attribute(link, "href").is_none_or(|href| href.starts_with('#'));
            return if stays || !href.starts_with("http") {
                Err(NEEDS_SCRIPTS.to_owned())
            } else {
                self.go_to(&href)
            };
        }
        let call = self.page.submit(at)?;
        let mut fields = tree.form(at).into_iter().flat_map(|form| tree.subtree(form));
        self.tried_a_password |=
            fields.any(|at| tree.control(at).is_some_and(|it| it.secret && !it.value.is_empty()));
        self.load(call)
    }
}

fn not_sent(why: &str) -> Delivery {
    Delivery::NotSent { stop: Stop::new(StopKind::Platform, why) }
}

impl Surface for Visit<'_> {
    fn open(&mut self, url: &str, fence: Arc<Fence>) -> std::result::Result<(), SurfaceError> {
        self.fence = fence;
        self.go_to(url).map_err(SurfaceError::Unexpected)
    }

    fn observe(&mut self) -> std::result::Result<Screen, SurfaceError> {
        Ok(self.page.screen.clone())
    }

    fn wait_for_change(&mut self, _: std::time::Duration) {}

    fn act(&mut self, input: &Input) -> std::result::Result<[i64; 2], SurfaceError> {
        self.give(input).map(|()| [0, 0]).map_err(SurfaceError::Missed)
    }

    /// The request is made before the permit is, and goes by [`Visit::send_save`].
    fn save(&mut self, _: SavePermit, _: &Input) -> Delivery {
        not_sent("a direct request is not made by an input")
    }

    fn screenshot(&mut self) -> Option<Vec<u8>> {
        None
    }

    fn keeps_a_session(&self) -> bool {
        true
    }

    fn signed_in(&mut self) {
        self.tried_a_password = false;
    }

    fn close(&mut self) -> bool {
        true
    }
}
