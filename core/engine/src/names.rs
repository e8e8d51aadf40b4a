//! What the names of fields, columns and tables suggest. Names only ever choose among places whose
//! values already agree, or keep something off disk.

/// Lowercase words, split at punctuation, digits and humps, and without a plural `s`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if c.is_uppercase() && after_lower {
            spaced.push(' ');
        }
        after_lower = c.is_lowercase();
        spaced.extend(if c.is_alphabetic() { c } else { ' ' }.to_lowercase());
    }
    let singular =
        |word: &str| word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word).to_owned();
    spaced.split_whitespace().map(singular).collect()
}

pub fn has_word(name: &str, list: &[&str]) -> bool {
    words(name).iter().any(|word| list.contains(&word.as_str()))
}

const KEY_WORDS: [&str; 6] = ["id", "pk", "key", "uuid", "rowid", "guid"];

/// 2 when two names say the same, 1 when they share a word, else 0.
pub fn kinship(a: &str, b: &str) -> u8 {
    let telling =
        |name| words(name).into_iter().filter(|word| !KEY_WORDS.contains(&word.as_str())).collect::<Vec<_>>();
    let (a, b) = (telling(a), telling(b));
    match a.iter().any(|word| b.contains(word)) {
        _ if !a.is_empty() && a.concat() == b.concat() => 2,
        shared => u8::from(shared),
    }
}

/// Such as `id`, `patient_id`, `pid` or `pk`.
pub fn is_a_key(name: &str) -> bool {
    words(name)
        .last()
        .is_some_and(|word| KEY_WORDS.contains(&word.as_str()) || (word.len() == 3 && word.ends_with("id")))
}

/// Just `id` or the like, naming no kind of record.
pub fn is_a_bare_key(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or(name);
    is_a_key(last)
        && words(last)
            .iter()
            .all(|word| KEY_WORDS.contains(&word.as_str()) || word == "record" || word == "object")
}

/// Whether `name` is short for `full`, as `pid` and `pat_id` are for `patients`.
pub fn abbreviates(name: &str, full: &str) -> bool {
    let joined = words(name).concat();
    let stem = joined.strip_suffix("id").filter(|stem| !stem.is_empty());
    stem.is_some_and(|stem| words(full).iter().any(|word| word.starts_with(stem)))
}

/// Such as `patient` or `customer_id`: the one whom a record is about, by any of the usual names.
pub fn names_a_party(name: &str) -> bool {
    const PARTIES: [&str; 9] =
        ["patient", "member", "customer", "client", "person", "subscriber", "subject", "employee", "student"];
    let mut words = words(name);
    words.retain(|word| !KEY_WORDS.contains(&word.as_str()));
    matches!(words.as_slice(), [word] if PARTIES.contains(&word.as_str()))
}

/// Such as `ref` or `owner`: a word for pointing at a record, which does not say at what kind.
pub fn is_a_reference(name: &str) -> bool {
    has_word(
        name,
        &["ref", "rec", "owner", "who", "target", "account", "case", "chart", "row", "no", "nr", "number"],
    )
}

/// Words that point at a record, and do not say at what kind.
const POINTERS: [&str; 7] = ["ref", "rec", "target", "who", "chart", "for", "owner"];

/// `hdnPatientID`, `form_pid` and `selected_member_ref` as `patient id`, `pid` and `member`.
pub fn undecorated(name: &str) -> String {
    const DECORATIONS: [&str; 9] =
        ["hdn", "hid", "hidden", "hf", "txt", "form", "current", "selected", "active"];
    let mut words = words(name);
    words.retain(|word| !DECORATIONS.contains(&word.as_str()) && !POINTERS.contains(&word.as_str()));
    words.join(" ")
}

/// Such as `ref` or `target_id`.
pub fn only_points(name: &str) -> bool {
    has_word(name, &POINTERS) && ["", "id"].contains(&undecorated(name).as_str())
}

