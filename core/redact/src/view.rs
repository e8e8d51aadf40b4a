//! A text as a reader takes it: escapes resolved, and accents, widths and invisible characters gone.

use crate::PLACEHOLDERS;
use std::ops::Range;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Stands for a placeholder. Nothing matches across it.
pub const BARRIER: u8 = 1;
const LONGEST_ENTITY: usize = 10;

/// Ranges count its characters, not the text's bytes.
#[derive(Default)]
pub struct View {
    /// One byte a character: other letters are `x` or `X`, and other digits `0`.
    pub ascii: Vec<u8>,
    /// The same characters in lower case.
    pub lower: Vec<char>,
    sources: Vec<Range<usize>>,
}

impl View {
    pub fn new(text: &str) -> Self {
        Self::read(text, unescaped)
    }

    /// With escapes left as they are.
    pub fn literal(text: &str) -> Self {
        Self::read(text, |_| None)
    }

    fn read(text: &str, unescape: fn(&str) -> Option<(char, usize)>) -> Self {
        let (mut view, mut at) = (Self::default(), 0);
        while let Some(first) = text[at..].chars().next() {
            let rest = &text[at..];
            let (character, length) = match first {
                '[' | '<' => {
                    PLACEHOLDERS.iter().find(|it| rest.starts_with(**it)).map(|it| (BARRIER.into(), it.len()))
                }
                '%' | '&' | '\\' => unescape(rest),
                _ => None,
            }
            .unwrap_or((first, first.len_utf8()));
            decompose_compatible(character, |part| view.push(part, at..at + length));
            at += length;
        }
        view
    }

    fn push(&mut self, character: char, source: Range<usize>) {
        let lower = character.to_lowercase().next().unwrap_or(character);
        let is_invisible = matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}');
        if is_invisible || is_combining_mark(character) {
            self.sources.last_mut().into_iter().for_each(|last| last.end = source.end);
            return;
        }
        let plain = match lower {
            'ß' => "ss",
            'æ' => "ae",
            'œ' => "oe",
            'ø' => "o",
            'ł' => "l",
            'đ' => "d",
            'ı' => "i",
            'ς' => "σ",
            '‘' | '’' | 'ʼ' => "'",
            '“' | '”' => "\"",
            '‐'..='–' | '−' => "-",
            _ => "",
        };
        if !plain.is_empty() {
            let cased = if character.is_uppercase() { plain.to_uppercase() } else { plain.to_owned() };
            return cased.chars().for_each(|part| self.push(part, source.clone()));
        }
        self.ascii.push(match character {
            _ if character.is_ascii() => character as u8,
            _ if character.is_numeric() => b'0',
            _ if character.is_lowercase() => b'x',
            _ if character.is_alphabetic() => b'X',
            _ if character.is_whitespace() => b' ',
            _ => b'~',
        });
        self.lower.push(lower);
        self.sources.push(source);
    }

    /// The bytes of the text that a range, which is not empty, came from.
    pub fn bytes(&self, range: &Range<usize>) -> Range<usize> {
        self.sources[range.start].start..self.sources[range.end - 1].end
    }

    pub fn is_in_a_word(&self, at: usize) -> bool {
        self.ascii.get(at).is_some_and(u8::is_ascii_alphanumeric)
    }

    /// Its letters and digits, in lower case.
    pub fn folded(&self, range: Range<usize>) -> String {
        range.filter(|&at| self.is_in_a_word(at)).map(|at| self.lower[at]).collect()
    }

    /// Each run of letters and digits.
    pub fn words(&self, within: Range<usize>) -> Vec<Range<usize>> {
        let mut words: Vec<Range<usize>> = Vec::new();
        for at in within.filter(|&at| self.is_in_a_word(at)) {
            match words.last_mut().filter(|word| word.end == at) {
                Some(word) => word.end += 1,
                None => words.push(at..at + 1),
            }
        }
        words
    }

    /// What stands between double quotes. One that is not closed runs to the end.
    pub fn quotations(&self) -> Vec<Range<usize>> {
        let marks: Vec<_> = (0..self.ascii.len()).filter(|&at| self.ascii[at] == b'"').collect();
        marks.chunks(2).map(|pair| pair[0]..pair.get(1).copied().unwrap_or(self.ascii.len())).collect()
    }
}

/// The character that a URL, HTML or JSON escape at the start stands for, and the escape's length.
fn unescaped(text: &str) -> Option<(char, usize)> {
    match text.as_bytes() {
        [b'%', ..] => {
            let (mut bytes, mut at) = (Vec::new(), 0);
            while bytes.len() < 4 && text[at..].starts_with('%') {
                // An address inside an address is escaped twice.
                at += if text[at..].starts_with("%25") && hex(text, at + 3, 2).is_some() { 3 } else { 1 };
                bytes.push(hex(text, at, 2)? as u8);
                at += 2;
                if let Ok(whole) = std::str::from_utf8(&bytes) {
                    return Some((whole.chars().next()?, at));
                }
            }
            None
        }
        [b'&', ..] => {
            let length = text.bytes().take(LONGEST_ENTITY).position(|byte| byte == b';')? + 1;
            let decoded = html_escape::decode_html_entities(&text[..length]);
            decoded.chars().next().filter(|_| decoded.chars().count() == 1).map(|one| (one, length))
        }
        [b'\\', b'u', ..] => {
            let second = text.get(6..8).filter(|next| *next == "\\u").and_then(|_| hex(text, 8, 4));
            let one = char::decode_utf16([hex(text, 2, 4)?].into_iter().chain(second)).next()?.ok()?;
            Some((one, 6 * one.len_utf16()))
        }
        [b'\\', b'n' | b'r', ..] => Some(('\n', 2)),
        [b'\\', b't', ..] => Some(('\t', 2)),
        [b'\\', b'/', ..] => Some(('/', 2)),
        _ => None,
    }
}

fn hex(text: &str, at: usize, digits: usize) -> Option<u16> {
    let digits = text.get(at..at + digits).filter(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    u16::from_str_radix(digits, 16).ok()
}
