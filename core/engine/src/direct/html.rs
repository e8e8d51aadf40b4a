//! Reads a page as the server sent it into a [`Screen`], as the browser adapter would read it with no
//! scripts and no style sheets. Where the two readings differ, a step misses, and the run takes the screen.

mod names;

use super::Result;
use crate::screen::Tree;
use crate::text::tidy;
use html5gum::{DefaultEmitter, Token, Tokenizer};
use names::{control, role};
use oaf_model::screen::{Choice, Control, Node, Screen, TEXT};
use std::collections::BTreeMap;
use url::Url;

const MOST_NODES: usize = 200_000;
const MOST_DEPTH: usize = 512;
const VOID: &str = "area base br col embed hr img input link meta source track wbr";
const UNREAD: &str = "script style template noscript title svg canvas video audio object iframe datalist";
const INLINE: &str = "a abbr b bdi button cite code data del dfn em font i img input ins kbd label mark output \
    q s samp select small span strong sub sup textarea time tt u var";
const ENDS_A_PARAGRAPH: &str = "address article aside blockquote details dialog div dl fieldset figure footer \
    form h1 h2 h3 h4 h5 h6 header hr li dd dt main menu nav ol p pre section table ul";

type Attributes = BTreeMap<String, String>;

#[derive(Default)]
pub(crate) struct Page {
    pub screen: Screen,
    /// One for each node.
    attributes: Vec<Attributes>,
    /// What each select would send.
    pub(super) chosen: BTreeMap<usize, Vec<String>>,
    /// The name and content of each meta tag.
    pub(super) meta: Vec<(String, String)>,
    pub(super) base: Option<Url>,
    pub(super) is_utf8: bool,
}

/// An element whose end tag has not come.
#[derive(Clone, Default)]
struct Open {
    tag: String,
    /// Its node, or that of the nearest ancestor that has one.
    node: usize,
    hidden: bool,
    unread: bool,
    disabled: bool,
}

#[derive(Default)]
struct Reader {
    page: Page,
    open: Vec<Open>,
    /// The select, the option's attributes, whether it is disabled, and its text.
    options: Vec<(usize, Attributes, bool, String)>,
}

fn is_in(list: &str, tag: &str) -> bool {
    list.split(' ').any(|listed| listed == tag)
}

impl Page {
    pub(super) fn read(html: &str, url: &Url, document: String) -> Result<Self> {
        let mut reader = Reader::default();
        reader.page.screen = Screen { document, url: url.to_string(), ..Screen::default() };
        reader.page.base = Some(url.clone());
        ["html", "body"].into_iter().for_each(|tag| reader.add(tag, Attributes::new()));
        let mut emitter = DefaultEmitter::<()>::default();
        emitter.naively_switch_states(true);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
            match token {
                Token::StartTag(tag) => {
                    let attributes = tag.attributes.iter().map(|(name, value)| (text(name), text(value)));
                    reader.start(&text(&tag.name), attributes.collect());
                    if tag.self_closing && reader.top().unread {
                        reader.end(&text(&tag.name));
                    }
                }
                Token::EndTag(tag) => reader.end(&text(&tag.name)),
                Token::String(words) => reader.text(&text(&words)),
                _ => {}
            }
            if reader.open.len() > MOST_DEPTH || reader.page.attributes.len() > MOST_NODES {
                return Err("a page is too large or too deeply nested to read".to_owned());
            }
        }
        Ok(reader.finish())
    }

    pub(super) fn attribute(&self, at: usize, name: &str) -> Option<&str> {
        self.attributes.get(at)?.get(name).map(String::as_str)
    }

    pub(super) fn control_mut(&mut self, at: usize) -> Option<&mut Control> {
        self.screen.nodes.get_mut(at)?.control.as_deref_mut()
    }
}

impl Reader {
    fn top(&self) -> Open {
        self.open.last().cloned().unwrap_or_default()
    }

    /// Closes the nearest of `tags`, unless one of `bounds` is nearer.
    fn close(&mut self, tags: &str, bounds: &str) {
        let nearest = self.open.iter().rposition(|open| is_in(tags, &open.tag) || is_in(bounds, &open.tag));
        if let Some(at) = nearest.filter(|&at| at > 1 && is_in(tags, &self.open[at].tag)) {
            self.open.truncate(at);
        }
    }

