use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;
use std::time::{Duration, SystemTime};
use tempfile::TempDir;

const WORKBOOK: &[u8] = include_bytes!("claims.xlsx");

fn write(path: &Path, bytes: &[u8], age_s: u64) {
    std::fs::write(path, bytes).unwrap();
    let file = std::fs::File::options().write(true).open(path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(age_s)).unwrap();
}

fn read(name: &str, bytes: impl AsRef<[u8]>, more: Value) -> Outcome<Value> {
    let folder = TempDir::new().unwrap();
    write(&folder.path().join(name), bytes.as_ref(), 60);
    list(&with(json!({"kind": "export", "root": folder.path().join(name)}), more))
}

fn claims() -> Outcome<Value> {
    Ok(
        json!([{"id": "071", "member_name": "Zoë", "note": "a, b"}, {"id": "2", "member_name": "Bo", "note": ""}]),
    )
}

#[test]
fn a_csv_file_reads_the_same_however_it_was_saved() {
    let saved = [
        "id,member_name,note\n071,Zoë,\"a, b\"\n2,Bo,\n",
        "\u{feff}ID,Member Name,NOTE\r\n071,Zoë,\"a, b\"\r\n2,Bo,",
        "id;member_name;note\n071;Zoë;a, b\n;;\n\n2;Bo\n",
        "sep=|\nid|member_name|note|\n=\"071\"|Zoë|a, b|\n2|Bo||\n",
        "Claims, March\nExported by:\tAnn\n\nid\tmember_name\tnote\n071\tZoë\ta, b\n2\tBo\t\n",
        ",id,member_name,note\n0,071,Zoë,\"a, b\"\n1,2,Bo,\n",
    ];
    for text in saved {
        assert_eq!(read("a.CSV", text, json!({})), claims(), "{text}");
    }
    let utf16: Vec<u8> = saved[1].encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read("a.csv", utf16, json!({})), claims());
    let windows: Vec<u8> = saved[0].chars().map(|letter| letter as u8).collect();
    assert_unreadable(read("a.csv", &windows, json!({})), "export.encoding");
    assert_eq!(read("a.csv", &windows, json!({"export": {"encoding": "windows-1252"}})), claims());
}

#[test]
fn a_file_that_is_cut_short_or_unclear_is_unreadable() {
    let cases: [(_, &[u8], _); 13] = [
        ("a.csv", b"", "being written"),
        ("a.csv", b"id,name,note\n1,Ann,x\n2,B", "being written"),
        ("a.csv", b"id,name\n1,\"Ann\n", "never closed"),
        ("a.csv", b"1,Ann\n2,Bo\n", "header_row"),
        ("a.csv", b"id,name\n1,Lee, Ann\n", "header_row"),
        ("a.csv", b"id,ID\n1,2\n", "earlier column"),
        ("a.csv", b"id,amount\n\n1,5\nTotal,5\n", "row 4"),
        ("a.csv", b"a,b;c\n1,2;3\n", "delimiter"),
        ("a.json", b"[{\"id\": 1}", "being written"),
        ("a.jsonl", b"{\"id\": 1}\n{\"id\"", "being written"),
        ("a.xml", b"<all><claim><id>1</id></claim>", "being written"),
        ("a.xml", b"<!DOCTYPE a [<!ENTITY e 'x'>]><all><claim><id>&e;</id></claim></all>", "entity"),
        ("a.xlsx", &WORKBOOK[..WORKBOOK.len() / 2], "being written"),
    ];
    for (name, bytes, words) in cases {
        assert!(!assert_unreadable(read(name, bytes, json!({})), words).contains("Ann"));
    }
    assert_unreadable(read("a.xml", "<a>".repeat(100_000), json!({})), "nested");
}

