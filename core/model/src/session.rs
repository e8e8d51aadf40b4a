//! A signed-in browser session. It is a secret, so it is not `Debug` and is stored only encrypted.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// The app's origin, to which the two storages belong.
    pub origin: String,
    /// As the DevTools protocol lists them.
    pub cookies: Vec<Value>,
    pub local_storage: BTreeMap<String, String>,
    pub session_storage: BTreeMap<String, String>,
}