    fn start(&mut self, tag: &str, attributes: Attributes) {
        let given = |name: &str| attributes.get(name).cloned().unwrap_or_default();
        match tag {
            "html" | "head" | "body" | "link" => return,
            "meta" => {
                let declared = format!("{}{}", given("charset"), given("content")).to_ascii_lowercase();
                self.page.is_utf8 |= declared.ends_with("utf-8");
                return self.page.meta.push((given("name"), given("content")));
            }
            "base" => {
                self.page.base = self.page.base.take().and_then(|url| url.join(&given("href")).ok());
                return;
            }
            "form" if self.open.iter().any(|open| open.tag == "form") => return,
            "li" => self.close("li", "ul ol menu table"),
            "dt" | "dd" => self.close("dt dd", "dl table"),
            "option" => self.close("option", "select"),
            "optgroup" => ["option", "optgroup"].into_iter().for_each(|tag| self.close(tag, "select")),
            "td" | "th" => self.close("td th", "table"),
            "tr" => self.close("tr", "table"),
            "tbody" | "thead" | "tfoot" => self.close("tbody thead tfoot", "table"),
            "a" | "button" => self.close(tag, "table"),
            _ => {}
        }
        if is_in(ENDS_A_PARAGRAPH, tag) {
            self.close("p", "table button");
        }
        if is_in("tr td th", tag) && self.top().tag == "table" {
            self.add("tbody", Attributes::new());
        }
        if is_in("td th", tag) && is_in("tbody thead tfoot", &self.top().tag) {
            self.add("tr", Attributes::new());
        }
        self.add(tag, attributes);
        if is_in(VOID, tag) {
            self.open.pop();
        }
    }

    fn end(&mut self, tag: &str) {
        let bounds = if is_in("table tbody thead tfoot tr td th", tag) { "table" } else { "td th table" };
        self.close(tag, bounds);
    }

    fn add(&mut self, tag: &str, attributes: Attributes) {
        let (outer, has) = (self.top(), |name: &str| attributes.contains_key(name));
        let given = |name: &str| attributes.get(name).cloned().unwrap_or_default();
        let style = given("style").to_ascii_lowercase().replace(' ', "");
        let control = control(tag, &attributes);
        let mut open = Open {
            tag: tag.to_owned(),
            node: outer.node,
            hidden: outer.hidden
                || has("hidden")
                || ["display:none", "visibility:hidden"].iter().any(|rule| style.contains(rule))
                || (tag == "dialog" && !has("open"))
                || control.as_ref().is_some_and(|control| control.kind == "hidden"),
            unread: outer.unread || is_in(UNREAD, tag),
            disabled: outer.disabled
                || (has("disabled") && (control.is_some() || is_in("fieldset optgroup option", tag))),
        };
        let is_a_field = control.as_ref().is_some_and(|one| !is_in("submit button reset image", &one.kind));
        let in_select = self.page.screen.nodes.get(outer.node).is_some_and(|node| node.tag == "select");
        if in_select && tag == "option" && !open.unread {
            self.options.push((outer.node, attributes, open.disabled, String::new()));
        } else if !open.unread && !in_select && (is_a_field || !open.hidden) {
            open.node = self.page.attributes.len();
            let link = attributes.get("href").filter(|_| tag == "a");
            let link = link.and_then(|href| self.page.base.as_ref()?.join(href).ok());
            let test_ids = ["testid", "test-id", "test", "cy", "qa"].map(|key| given(&format!("data-{key}")));
            self.page.screen.nodes.push(Node {
                uid: u32::try_from(open.node + 1).unwrap_or_default(),
                parent: outer.node,
                tag: tag.to_owned(),
                role: role(tag, &attributes, control.as_ref(), &self.open),
                inline: !open.hidden && is_in(INLINE, tag),
                id: given("id"),
                class: tidy(&given("class")),
                test_id: test_ids.into_iter().find(|id| !id.is_empty()).unwrap_or_default(),
                href: link.map_or_else(|| given("action"), String::from),
                rel: given("rel"),
                disabled: (control.is_some() && open.disabled) || given("aria-disabled") == "true",
                modal: given("aria-modal") == "true",
                hidden: open.hidden,
                control: control.map(Box::new),
                ..Node::default()
            });
            self.page.attributes.push(attributes);
        }
        self.open.push(open);
    }

