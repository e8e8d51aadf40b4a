//! The page on which a person compares a copy with its original.

use super::approval::Checked;
use super::contents::Contents;
use super::copy::{PAGE, PICTURE};
use crate::error::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use std::collections::BTreeSet;
use std::path::Path;

const STYLE: &str = "body{font:15px system-ui;margin:2em}div{display:grid;grid-template-columns:1fr 1fr;gap:1em}\
    img{max-width:100%;border:1px solid #888}pre{white-space:pre-wrap;overflow-wrap:anywhere;margin:0}";

/// HTML that loads nothing. It shows the original too, so it must stay on this computer.
pub fn review_page(copy: &Path, original: &Path) -> Result<String> {
    let (copy, source) = Checked::read(copy, original)?;
    let source: Vec<_> = source.iter().collect();
    let left_out =
        copy.manifest["left_out"].as_array().into_iter().flatten().filter_map(|path| path.as_str());
    let page = html! {
        (DOCTYPE)
        meta charset="utf-8";
        title { "Review a sanitized copy" }
        style { (PreEscaped(STYLE)) }
        h1 { "Review a sanitized copy" }
        p { "What was taken out is on the left. " b { "Read the right: it is what will be shared." } }
        p { "To hide more, run " code { "sanitize --redactions FILE --overwrite" } ". To approve, run "
            code { "approve-sanitized" } "." }
        @for path in left_out { p { "Left out: " code { (path) } } }
        @for (path, entry) in copy.entries() {
            @let old = entry["index"].as_u64().and_then(|index| source.get(index as usize));
            h2 { (path) }
            @match (entry["handler"].as_str(), old) {
                (Some(PAGE), _) | (_, None) => p { "Drawn from the copy's report and picture." },
                (Some(PICTURE), Some((_, old))) => div { (picture(old)) (picture(&copy.files[path])) },
                (_, Some((old_path, old))) => {
                    @let (old, new) = (texts(old_path, old), texts(path, &copy.files[path]));
                    div { pre { @for text in old.difference(&new) { (text) "\n" } } pre { @for text in &new { (text) "\n" } } }
                    details { summary { "The whole file" } pre { (String::from_utf8_lossy(&copy.files[path])) } }
                }
            }
        }
    };
    Ok(page.into_string())
}

fn picture(png: &[u8]) -> Markup {
    html! { img alt="" src={ "data:image/png;base64," (BASE64_STANDARD.encode(png)) }; }
}

/// Each once, since a recording repeats itself for every screen.
fn texts(path: &str, bytes: &[u8]) -> BTreeSet<String> {
    let mut texts = BTreeSet::new();
    if let Some(mut contents) = Contents::parse(path, bytes) {
        contents.edit(|text| _ = texts.insert(text.trim().to_owned()));
    }
    texts
}

/// For the address at which a front end shows that page.
#[doc(hidden)]
pub fn review_token() -> Result<String> {
    crate::clock::random_hex::<24>()
}