/// Words for taking a record or a part of it away.
pub const DELETING: [&str; 7] = ["delete", "deleted", "remove", "removed", "destroy", "discard", "discarded"];

/// Such as `updated_by`: set by any edit, though perhaps to the value that it had.
pub fn is_an_edit_stamp(name: &str) -> bool {
    has_word(name, &["updated", "modified", "changed", "edited", "version", "revision"])
}

/// An edit stamp, or the time at which a record was first or last published.
pub fn is_a_save_stamp(name: &str) -> bool {
    is_an_edit_stamp(name) || (has_word(name, &["published", "saved"]) && is_bookkeeping(name))
}

/// A table that the app works out from its records in order to search them.
pub fn is_an_index(table: &str) -> bool {
    words(table)
        .iter()
        .any(|word| word == "fts" || word.contains("index") || word.ends_with("search") && word != "research")
}

/// A table that repeats what was saved elsewhere: an index, a log or earlier versions.
pub fn is_derived(table: &str) -> bool {
    let ends = ["log", "logentry", "history", "revision", "version", "audit", "cache", "outbox"];
    let is_one = |word: &String| {
        ends.iter().any(|end| word.ends_with(end))
            && !["catalog", "blog", "dialog", "backlog", "conversion"].contains(&word.as_str())
    };
    is_an_index(table) || words(table).last().is_some_and(is_one) || has_word(table, &["audit", "historical"])
}

pub fn is_a_state(name: &str) -> bool {
    has_word(name, &["state", "statu", "stage", "phase"])
}

/// A small number that counts or flags something, and names no record.
pub fn is_a_counter(name: &str) -> bool {
    has_word(
        name,
        &[
            "version",
            "rev",
            "revision",
            "page",
            "step",
            "count",
            "qty",
            "quantity",
            "total",
            "form",
            "priority",
            "statu",
            "level",
            "unit",
            "seq",
            "size",
            "limit",
            "submit",
            "submitted",
            "save",
            "confirm",
            "confirmed",
            "ok",
            "go",
            "active",
            "enabled",
            "open",
            "is",
            "has",
            "ajax",
            "flag",
        ],
    )
}

pub fn holds_credentials(name: &str) -> bool {
    let name = name.to_lowercase();
    let joined = words(&name).concat();
    ["csrf", "xsrf", "token", "passw", "secret", "nonce", "cookie", "viewstate", "apikey"]
        .iter()
        .any(|word| joined.contains(word))
        || ["session", "sessionid", "sessionkey", "sessiondata", "sessid", "sid"]
            .iter()
            .any(|end| joined == *end || (end.len() > 3 && joined.ends_with(end)))
}

/// A field that says what a request does, where one address serves many purposes.
pub fn names_an_operation(name: &str) -> bool {
    let words = words(name.rsplit('.').next().unwrap_or(name)).concat();
    ["action", "op", "operation", "operationname", "cmd", "command", "method", "do", "intent", "eventtarget"]
        .contains(&words.as_str())
}

/// A column that an app keeps up by itself as records are looked at.
pub fn is_bookkeeping(name: &str) -> bool {
    !has_word(name, &["name"])
        && has_word(
            name,
            &[
                "at",
                "on",
                "time",
                "timestamp",
                "last",
                "seen",
                "view",
                "viewed",
                "opened",
                "accessed",
                "lock",
                "locked",
                "count",
                "expire",
                "expiry",
                "hit",
            ],
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_compared_by_their_words() {
        assert_eq!(kinship("id_remark", "Remark"), 2);
        assert_eq!(kinship("patientId", "patients"), 2);
        assert_eq!(kinship("clinic_patient", "patient"), 1);
        assert_eq!(kinship("clinic_id", "patient_id"), 0);
        assert!(is_a_bare_key("params.id") && !is_a_bare_key("clinic_id") && !is_a_key("paid"));
    }
}
