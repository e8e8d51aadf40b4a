//! What a JSON reply says about itself, outside its records: that it failed, or only how it is paged.

use crate::json::is_something;
use crate::paging;
use serde_json::{Map, Value};

const MESSAGES: &str =
    "message msg detail reason error errors errormessage errordescription exception fault warning warnings";
const STATUSES: &str = "status statuscode code state result";
const FAILED: &str = "error err fail failed failure fatal unauthorized unauthenticated forbidden denied \
                      expired timeout unavailable maintenance";
/// Members that any reply may carry, whatever it holds.
const STAMPS: &str = "ok success status statuscode code timestamp generatedat servertime took version \
                      apiversion requestid traceid object kind url href self etag @odata.context";

/// Whether `name` is among `words`, in any letter case and with or without `_` and `-`.
pub(crate) fn is_among(name: &str, words: &str) -> bool {
    let name = plain(name);
    words.split(' ').any(|word| word == name)
}

pub(crate) fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '-'], "")
}

/// Whether the members beside an object's lists could be the fields of a record, or tell of a fault.
pub(crate) fn has_own_fields(members: &Map<String, Value>) -> bool {
    let is_ok = |(name, value): (&String, &Value)| {
        is_among(name, "ok success status")
            && (*value == true || value.as_str().is_some_and(|text| is_among(text, "ok success")))
    };
    let says_ok = members.iter().any(is_ok);
    members.iter().any(|(name, value)| {
        let is_calm = is_among(name, MESSAGES) && (says_ok || !is_something(value));
        let is_about_reply = is_calm || is_among(name, STAMPS) || paging::is_about_pages(name);
        !is_about_reply && value.as_object().is_none_or(has_own_fields)
    })
}

pub(crate) fn has_failing_status(body: &Value) -> bool {
    let is_failing = |(name, value): (&String, &Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        // An HTTP status, a longer code that starts as one does, or a negative number.
        let is_bad_number =
            text.parse::<i64>().is_ok_and(|n| n < 0 || (n >= 400 && text.starts_with(['4', '5'])));
        let is_bad_word = || text.split(['_', '-', ' ']).any(|word| is_among(word, FAILED));
        match value {
            Value::Array(_) | Value::Object(_) => false,
            _ if is_among(name, "errorcode errcode errno") => {
                is_something(value) && !is_among(&text, "0 200 ok none success")
            }
            _ => is_among(name, STATUSES) && (*value == false || is_bad_number || is_bad_word()),
        }
    };
    [body, &body["meta"], &body["status"]].into_iter().filter_map(Value::as_object).flatten().any(is_failing)
}

/// An object that says something to its reader and has no field of a record.
pub(crate) fn is_only_a_message(body: &Value) -> bool {
    let names = || body.as_object().into_iter().flat_map(Map::keys);
    let lists = [MESSAGES, STAMPS, "title type instance path details errorcode errcode errno data meta"];
    names().all(|name| lists.iter().any(|words| is_among(name, words)))
        && (names().any(|name| is_among(name, MESSAGES)) || has_failing_status(body))
}
