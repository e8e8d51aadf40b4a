//! What `intake` reads, and the text that the redactor is given.

use oaf_engine::worklist::Kind;
use oaf_intake::{Document, Spec, agent, extract};
use oaf_redact::Redactor;
use std::sync::LazyLock;

static SPECS: LazyLock<Vec<Spec>> = LazyLock::new(|| {
    let spec = |(name, kind, example): (&str, Kind, &str)| {
        let mut spec = Spec::new(name);
        (spec.kind, spec.example) = (kind, example.to_owned());
        spec
    };
    let wanted = [
        ("patient_name", Kind::Text, "Ada Okafor"),
        ("member", Kind::Text, "K-2041"),
        ("dob", Kind::Date(Some("%d/%m/%Y")), "31/01/1980"),
        ("amount", Kind::Number('.'), "42.50"),
        ("phone", Kind::Punctuated, "555-0141"),
        ("urgent", Kind::Boolean, "true"),
        ("note", Kind::Text, "Seen today"),
    ];
    wanted.into_iter().map(spec).collect()
});

/// A panic that `read` would turn into an error is still a finding, since libFuzzer's hook sees it first.
pub fn document(data: &[u8]) {
    let Ok(document) = Document::read(data.to_vec()) else { return };
    extract(&document, &SPECS);
    agent::outline(&document, &SPECS);
}

/// Decoding alone.
pub fn scan(data: &[u8]) {
    drop(oaf_intake::parse(data));
}

/// The first line is a value that the redactor knows, and the rest is the text.
pub fn redact(data: &[u8]) {
    let data = String::from_utf8_lossy(data);
    let (known, text) = data.split_once('\n').unwrap_or(("", &data));
    let mut redactor = Redactor::new().knowing([known]);
    let redacted = redactor.text(text);
    assert_eq!(redacted.matches('\n').count(), text.matches('\n').count(), "lines keep their numbers");
    redactor.screen_text(text);
    redactor.message(text);
    if let Ok(mut document) = serde_json::from_str(text) {
        redactor.learn(&document);
        redactor.document(&mut document);
    }
}
