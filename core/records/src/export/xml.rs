//! Records from XML: attributes and child elements are fields. Entities are never expanded or fetched.

use super::half_written;
use crate::envelope::is_among;
use crate::{Result, json, unreadable};
use encoding_rs::Encoding;
use oaf_model::records::Record;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

const DEEPEST: usize = 128;

/// Names are without their namespace.
#[derive(Default)]
struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    children: Vec<Element>,
    text: String,
}

pub(super) fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let end = bytes.iter().position(|byte| *byte == b'>')?;
    let Event::Decl(declaration) =
        Reader::from_str(str::from_utf8(&bytes[..=end]).ok()?.trim()).read_event().ok()?
    else {
        return None;
    };
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    Encoding::for_label(declaration.encoding()?.ok()?.as_bytes()).map(Encoding::output_encoding)
}

/// `path` leads from the root element to the records, as in `claims.claim`. Absent: the root's children.
pub(super) fn records(text: &str, path: Option<&str>) -> Result<Vec<Record>> {
    let root = parse(text)?;
    let unclear = || {
        unreadable("the export's records were not found; set `records_key` to a path such as claims.claim")
    };
    let mut steps: Vec<&str> = path.into_iter().flat_map(|path| path.split('.')).collect();
    if steps.len() > 1 && steps.first() == Some(&root.name.as_str()) {
        steps.remove(0);
    }
    let name = steps.pop().or(root.children.first().map(|child| child.name.as_str()));
    let mut parents = vec![&root];
    for step in steps {
        parents =
            parents.iter().flat_map(|parent| &parent.children).filter(|child| child.name == step).collect();
    }
    let children = parents.iter().flat_map(|parent| &parent.children);
    let (found, others): (Vec<_>, Vec<_>) = children.partition(|child| Some(child.name.as_str()) == name);
    // An empty list must not be a misspelt name, and a wrapper must not pass for a record.
    let is_clear = match path {
        Some(_) => !parents.is_empty() && (!found.is_empty() || others.iter().all(|other| other.is_leaf())),
        None => others.is_empty() && found.iter().all(|record| record.has_own_field()),
    };
    let is_fault = |element: &Element| is_among(&element.name, "error errors fault exception html");
    let is_only_text = root.children.is_empty() && !root.text.trim().is_empty();
    let tells_of_fault = others.iter().any(|other| is_fault(other) && !other.text.trim().is_empty());
    if found.is_empty() && (is_only_text || is_fault(&root) || tells_of_fault) {
        return Err(unreadable("the export holds a message instead of records; export it again"));
    }
    let record = |element: &&Element| element.value().as_object().map(json::flatten);
    found.iter().map(record).collect::<Option<_>>().filter(|_| is_clear).ok_or_else(unclear)
}

impl Element {
    fn new(start: &BytesStart<'_>) -> Option<Self> {
        let mut element = Self { name: start.local_name().as_ref().to_owned(), ..Self::default() };
        for attribute in start.attributes() {
            let attribute = attribute.ok()?;
            if !["xmlns", "xml:", "xsi:"].iter().any(|prefix| attribute.key.as_ref().starts_with(prefix)) {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned();
                element.attributes.push((attribute.key.local_name().as_ref().to_owned(), value));
            }
        }
        Some(element)
    }

    fn is_leaf(&self) -> bool {
        self.children.is_empty() && self.attributes.is_empty()
    }

    fn has_own_field(&self) -> bool {
        let is_field = |child: &Self| child.children.is_empty();
        self.children.iter().any(is_field) || (self.children.is_empty() && !self.attributes.is_empty())
    }

    /// A name that is repeated becomes a list. Text beside attributes or children is the field `text`.
    fn value(&self) -> Value {
        if self.is_leaf() {
            return self.text.as_str().into();
        }
        let attributes = self.attributes.iter().map(|(name, value)| (name.as_str(), value.as_str().into()));
        let children = self.children.iter().map(|child| (child.name.as_str(), child.value()));
        let text = (!self.text.trim().is_empty()).then(|| ("text", self.text.as_str().into()));
        let mut fields = BTreeMap::<&str, Vec<Value>>::new();
        attributes
            .chain(children)
            .chain(text)
            .for_each(|(name, value)| fields.entry(name).or_default().push(value));
        let field = |(name, mut values): (&str, Vec<Value>)| {
            (name.to_owned(), if values.len() == 1 { values.remove(0) } else { values.into() })
        };
        fields.into_iter().map(field).collect::<Map<_, _>>().into()
    }
}

fn parse(text: &str) -> Result<Element> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut current, mut open) = (Element::default(), Vec::new());
    loop {
        match reader.read_event().map_err(|_| half_written())? {
            Event::Start(_) if open.len() == DEEPEST => {
                return Err(unreadable(format!("the export's elements are nested over {DEEPEST} deep")));
            }
            Event::Start(start) => {
                open.push(std::mem::replace(&mut current, Element::new(&start).ok_or_else(half_written)?));
            }
            Event::End(_) => {
                let done = std::mem::replace(&mut current, open.pop().ok_or_else(half_written)?);
                current.children.push(done);
            }
            Event::Text(text) => current.text += &text.xml10_content(),
            Event::CData(text) => current.text += &text.xml10_content(),
            Event::GeneralRef(name) => match (name.resolve_char_ref(), resolve_xml_entity(&name)) {
                (Ok(Some(letter)), _) => current.text.push(letter),
                (_, Some(text)) => current.text += text,
                _ => {
                    return Err(unreadable(
                        "the export uses an entity of its own, and those are not expanded",
                    ));
                }
            },
            Event::Eof => break,
            _ => {}
        }
    }
    current.children.pop().filter(|_| open.is_empty() && current.children.is_empty()).ok_or_else(half_written)
}