    fn text(&mut self, data: &str) {
        let top = self.top();
        if top.tag == "title" && self.page.screen.title.is_empty() {
            self.page.screen.title = tidy(data);
        }
        if top.unread {
            return;
        }
        let nodes = &mut self.page.screen.nodes;
        match nodes.get(top.node).map(|node| node.tag.as_str()) {
            Some("textarea") => self.page.control_mut(top.node).into_iter().for_each(|one| one.value += data),
            Some("select") if top.tag == "option" => {
                self.options.last_mut().into_iter().for_each(|one| one.3 += data)
            }
            Some("select") => {}
            _ if top.hidden => {}
            _ => {
                let gap = |is_there| if is_there { " " } else { "" };
                let (before, after) =
                    (data.starts_with(char::is_whitespace), data.ends_with(char::is_whitespace));
                let text = match tidy(data) {
                    blank if blank.is_empty() => " ".to_owned(),
                    words => format!("{}{words}{}", gap(before), gap(after)),
                };
                let last = nodes.len() - 1;
                let is_at_an_edge =
                    !nodes[last].inline && (last == top.node || nodes[last].parent == top.node);
                if text != " " || !(is_at_an_edge || nodes[last].text.ends_with(' ')) {
                    nodes.push(Node {
                        parent: top.node,
                        tag: TEXT.to_owned(),
                        text,
                        inline: true,
                        ..Node::default()
                    });
                    self.page.attributes.push(Attributes::new());
                }
            }
        }
    }

    fn finish(self) -> Page {
        let Self { mut page, options, .. } = self;
        for group in options.chunk_by(|one, next| one.0 == next.0) {
            let choice = |(_, attributes, _, text): &(usize, Attributes, bool, String)| Choice {
                value: attributes.get("value").cloned().unwrap_or_else(|| tidy(text)),
                label: tidy(attributes.get("label").unwrap_or(text)),
            };
            let Some(control) = page.control_mut(group[0].0) else { continue };
            let mut chosen: Vec<_> = group.iter().filter(|one| one.1.contains_key("selected")).collect();
            if control.kind == "select" {
                chosen = Vec::from_iter(chosen.pop().or(group.iter().find(|one| !one.2)));
                control.value = chosen.first().map(|one| choice(one).value).unwrap_or_default();
            } else {
                control.value = chosen.iter().map(|one| choice(one).label).collect::<Vec<_>>().join(",");
            }
            control.options = group.iter().filter(|one| !one.2).map(choice).collect();
            page.chosen.insert(
                group[0].0,
                chosen.iter().filter(|one| !one.2).map(|one| choice(one).value).collect(),
            );
        }
        let tree = Tree::new(&page.screen);
        let heads_a_row = |&at: &usize| {
            let is_beside_data = |row| tree.children(row).any(|cell| tree.node(cell).tag == "td");
            tree.node(at).tag == "th"
                && page.said(at, "scope role").is_none()
                && tree.lineage(at).take(3).all(|up| tree.node(up).tag != "thead")
                && tree.parent(at).is_some_and(is_beside_data)
        };
        let row_headers: Vec<_> = tree.all().filter(heads_a_row).collect();
        row_headers.into_iter().for_each(|at| "rowheader".clone_into(&mut page.screen.nodes[at].role));
        for (at, name) in page.names() {
            let node = &mut page.screen.nodes[at];
            match node.control.as_mut().filter(|_| node.role != "button") {
                Some(control) => control.label = name,
                None => node.name = name,
            }
        }
        // A line end straight after the start tag is no part of the value.
        let areas = page.screen.nodes.iter_mut().filter(|node| node.tag == "textarea");
        for control in
            areas.filter_map(|node| node.control.as_mut()).filter(|one| one.value.starts_with('\n'))
        {
            control.value.remove(0);
        }
        page
    }
}
