use crate::support::*;
use serde_json::{Value, json};
use tempfile::TempDir;

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::with_prefix("out [1]").unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn read(folder: &TempDir, keys: Value, name: &str) -> Value {
    column(&table(&with(keys, json!({"root": folder.path()})), "", &[]).unwrap(), name)
}

#[test]
fn a_file_has_arrived_when_it_is_whole_fresh_and_says_the_right_thing() {
    let folder = folder(&[
        ("a.txt", "claim 7"),
        ("b.txt", ""),
        ("c.txt", "other"),
        ("d.txt", "claim 8"),
        ("e.pdf", "x"),
    ]);
    let old = std::fs::File::options().write(true).open(folder.path().join("d.txt")).unwrap();
    old.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_millis(1500)).unwrap();
    let keys = json!({"kind": "file", "file_pattern": "*.txt", "file_content_probe": r"claim \d", "file_mtime_window_s": 3600});
    assert_eq!(read(&folder, keys.clone(), "arrived"), json!([true, false, false, false]));
    assert_eq!(read(&folder, keys, "id")[3], "d.txt@7@1.500");
}

#[test]
fn documents_give_their_hash_and_fields() {
    let folder = folder(&[("in/a.json", "\u{feff}{\"claim\": [{\"amount\": 20.5}]}"), ("in/b.json", "abc")]);
    let hashes = read(&folder, json!({"kind": "doc-hash", "glob": "**/*.json"}), "sha256");
    assert_eq!(hashes[1], "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    let keys = json!({"kind": "document", "file_pattern": "in/*"});
    let by_path = with(keys.clone(), json!({"document_field_paths": {"amount": "claim.amount"}}));
    assert_eq!(read(&folder, by_path.clone(), "amount"), json!([20.5, null]));
    assert_eq!(read(&folder, by_path, "parseable"), json!([true, false]));
    let by_pattern =
        with(keys, json!({"document_format": "text", "document_text_pattern": "^a(?P<rest>.+)"}));
    assert_eq!(read(&folder, by_pattern, "rest"), json!([null, "bc"]));
}

#[test]
fn mail_is_decoded_and_keeps_its_id_once_seen() {
    let mail = "To: ann@example.org\r\nSubject: =?UTF-8?Q?Re=C3=A7u?=\r\nContent-Transfer-Encoding: base64\r\n\r\nY2xhaW0gw6k=";
    let folder =
        folder(&[("new/2.host", mail), ("cur/1.host:2,S", "To: bo@example.org\n\nhello"), ("tmp/3", "To")]);
    let keys = json!({"kind": "email", "file_content_probe": "claim é"});
    assert_eq!(read(&folder, keys.clone(), "id"), json!(["2.host", "1.host"]));
    assert_eq!(read(&folder, keys.clone(), "subject"), json!(["Reçu", ""]));
    assert_eq!(read(&folder, keys, "content_match"), json!([true, false]));
}

#[test]
fn a_folder_that_is_gone_is_not_an_empty_one() {
    let folder = folder(&[]);
    let keys = json!({"kind": "file", "root": folder.path()});
    assert_config(open(&with(keys.clone(), json!({"file_pattern": "../*"}))), "within `root`");
    let mut source = open(&keys).unwrap();
    drop(folder);
    assert_unreadable(source.read(&[], true, &params(&[])), "could not be read");
    assert_config(open(&keys), "does not exist");
}

#[test]
fn a_folder_of_text_has_a_record_for_each_file() {
    let folder = folder(&[
        ("a.txt", "\u{feff}title: Order: 1\r\n\r\nOne.\r\n\r\nTwo."),
        ("b.md", "---\ntitle: \"Order 2\"\ntags:\n- x\n---\n\nBody"),
        ("c.json", r#"{"title": "Order 3"}"#),
        ("d/e.txt", "No headers\n\nat all"),
        ("f.txt.tmp", "half"),
        (".git/HEAD", "ref: main"),
    ]);
    let column = |name| read(&folder, json!({"kind": "text"}), name);
    assert_eq!(column("_key"), json!(["a.txt", "b.md", "c.json", "d/e.txt"]));
    assert_eq!(column("title"), json!(["Order: 1", "Order 2", "Order 3", null]));
    assert_eq!(column("text"), json!(["One.\n\nTwo.", "Body", null, "No headers\n\nat all"]));
}

#[test]
fn a_text_file_has_a_record_for_each_block() {
    let folder = folder(&[("books", "open A\n1 Rent\n  A 9\n\nname: Ada\ncity: Oslo\n\n{\"name\": \"Bo\"}")]);
    let config = oaf_records::shorthand(folder.path().join("books").to_str().unwrap()).unwrap().unwrap();
    let blocks = table(&json!(config), "", &[]).unwrap();
    assert_eq!(column(&blocks, "text"), json!(["open A", "1 Rent\n  A 9", null, null]));
    assert_eq!(column(&blocks, "name"), json!([null, null, "Ada", "Bo"]));
}
