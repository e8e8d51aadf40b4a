//! What is known by its shape, or by the label before it.

use crate::view::View;
use crate::{Kind, Span, compiled};
use regex::bytes::Regex;
use std::sync::LazyLock;

const MONTH: &str = "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|\
    sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";
const DAY: &str = r"[0-3]?\d(?:st|nd|rd|th)?";
const YEAR: &str = r"(?:19|20)\d\d";
const STREET: &str = "(?i:street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|drive|dr|court|ct|way|place|pl|\
    terrace|circle|highway|hwy|parkway|pkwy|square|close|crescent|trail)";
/// What follows a label, up to a gap or the next column.
const REST: &str = r"[^\s|\x01]+(?: [^\s|\x01]+)*";

/// Where a pattern has a group, only that is hidden.
static SHAPES: LazyLock<Vec<(Kind, Regex)>> = LazyLock::new(|| {
    let after = |labels: &str| format!(r"(?i)\b(?:{labels})[ \t]*:[ \t]*({REST})");
    let shapes = [
        (Kind::Email, r"[\w.+'-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+".to_owned()),
        (Kind::Date, format!(r"\b{YEAR}[-/.]\d\d?[-/.]\d\d?(?:[T ]\d\d:\d\d(?::[\d.]*\d)?(?:Z|[+-]\d\d:\d\d)?)?")),
        (Kind::Date, format!(r"\b\d\d?(?:[-/]\d\d?[-/]\d\d(?:\d\d)?|\.\d\d\.\d\d| ?[-/. ] ?\d\d? ?[-/. ] ?{YEAR}|/{YEAR})\b")),
        (Kind::Date, format!(r"(?i)\b{DAY}(?: of |[-/. ]{{0,2}}){MONTH}(?:[-/.,' ]{{0,3}}(?:{YEAR}|\d\d))?\b")),
        (Kind::Date, format!(r"(?i)\b{MONTH}[-/. ]{{1,2}}(?:{YEAR}|{DAY}(?:[-/,' ]{{1,3}}(?:{YEAR}|\d\d))?)\b")),
        // A month in another language.
        (Kind::Date, format!(r"\b[0-3]?\d(?:\.| de)? [A-Za-z]{{3,10}}\.?(?: de)? {YEAR}\b")),
        (Kind::Date, r"(?i)\b(\d{1,3})[- ]?(?:(?:years?|yrs?|months?)[- ]old|y/?o)\b".to_owned()),
        (Kind::Date, r"(?i)\b(?:aged?|born(?: in)?|dob)[: ]{1,3}(\d{1,4})\b".to_owned()),
        (Kind::Phone, r"(?:\+?\b1[-. ])?(?:\(\d{3}\) ?|\b\d{3}[-. ])\d{3}[-. ]\d{4}(?: ?(?:x|ext\.?) ?\d{1,5})?\b".to_owned()),
        (Kind::Phone, r"\+\d(?:[-. ()]{0,2}\d){6,14}|\b0\d(?:[-. ]?\d){7,10}\b|\b\d{3}-\d{4}\b".to_owned()),
        (Kind::Address, format!(r"\b\d{{1,6}}[A-Za-z]? (?:(?:[A-Z][A-Za-z'.]*|\d+(?:st|nd|rd|th)) ){{1,4}}{STREET}\b")),
        (Kind::Address, r"(?i)\b(?:p\.? ?o\.? box|apt\.?|apartment|suite|flat) #?\d+[a-z]?\b".to_owned()),
        (Kind::Address, r"\b(?:[A-Z][A-Za-z.]+ ){0,2}[A-Z][A-Za-z]+,? [A-Z]{2} \d{5}(?:-\d{4})?\b".to_owned()),
        (Kind::Address, r"\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|\b[A-Z]\d[A-Z] \d[A-Z]\d\b".to_owned()),
        (Kind::Address, after("address|addr|street|city|town|zip|postcode|postal code")),
        (
            Kind::Health,
            after(
                "diagnos[ie]s|dx|allerg(?:y|ies)|medications?|meds|rx|conditions?|problems?|complaint|symptoms|\
                history|assessment|impression|procedure|indication|reason for (?:referral|visit)|sex|gender",
            ),
        ),
        (Kind::Id, r"\b\d{3,4}(?: \d{2,6}){2,}\b|\b[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: \d{1,3})?\b".to_owned()),
        (
            Kind::Id,
            r"(?i)\b(?:mrn|ssn|npi|id|no|number|acct|account|member|policy|group|claim|chart|patient)\b[.:# ]{1,4}([a-z-]*\d[a-z\d-]+)"
                .to_owned(),
        ),
        // In an address: a record's key, and whatever was searched for.
        (Kind::Id, r"[a-z]/(\d+)\b".to_owned()),
        (Kind::Value, r#"[?&][\w.\[\]-]{1,64}=([^&#\s"'<>\x01]+)"#.to_owned()),
        (Kind::Value, r"base64,[A-Za-z0-9+/=]+|[A-Za-z0-9+/]{80,}={0,2}".to_owned()),
        (Kind::Name, r"(?:/home/|/Users/|\\Users\\)([\w.-]+)".to_owned()),
    ];
    shapes.into_iter().map(|(kind, pattern)| (kind, compiled(&pattern))).collect()
});

static TOKEN: LazyLock<Regex> = LazyLock::new(|| compiled(r"[A-Za-z0-9]+(?:[-.][A-Za-z0-9]+)*"));
/// Amounts, measures and technical names.
static NO_IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?i)^(?:\d{1,6}\.\d{1,3}|[\d.]{1,6}(?:ms|s|px|mg|mcg|ml|g|kg|cm|mm|[kmg]i?b|dpi|am|pm|th)|\d{3,4}x\d{3,4}|127\.0\.0\.1|(?:sha|aes|iso|rfc|utf)-?\d{1,4}|\d{1,4}\.(?:png|json))$",
    )
});

/// In the view's characters.
pub fn find(view: &View) -> Vec<Span> {
    let mut found = Vec::new();
    for (kind, shape) in SHAPES.iter() {
        let hidden = shape.captures_iter(&view.ascii).filter_map(|all| all.get(1).or(all.get(0)));
        found.extend(hidden.map(|part| Span { range: part.range(), kind: *kind }));
    }
    let identifiers = TOKEN.find_iter(&view.ascii).filter(|token| is_an_identifier(token.as_bytes()));
    found.extend(identifiers.map(|token| Span { range: token.range(), kind: Kind::Id }));
    found
}

fn is_an_identifier(token: &[u8]) -> bool {
    let digits = token.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_random = || {
        token.windows(2).filter(|two| two[0].is_ascii_lowercase() && two[1].is_ascii_uppercase()).count() > 4
    };
    let least = if token.iter().any(u8::is_ascii_alphabetic) { 3 } else { 5 };
    (digits >= least || is_random()) && !NO_IDENTIFIER.is_match(token)
}
