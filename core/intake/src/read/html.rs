//! HTML as the text that a mail program shows: a line for each block or row, and nothing that is hidden.

use super::text::{COLUMN, PARAGRAPH};
use html5gum::{DefaultEmitter, Token, Tokenizer};

const UNSEEN: [&str; 7] = ["style", "script", "title", "template", "del", "s", "strike"];
const UNSEEN_STYLES: [&str; 8] = [
    ";display:none",
    ";visibility:hidden",
    ";opacity:0;",
    ";font-size:0;",
    ";font-size:0px",
    ";font-size:1px",
    ";mso-hide:all",
    "line-through",
];
const WHITE: [&str; 4] = [";color:white", ";color:#fff;", ";color:#ffffff", ";color:rgb(255,255,255)"];
const EMPTY: [&str; 8] = ["br", "hr", "img", "input", "meta", "link", "col", "wbr"];
const LINES: [&str; 7] = ["br", "div", "li", "dt", "dd", "pre", "blockquote"];
const PARAGRAPHS: [&str; 8] = ["p", "hr", "h1", "h2", "h3", "h4", "h5", "h6"];
/// Elements beyond this depth take after their parent.
const MOST_DEPTH: usize = 256;

#[derive(Clone, Default)]
struct Open {
    name: String,
    is_unseen: bool,
    is_quoted: bool,
    is_preformatted: bool,
    has_background: bool,
}

#[derive(Default)]
struct Writer {
    text: String,
    line: String,
    /// The break that is due before more text. None is made at the start or the end of a table's cell.
    due: Option<&'static str>,
    is_in_new_cell: bool,
    /// A cell of this row has begun. End tags may be left out, so cells are counted by their starts.
    is_in_row: bool,
}

impl Writer {
    fn end_line(&mut self, then: &str) {
        self.text.extend([std::mem::take(&mut self.line).as_str(), "\n", then]);
        self.text.extend((then == PARAGRAPH).then_some('\n'));
    }

    fn write(&mut self, words: &str, within: &Open) {
        for c in words.chars() {
            let is_space = c.is_ascii_whitespace() && !within.is_preformatted;
            if is_space && (self.line.is_empty() || self.line.ends_with([' ', COLUMN]) || self.due.is_some())
            {
                continue;
            }
            if let Some(then) = self.due.take().filter(|_| !self.is_in_new_cell && !self.line.is_empty()) {
                let columns = self.line.matches(COLUMN).count();
                self.end_line(then);
                // The next line of a cell stays in its column.
                self.line.extend(std::iter::repeat_n(COLUMN, columns.min(32)));
            }
            if within.is_quoted && !self.line.starts_with('>') {
                self.line.insert(0, '>');
            }
            self.is_in_new_cell = false;
            self.line.push(if is_space { ' ' } else { c });
        }
    }

    fn mark(&mut self, name: &str, is_start: bool) {
        if matches!(name, "tr" | "table") {
            if !self.line.is_empty() {
                self.end_line("");
            }
            self.is_in_row = false;
        } else if matches!(name, "td" | "th") {
            self.line.extend((is_start && self.is_in_row).then_some(COLUMN));
            (self.due, self.is_in_new_cell, self.is_in_row) = (None, true, true);
        } else if name == "br" && self.due.is_some() {
            self.due = Some("\n");
        } else if PARAGRAPHS.contains(&name) {
            self.due = Some(PARAGRAPH);
        } else if LINES.contains(&name) {
            self.due.get_or_insert("");
        }
    }
}

pub(super) fn text(html: &str) -> String {
    let mut emitter = DefaultEmitter::<()>::default();
    emitter.naively_switch_states(true);
    let string = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (mut writer, mut open) = (Writer::default(), Vec::<Open>::new());
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        let parent = open.last().cloned().unwrap_or_default();
        match token {
            Token::StartTag(tag) => {
                let attribute = |wanted: &str| {
                    let found = tag.attributes.iter().find(|(name, _)| string(name) == wanted);
                    found.map(|(_, value)| string(value).to_lowercase().replace(char::is_whitespace, ""))
                };
                let (name, style) =
                    (string(&tag.name), format!(";{};", attribute("style").unwrap_or_default()));
                let has_background =
                    parent.has_background || style.contains("background") || attribute("bgcolor").is_some();
                let is_unseen = parent.is_unseen
                    || UNSEEN.contains(&name.as_str())
                    || attribute("hidden").is_some()
                    || UNSEEN_STYLES.iter().any(|unseen| style.contains(unseen))
                    || (!has_background && WHITE.iter().any(|white| style.contains(white)));
                if !is_unseen {
                    writer.mark(&name, true);
                }
                if !EMPTY.contains(&name.as_str()) && open.len() < MOST_DEPTH {
                    let is_quoted = parent.is_quoted || name == "blockquote";
                    let is_preformatted = parent.is_preformatted || name == "pre";
                    open.push(Open { name, is_unseen, is_quoted, is_preformatted, has_background });
                }
            }
            Token::EndTag(tag) => {
                let name = string(&tag.name);
                open.truncate(open.iter().rposition(|element| element.name == name).unwrap_or(open.len()));
                if !parent.is_unseen {
                    writer.mark(&name, false);
                }
            }
            Token::String(words) if !parent.is_unseen => writer.write(&string(&words), &parent),
            _ => {}
        }
    }
    writer.text + &writer.line
}
