//! The names of people and programs: which are well formed, and when two mean the same party.

use unicode_normalization::UnicodeNormalization;

/// Who started a run, when an agent did and gave no name.
pub const UNIDENTIFIED_AGENT: &str = "agent:unidentified";

/// These two lists are part of the roster's format: other readers drop an entry that uses a word of them.
const PROGRAM_KINDS: &str = "agent ai bot cua llm model service svc system";
const PROGRAM_NAMES: &str = "agent ai assistant auto automatic bot cua llm model service system";
const OTHER_KINDS: &str = "delegate human mcp operator person user";

/// Whether two names could be one party's. Case, accents, punctuation, a kind such as `agent:`, and
/// a mail domain that only one of them has, all make no difference.
pub fn same_party(one: &str, other: &str) -> bool {
    let (one, other) = (plain(one), plain(other));
    let spellings = |name: &str, against: &str| {
        let name = name.split_once('@').filter(|_| !against.contains('@')).map_or(name, |(local, _)| local);
        [name, without_kinds(name)].map(|name| name.replace(|c: char| !c.is_alphanumeric(), ""))
    };
    let others = spellings(&other, &one);
    spellings(&one, &other).iter().any(|name| others.contains(name))
}

pub fn is_a_program(name: &str) -> bool {
    let name = name.to_lowercase();
    match name.split_once(':') {
        Some((kind, _)) => is_one_of(PROGRAM_KINDS, kind),
        None => is_one_of(PROGRAM_NAMES, &name),
    }
}

/// A starter of whom too little is known to tell it from any delegate. A name that ends in "…" was cut.
pub(crate) fn is_unidentified(name: &str) -> bool {
    let unnamed = [UNIDENTIFIED_AGENT, "unidentified-agent", "mcp-client", "agent", ""];
    name.ends_with('…') || unnamed.iter().any(|unnamed| same_party(name, unnamed))
}

pub(crate) fn is_principal(name: &str) -> bool {
    name.len() <= 128 && !name.contains('/') && is_id(name)
}

pub(crate) fn is_id(name: &str) -> bool {
    name.len() <= 256
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._:@/-".contains(c))
}

fn plain(name: &str) -> String {
    name.nfkd().flat_map(char::to_lowercase).filter(|c| c.is_alphanumeric() || ":@/".contains(*c)).collect()
}

fn without_kinds(mut name: &str) -> &str {
    while let Some((kind, rest)) = name.split_once([':', '/'])
        && (is_one_of(PROGRAM_KINDS, kind) || is_one_of(OTHER_KINDS, kind))
    {
        name = rest;
    }
    name
}

fn is_one_of(words: &str, word: &str) -> bool {
    words.split(' ').any(|other| other == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spelling_does_not_make_another_party() {
        for name in ["Zoe-1", " agent:zoe-1", "agent:Agent:zoe_1", "Zoë 1", "ｚｏｅ\u{200b}1", "zoe.1@a.test"]
        {
            assert!(same_party(name, "system:zoe-1"), "{name}");
        }
        for (one, other) in [("zoe-1", "zoe-2"), ("zoe@a.test", "zoe@b.test"), ("north:bot", "south:bot")] {
            assert!(!same_party(one, other), "{one}");
        }
    }
}
