//! The app: its two pages, the person who approves, and its server.

use crate::program::{APP, SAVES};
use crate::world::{Event, Fault, Worker, Write};
use oaf_engine::fence::{Fence, Passage, Ruling};
use oaf_engine::ports::{Approver, Gesture, Input, Proposal, Surface, SurfaceError};
use oaf_engine::save::SavePermit;
use oaf_model::ledger::Delivery;
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::{Control, Node, Screen, TEXT};
use oaf_model::traffic::Request;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const FIELDS: [&str; 4] = ["member", "note", "memo", "remark"];
const BUTTONS: [&str; 3] = ["find", "save note", "save memo"];

#[derive(Clone, Default, PartialEq)]
struct Shown {
    loads: u32,
    /// `None` on the search page.
    record: Option<String>,
    fields: BTreeMap<&'static str, String>,
}

/// One browser tab. The approver has a clone, to see what is on it.
#[derive(Clone)]
pub struct Page {
    worker: Worker,
    shown: Arc<Mutex<Shown>>,
    observed: Shown,
    fence: Option<Arc<Fence>>,
    /// A save that the fence refused, which the page will try again if it lives on.
    queued: Option<Write>,
}

impl Page {
    pub fn new(worker: Worker) -> Self {
        Self { worker, shown: Arc::default(), observed: Shown::default(), fence: None, queued: None }
    }

    fn shown(&self) -> MutexGuard<'_, Shown> {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn field(&self, name: &str) -> String {
        self.shown().fields.get(name).cloned().unwrap_or_default()
    }

    fn load(&self, member: Option<String>) {
        let record = member
            .map(|member| if self.worker.meets(Fault::OpensAnother) { look_alike(&member) } else { member });
        let mut shown = self.shown();
        *shown = Shown { loads: shown.loads + 1, record, fields: BTreeMap::new() };
    }

    /// Time passes, in which the page's scripts may change it.
    fn boundary(&self, name: &'static str) {
        self.worker.boundary(name);
        if self.worker.meets(Fault::SwapsRecord) {
            self.shown().record.iter_mut().for_each(|record| *record = look_alike(record));
        }
        if self.worker.meets(Fault::RewritesField) {
            self.shown()
                .fields
                .iter_mut()
                .filter(|(name, _)| SAVES.contains(name))
                .for_each(|(_, text)| text.push('!'));
        }
    }

    fn rule(&self, origin: &str, write: &Write) -> Ruling {
        let request = Request {
            method: "POST".to_owned(),
            origin: origin.to_owned(),
            path: vec![SAVES[write.save].to_owned()],
            fields: vec![
                ("member".into(), write.member.clone().into()),
                ("text".into(), write.text.clone().into()),
            ],
            ..Request::default()
        };
        self.fence.as_ref().map_or(Ruling::Pass, |fence| fence.rule(&request))
    }

    /// The click handler. Only the fence stands between what it posts and the server.
    fn submit(&mut self, save: usize) -> Option<Delivery> {
        let record = self.shown().record.clone()?;
        let member = if self.worker.meets(Fault::WrongHiddenId) { look_alike(&record) } else { record };
        let text = self.field(SAVES[save]) + if self.worker.meets(Fault::ManglesRequest) { "?" } else { "" };
        let write = Write { save, member, text };
        if self.rule("http://tracker.test", &write) != Ruling::Hold {
            self.worker.log(Event::Leaked);
        }
        let posts = if self.worker.meets(Fault::NoSubmit) {
            0
        } else {
            1 + usize::from(self.worker.meets(Fault::DoubleSubmit))
        };
        let mut delivery = None;
        for _ in 0..posts {
            match self.rule(APP, &write) {
                Ruling::Hold if delivery.is_none() => self.queued = Some(write.clone()),
                Ruling::Hold => {}
                _ => delivery = Some(self.serve(write.clone())),
            }
        }
        delivery
    }

    fn serve(&self, mut write: Write) -> Delivery {
        let worker = &self.worker;
        if worker.meets(Fault::AppRefusesConnection) {
            return Delivery::NotSent { stop: Stop::new(StopKind::Platform, "the app could not be reached") };
        }
        worker.log(Event::Sent { write: write.clone(), remark: self.field("remark") });
        let lost = Delivery::Unknown { why: "no reply".to_owned() };
        if worker.meets(Fault::LostRequest) {
            return lost;
        }
        if worker.meets(Fault::Misfiles) {
            write.member = look_alike(&write.member);
        }
        if worker.meets(Fault::Truncates) {
            write.text.pop();
        }
        let delay = if worker.meets(Fault::LateCommit) { worker.a_while() } else { 0 };
        let copies = 1 + usize::from(worker.meets(Fault::WritesTwice));
        let mut world = worker.world();
        let due = world.now_ms + delay;
        world.late.extend(vec![(due, worker.id, write); copies]);
        world.commit_what_is_due();
        drop(world);
        if worker.meets(Fault::LostReply) { lost } else { Delivery::Sent { status: Some(200) } }
    }

    /// As a real page does, it blocks an input if what was checked has changed since.
    fn is_as_observed(&self) -> bool {
        *self.shown() == self.observed
    }
}

