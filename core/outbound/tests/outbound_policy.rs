//! The policy's decisions. Nothing here opens a socket.

use oaf_outbound::allow::{AllowList, Entry};
use oaf_outbound::{ALLOW, ALLOW_FILE, LOG, MODE, Policy, read_log, remote_desktop, switch};
use std::path::{Path, PathBuf};

fn policy(settings: &[(&str, &str)]) -> oaf_outbound::Result<Policy> {
    Policy::from_variables(&|name| settings.iter().find(|one| one.0 == name).map(|one| one.1.to_owned()))
}

fn found(policy: &Policy, host: &str) -> Option<String> {
    policy.find(host).map(|addresses| addresses[0].to_string())
}

fn file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = std::env::temp_dir().join(format!("oaf-outbound-{}-{name}", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    path
}

fn with_file<T>(name: &str, bytes: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    let path = file(name, bytes);
    let result = read(&path);
    std::fs::remove_file(path).unwrap();
    result
}

#[test]
fn every_spelling_of_an_address_gets_one_answer() {
    let policy = policy(&[(ALLOW, " 10.77.0.9/24, fd77::/64,")]).unwrap();
    for host in
        ["127.0.0.1", "0x7f.1", "2130706433", "[::ffff:7f00:1]", "LOCALHOST.", "a.localhost", "0.0.0.0"]
    {
        assert_eq!(found(&policy, host).as_deref(), Some("127.0.0.1"), "{host}");
    }
    for host in ["10.77.0.2", "10.77.2", "012.77.0.2", "::ffff:10.77.0.2", "10.77.0.2."] {
        assert_eq!(found(&policy, host).as_deref(), Some("10.77.0.2"), "{host}");
    }
    assert_eq!(found(&policy, "[FD77:0::2]").as_deref(), Some("fd77::2"));
    let others =
        ["10.77.1.2", "010.77.0.2", "::10.77.0.2", "64:ff9b::10.77.0.2", "fd78::2", "", "127.0.0.1%x"];
    for host in others.into_iter().chain(["localhost.test", "notlocalhost", "127.0.0.1.test", "10.77.0.2@x"])
    {
        assert_eq!(found(&policy, host), None, "{host}");
    }
}

#[test]
fn only_wholly_private_ranges_can_be_listed() {
    for range in ["10.0.0.0/255.0.0.0", "172.31.0.1", "::ffff:10.0.0.0/104", "fe80::/64"] {
        assert!(policy(&[(ALLOW, range)]).is_ok(), "{range}");
    }
    let public = ["0.0.0.0/0", "::/0", "10.0.0.0/7", "172.32.0.1", "::ffff:0:0/96", "::ffff:10.0.0.0/8"];
    for range in
        public.into_iter().chain(["emr.test", "010.0.0.1", "10.0.0.1:80", "10.0.0.1/33", "10.0.0.1 10.0.0.2"])
    {
        assert!(policy(&[(ALLOW, range)]).unwrap_err().0.contains(ALLOW), "{range}");
    }
}

#[test]
fn a_mistyped_switch_is_not_off() {
    assert_eq!((switch(MODE, " Strict "), switch(MODE, "0")), (Ok(true), Ok(false)));
    assert!(switch(MODE, "ture").is_err());
}

#[test]
fn a_name_is_known_only_by_its_pin() {
    let mut list = AllowList::default();
    assert!(list.add(Entry::manual("10.77.0.2", None, None).unwrap()));
    assert!(list.add(Entry::manual("10.77.0.2", None, Some("EMR.test")).unwrap()));
    assert!(!list.add(Entry::manual("10.77.0.2/32", None, None).unwrap()));
    assert!(Entry::manual("10.77.0.0/24", None, Some("emr.test")).is_err());
    let bytes = serde_json::to_vec(&list).unwrap();
    let policy = with_file("pins", &bytes, |path| policy(&[(ALLOW_FILE, path.to_str().unwrap())])).unwrap();
    assert_eq!(found(&policy, "emr.test.").as_deref(), Some("10.77.0.2"));
    assert_eq!(found(&policy, "x.emr.test"), None);
    // The system would ask a name server for either.
    assert!(policy.check_system_call("socket.getaddrinfo", "emr.test", None).is_err());
    assert!(policy.check_system_call("socket.gethostbyaddr", "10.77.0.2", None).is_err());
    assert!(policy.check_system_call("socket.connect", "10.77.0.2", Some(80)).is_ok());
    assert_eq!(list.remove("10.77.0.2").unwrap().len(), 2);
}

#[test]
fn a_broken_file_is_an_error() {
    let with = |entry| format!(r#"{{"schema": "openadapt.no-outbound-allow/v1", "entries": [{entry}]}}"#);
    assert!(AllowList::parse(with(r#"{"network": "10.0.0.1", "origin": "manual"}"#).as_bytes()).is_ok());
    let entries = [r#"{"network": "0.0.0.0/0", "origin": "manual"}"#, r#"{"net": "10.0.0.1"}"#, "1"];
    for text in entries.map(with).into_iter().chain(["", "[]", r#"{"schema": "v2"}"#].map(String::from)) {
        assert!(AllowList::parse(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn a_profile_gives_its_hosts_and_no_more() {
    let text = "\u{feff}full address:s:10.77.0.2:3390\r\nalternate full address:s:[fd77::2]\r\n\
                gatewayhostname:s:10.77.0.3\r\ngatewayusagemethod:i:0\r\n";
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let session = br#"{"target": {"host": "fd77::2", "port": 3390}, "gateway": {"host": "10.77.0.3"}}"#;
    let hosts = |name, bytes| {
        let entries = with_file(name, bytes, remote_desktop::entries).unwrap();
        entries.iter().map(|entry| format!("{} {}", entry.network, entry.port.unwrap())).collect::<Vec<_>>()
    };
    assert_eq!(hosts("rdp", &wide[..]), ["10.77.0.2/32 3390", "fd77::2/128 3389"]);
    assert_eq!(hosts("json", &session[..]), ["fd77::2/128 3390", "10.77.0.3/32 443"]);
}

#[test]
fn refusals_are_logged_after_the_lines_that_were_there() {
    let earlier =
        b"{\"at\": \"x\", \"event\": \"e\", \"host\": \"a.test\", \"pid\": 1, \"port\": \"https\"}\n{cut\n";
    let logged = with_file("log", earlier, |path| {
        let policy = policy(&[(LOG, path.to_str().unwrap())]).unwrap();
        assert!(policy.resolve("0xa.77.0.2", 80).unwrap_err().0.contains(ALLOW));
        read_log(path).unwrap()
    });
    let peers: Vec<_> = logged.iter().map(|refusal| (refusal.host.as_str(), refusal.port)).collect();
    assert_eq!(peers, [("a.test", None), ("10.77.0.2", Some(80))]);
}
