//! A mail: its subject, every form of its body, and whatever is attached or forwarded.

use super::{Part, Reader, damaged, html, text};
use crate::{Error, Result};
use mailparse::{DispositionType, MailHeaderMap, ParsedMail};

const SURE_HEADERS: [&str; 5] = ["mime-version", "content-type", "message-id", "received", "return-path"];
const PLAIN_HEADERS: [&str; 6] = ["from", "to", "cc", "subject", "date", "reply-to"];
/// These say nothing about a record.
const PASSED_OVER: [&str; 4] = ["signature", "vcard", "pgp-keys", "svg"];
/// A picture with fewer pixels is taken for a logo.
const LOGO: usize = 250_000;

/// A cover note may begin with `From:` and `To:` as well, and its lines are no headers.
pub(super) fn is_one(bytes: &[u8]) -> bool {
    let start =
        String::from_utf8_lossy(&without_envelope(bytes)[..without_envelope(bytes).len().min(1 << 16)]);
    let lines =
        start.lines().take_while(|line| !line.is_empty()).filter(|line| !line.starts_with([' ', '\t']));
    let names: Vec<_> = lines.map(|line| line.split(':').next().unwrap_or_default().to_lowercase()).collect();
    let is_a_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    names.first().is_some_and(is_a_name)
        && (names.iter().any(|name| SURE_HEADERS.contains(&name.as_str()))
            || (names.len() > 1 && names.iter().all(|name| PLAIN_HEADERS.contains(&name.as_str()))))
}

fn without_envelope(bytes: &[u8]) -> &[u8] {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    let end = bytes.iter().position(|byte| *byte == b'\n').filter(|_| bytes.starts_with(b"From "));
    end.map_or(bytes, |end| &bytes[end + 1..])
}

impl Reader {
    pub(super) fn mail(&mut self, bytes: &[u8], depth: usize) -> Result<()> {
        let bytes = without_envelope(bytes);
        // The parser makes room for every part before any can be counted.
        if bytes.windows(3).filter(|start| start == b"\n--").count() > 5000 {
            return Err(Error::TooMuch("5000 lines that could begin a part".to_owned()));
        }
        let mail = mailparse::parse_mail(bytes).map_err(damaged("mail"))?;
        let subject = mail.headers.get_first_value("Subject").unwrap_or_default();
        if !subject.is_empty() {
            self.text(&format!("Subject: {}", subject.replace(char::is_whitespace, " ")), false)?;
        }
        // What is forwarded is the very thing to read.
        let is_forwarded = ["fw:", "fwd:"].iter().any(|mark| subject.to_lowercase().starts_with(mark));
        self.part(&mail, depth, !is_forwarded)
    }

    fn part(&mut self, part: &ParsedMail, depth: usize, heeds_quotes: bool) -> Result<()> {
        self.budget.part(depth)?;
        let kind = part.ctype.mimetype.as_str();
        if !part.subparts.is_empty() {
            if kind.starts_with("multipart/") && is_cut_short(part) {
                self.parts.push(Part::Unread("the end of the mail, which is cut off".to_owned()));
            }
            return part.subparts.iter().try_for_each(|part| self.part(part, depth + 1, heeds_quotes));
        }
        if PASSED_OVER.iter().any(|passed| kind.contains(passed)) {
            return Ok(());
        }
        let is_attached = part.get_content_disposition().disposition == DispositionType::Attachment;
        match self.leaf(part, depth, heeds_quotes) {
            Err(Error::Unreadable(_)) if kind == "image/gif" && !is_attached => {}
            Err(Error::Unreadable(why)) => self.parts.push(Part::Unread(format!("an attachment ({why})"))),
            other => other?,
        }
        Ok(())
    }

    fn leaf(&mut self, part: &ParsedMail, depth: usize, heeds_quotes: bool) -> Result<()> {
        let (bytes, first) = (part.get_body_raw().map_err(damaged("mail"))?, self.parts.len());
        let kind = part.ctype.mimetype.as_str();
        if bytes.trim_ascii().is_empty() {
            return Ok(());
        }
        if !kind.starts_with("text/") {
            self.any(&bytes, depth + 1)?;
        } else if self.binary(&bytes)?.is_none() {
            let body = match part.ctype.charset.to_lowercase().as_str() {
                "us-ascii" => text::decode(&bytes)?,
                _ => part.get_body().map_err(damaged("mail"))?,
            };
            self.text(&if kind == "text/html" { html::text(&body) } else { body }, heeds_quotes)?;
        }
        for part in self.parts.iter_mut().skip(first).filter(|_| kind.starts_with("image/")) {
            if let Part::Picture { plate, is_decoration } = part {
                *is_decoration = plate.size().iter().product::<usize>() < LOGO;
            }
        }
        Ok(())
    }
}

fn is_cut_short(part: &ParsedMail) -> bool {
    let end = format!("--{}--", part.ctype.params.get("boundary").map_or("", String::as_str));
    !part.raw_bytes.windows(end.len()).rev().any(|line| line == end.as_bytes())
}