fn look_alike(member: &str) -> String {
    format!("{member}0")
}

fn name_of(input: &Input) -> &'static str {
    FIELDS.into_iter().chain(BUTTONS).nth(input.uid as usize - 3).unwrap_or_default()
}

fn draw(shown: &Shown) -> Screen {
    let element = |uid, tag: &str, role: &str, id: &str| Node {
        uid,
        tag: tag.into(),
        role: role.into(),
        id: id.replace(' ', "-"),
        ..Node::default()
    };
    let text = shown.record.clone().unwrap_or_else(|| "Search".to_owned());
    let mut nodes = vec![
        element(1, "body", "", ""),
        element(2, "h1", "heading", "record"),
        Node { parent: 1, tag: TEXT.into(), text, inline: true, ..Node::default() },
    ];
    for (uid, name) in (3..).zip(FIELDS.into_iter().chain(BUTTONS)) {
        if ["member", "find"].contains(&name) != shown.record.is_none() {
            continue;
        }
        nodes.push(if BUTTONS.contains(&name) {
            Node { name: name.into(), ..element(uid, "button", "button", name) }
        } else {
            let value = shown.fields.get(name).cloned().unwrap_or_default();
            let control = Control {
                kind: "text".into(),
                field: name.into(),
                label: name.into(),
                value,
                ..Control::default()
            };
            Node { control: Some(Box::new(control)), ..element(uid, "input", "textbox", name) }
        });
    }
    let url = shown.record.as_ref().map_or(format!("{APP}/"), |record| format!("{APP}/member/{record}"));
    Screen { document: shown.loads.to_string(), url, nodes, ..Screen::default() }
}

impl Surface for Page {
    fn open(&mut self, url: &str, fence: Arc<Fence>) -> Result<(), SurfaceError> {
        self.worker.boundary("before the app opens");
        self.load(url.split_once("/member/").map(|(_, member)| member.to_owned()));
        self.next_fence(fence)
    }

    fn next_fence(&mut self, fence: Arc<Fence>) -> Result<(), SurfaceError> {
        self.fence = Some(fence);
        Ok(())
    }

    fn observe(&mut self) -> Result<Screen, SurfaceError> {
        self.boundary("before a look");
        self.observed = Shown::clone(&self.shown.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(draw(&self.observed))
    }

    /// Longer than asked, which spares the looks that would see nothing new.
    fn wait_for_change(&mut self, _: Duration) {
        self.worker.sleep(4_000);
    }

    fn act(&mut self, input: &Input) -> Result<[i64; 2], SurfaceError> {
        self.boundary("before an input");
        match &input.gesture {
            _ if !self.is_as_observed() => return Err(SurfaceError::Missed("the page changed".to_owned())),
            Gesture::SetText { text, .. } => drop(self.shown().fields.insert(name_of(input), text.clone())),
            Gesture::Click => self.load(Some(self.field("member"))),
            _ => {}
        }
        Ok([0, 0])
    }

    fn save(&mut self, permit: SavePermit, input: &Input) -> Delivery {
        let fence = self.fence.clone().expect("the app is open");
        fence.arm(permit);
        self.boundary("before the click");
        let save = usize::from(name_of(input) == "save memo");
        let delivery = if self.is_as_observed() { self.submit(save) } else { None };
        self.worker.boundary("after the click");
        match (fence.disarm(), delivery) {
            (_, Some(delivery)) => delivery,
            (Passage::Refused(stop), _) => Delivery::NotSent { stop },
            _ => Delivery::NotSent { stop: Stop::new(StopKind::Screen, "the page sent no save") },
        }
    }

    fn screenshot(&mut self) -> Option<Vec<u8>> {
        None
    }

    fn close(&mut self) -> bool {
        self.worker.boundary("before the page closes");
        if !self.worker.meets(Fault::PageLivesOn) {
            return true;
        }
        self.queued.take().map(|write| self.serve(write));
        false
    }
}

impl Approver for Page {
    fn approve(&mut self, _: &Proposal) -> bool {
        let remark = self.field("remark");
        if self.worker.meets(Fault::LateApproval) {
            self.worker.sleep(self.worker.a_while());
        }
        self.boundary("while a person decides");
        if self.worker.meets(Fault::Declines) {
            return false;
        }
        self.worker.log(Event::Approved { remark });
        if self.worker.meets(Fault::EditsAfterApproval) {
            self.shown().fields.entry("remark").or_default().push('x');
        }
        true
    }
}
