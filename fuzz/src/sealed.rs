//! A sealed folder. An input is a JSON object: the set's `header` and its `index` in the clear, or else an
//! `envelope` of the earlier form.

use base64::prelude::{BASE64_STANDARD, Engine};
use oaf_store::vault::{self, Key};
use oaf_store::{bundle, files};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use serde_json::Value;
use std::fs;

const PASSPHRASE: &str = "a passphrase";

pub fn sealed(data: &[u8]) {
    let Ok(input) = serde_json::from_slice::<Value>(data) else { return };
    let folder = tempfile::tempdir().expect("a temporary folder");
    let dir = folder.path();
    let write = |name: &str, text: String| fs::write(dir.join(name), text).expect("room for the input");
    if let Some(mut header) = input["header"].as_object().cloned() {
        header.entry("index").or_insert_with(|| encrypted(&input["index"]).into());
        write(".openadapt-sealed.json", Value::Object(header).to_string());
        write("manifest.json", String::new());
    } else {
        write("workflow.json.enc", input["envelope"].to_string());
    }
    Key::scoped(Key::new(PASSPHRASE), || {
        drop(vault::check(dir));
        drop(files::read(&dir.join("manifest.json"), 1 << 20));
        drop(bundle::read(dir));
    });
}

/// Under the salt and the least cost, which the seeds name. No change of a ciphertext would ever open.
fn encrypted(index: &Value) -> String {
    let (mut key, cost) = ([0; 32], scrypt::Params::new(1, 1, 1).expect("they are in bounds"));
    scrypt::scrypt(PASSPHRASE.as_bytes(), b"salt", &cost, &mut key).expect("the length is right");
    let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key).expect("the length is right"));
    let (mut text, aad) =
        (index.to_string().into_bytes(), Aad::from("openadapt-flow/sealed-set/index/bundle"));
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key([0; 12]), aad, &mut text).expect("it is small");
    BASE64_STANDARD.encode([b"OAFLOW-SEALED-1\n", &[0; 12][..], &text].concat())
}