#[test]
fn numbers_and_dates_are_never_guessed() {
    let cell = |kind: &str, text: &str, more| {
        let export = with(json!({"columns": {"X": kind}}), more);
        read("a.csv", format!("id;x\n1;{text}\n"), json!({"export": export}))
            .map(|found| found[0]["X"].clone())
    };
    for text in ["-1234.50", "-1234,5", "-1.2345E+03", "(1,234.50)", "-1.234,50 €", "1 234,50-"] {
        assert_eq!(cell("number", text, json!({})), Ok(json!(-1234.5)), "{text}");
    }
    for text in ["1,234", "12 kg", "1,2,3", "n/a"] {
        assert_unreadable(cell("number", text, json!({})), "decimal_mark");
    }
    assert_eq!(cell("number", "1,234", json!({"decimal_mark": "."})), Ok(json!(1234)));
    assert_unreadable(cell("date", "01/02/2026", json!({})), "date_format");
    assert_unreadable(cell("date", "01/02/26", json!({"date_format": "%d/%m/%Y"})), "date_format");
    assert_eq!(cell("date", "01/02/2026", json!({"date_format": "%d/%m/%Y"})), Ok(json!("2026-02-01")));
}

#[test]
fn xml_and_json_give_the_same_records() {
    let list = "<claim id='071'><member_name>Zo&#235;</member_name><note><![CDATA[a, b]]></note></claim>
                <claim id='2'><member_name>Bo</member_name><note/></claim>";
    assert_eq!(read("a.xml", format!("<all xmlns='urn:x'>{list}</all>"), json!({})), claims());
    let wrapped = format!("<out><made>today</made><all>{list}</all></out>");
    assert_unreadable(read("a.xml", &wrapped, json!({})), "records_key");
    assert_unreadable(read("a.xml", &wrapped, json!({"records_key": "all.clam"})), "records_key");
    assert_eq!(read("a.xml", &wrapped, json!({"records_key": "all.claim"})), claims());
    assert_eq!(read("a.json", json!({"claims": claims().unwrap()}).to_string(), json!({})), claims());
}

#[test]
fn a_workbook_gives_its_values_by_type() {
    assert_config(read("a.xlsx", WORKBOOK, json!({})), "export.sheet");
    assert_unreadable(read("a.xlsx", WORKBOOK, json!({"export": {"sheet": "Sums"}})), "formula");
    let expected = json!([
        {"id": 1, "member": "071", "amount": 0.3, "seen": "2026-03-04"},
        {"id": 2, "member": "071", "amount": 20, "seen": "2026-03-04T10:30:00"},
    ]);
    assert_eq!(read("a.xlsx", WORKBOOK, json!({"export": {"sheet": "claims"}})), Ok(expected));
}

#[test]
fn the_newest_export_is_read_once_it_is_still() {
    let folder = TempDir::new().unwrap();
    let keys = json!({"kind": "export", "root": folder.path(), "file_pattern": "*.csv"});
    assert_unreadable(list(&keys), "no export yet");
    write(&folder.path().join("b.csv"), b"id\n1\n", 90);
    write(&folder.path().join("a.csv"), b"id\n2\n", 60);
    assert_eq!(list(&keys), Ok(json!([{"id": "2"}])));
    assert_unreadable(list(&with(keys.clone(), json!({"file_mtime_window_s": 30}))), "older");
    // Stamped by a clock that is ahead, so only watching it can show that it is still.
    let growing = std::fs::File::create(folder.path().join("c.csv")).unwrap();
    std::io::Write::write_all(&mut &growing, b"id\n3").unwrap();
    growing.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
    assert_unreadable(list(&with(keys.clone(), json!({"timeout_s": 1}))), "");
    assert_eq!(list(&keys), Ok(json!([{"id": "3"}])));
}

#[test]
fn a_message_is_not_an_empty_export() {
    let messages = [
        ("a.xml", "<error>Session expired</error>"),
        ("a.xml", "<reply>Session expired</reply>"),
        ("a.xml", "<error code='401'/>"),
        ("a.csv", "Error: export failed\n"),
        ("a.csv", "Please log in\n"),
        ("a.csv", "Something went wrong, try again\n"),
    ];
    for (name, text) in messages {
        assert_unreadable(read(name, text, json!({})), "message");
    }
    for (name, text) in [("a.xml", "<all>\n</all>"), ("a.csv", "id\n"), ("a.csv", "Inv No.,Amount Due\n")] {
        assert_eq!(read(name, text, json!({})), Ok(json!([])), "{text}");
    }
    let declared = json!({"export": {"columns": {"Inv No": "text"}}});
    assert_eq!(read("a.csv", "Inv No\n", declared.clone()), Ok(json!([])));
    assert_eq!(read("a.csv", "Inv No\nB-2\n", declared), Ok(json!([{"Inv No": "B-2"}])));
}
