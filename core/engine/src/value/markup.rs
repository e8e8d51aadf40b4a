//! What a reader sees of rich text, whether it is kept as HTML or as an editor's JSON.

use crate::text::tidy;
use serde_json::Value;

const INLINE_TAGS: [&str; 15] =
    ["a", "b", "code", "del", "em", "font", "i", "ins", "mark", "s", "span", "strong", "sub", "sup", "u"];

/// With each run of white space, and each break between blocks, as one space.
pub fn plain(found: &Value) -> String {
    let mut seen = String::new();
    match found {
        Value::String(text) => match super::container(text) {
            Some(document) => of_json(&document, &mut seen),
            None => seen = of_html(text),
        },
        document => of_json(document, &mut seen),
    }
    tidy(&seen.replace(['\u{200b}', '\u{feff}'], ""))
}

fn of_html(html: &str) -> String {
    let (mut seen, mut rest) = (String::new(), html);
    while let Some((before, after)) = rest.split_once('<') {
        seen.push_str(before);
        let is_a_tag = after.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/' || c == '!');
        let Some(end) = tag_end(after).filter(|_| is_a_tag) else {
            seen.push('<');
            rest = after;
            continue;
        };
        let name = after.trim_start_matches('/').split(|c: char| !c.is_ascii_alphanumeric()).next();
        if !name.is_some_and(|name| INLINE_TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(name))) {
            seen.push(' ');
        }
        rest = &after[end + 1..];
    }
    html_escape::decode_html_entities(&(seen + rest)).into_owned()
}

fn tag_end(tag: &str) -> Option<usize> {
    let mut is_quoted = false;
    let end = tag.find(|c| {
        is_quoted ^= c == '"';
        (c == '>' || c == '<') && !is_quoted
    })?;
    tag[end..].starts_with('>').then_some(end)
}

/// Editors keep their words under `text` or `insert`. A node that has children, or keys of a block, ends a line.
fn of_json(node: &Value, seen: &mut String) {
    match node {
        Value::Array(items) => items.iter().for_each(|item| of_json(item, seen)),
        Value::Object(members) => {
            let words = ["text", "insert"].iter().find_map(|name| members.get(*name)?.as_str());
            seen.push_str(words.unwrap_or_default());
            members.values().for_each(|member| of_json(member, seen));
            let kind = members.get("type").and_then(Value::as_str);
            if kind.is_some_and(|kind| !["text", "link", "bold", "italic"].contains(&kind)) {
                seen.push(' ');
            }
        }
        _ => {}
    }
}
