//! Timestamps from a real authority: `openssl ts` behind a loopback server.

use oaf_trust::seal::{self, SubjectKind};
use oaf_trust::timestamp::{self, Stamp};
use oaf_trust::{Registry, SealKey};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;

const CONFIG: &str = "[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
accuracy = secs:1
clock_precision_digits = 3
ess_cert_id_alg = sha256
[stamping]
extendedKeyUsage = critical,timeStamping
";
const EC: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

fn openssl(dir: &Path, arguments: &str) {
    let output =
        std::process::Command::new("openssl").args(arguments.split(' ')).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A folder with two roots, an authority under the first, and a sealed file.
fn authority(algorithm: &str) -> (tempfile::TempDir, SealKey) {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path();
    fs::write(dir.join("tsa.cnf"), CONFIG).unwrap();
    for root in ["root", "other"] {
        openssl(
            dir,
            &format!(
                "req -x509 -newkey {algorithm} -nodes -subj /CN=Root -keyout {root}.key -out {root}.pem"
            ),
        );
    }
    openssl(dir, &format!("req -newkey {algorithm} -nodes -subj /CN=Stamps -keyout tsa.key -out tsa.csr"));
    let issue = "x509 -req -in tsa.csr -CA root.pem -CAkey root.key -set_serial 2 -extfile tsa.cnf";
    openssl(dir, &format!("{issue} -extensions stamping -out tsa.pem"));
    let key = SealKey::find(Some(dir), None, &|_| None).unwrap();
    seal::seal_file(&dir.join("tsa.cnf"), SubjectKind::File, None, None, &key).unwrap();
    (folder, key)
}

/// Asks once. The two functions may spoil the query and the reply on their way.
fn stamp(
    dir: &Path,
    root: &str,
    on_query: fn(&mut [u8]),
    on_reply: fn(&mut [u8]),
) -> oaf_trust::Result<Stamp> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, home) = (format!("http://user:hunter2@{}/", listener.local_addr().unwrap()), dir.to_owned());
    std::thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let head: Vec<_> =
            stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut query = vec![0; length.parse().unwrap()];
        stream.read_exact(&mut query).unwrap();
        on_query(&mut query);
        fs::write(home.join("query"), query).unwrap();
        openssl(&home, "ts -reply -config tsa.cnf -queryfile query -out reply");
        let mut reply = fs::read(home.join("reply")).unwrap();
        on_reply(&mut reply);
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", reply.len());
        stream.get_mut().write_all(&[head.as_bytes(), &reply].concat()).unwrap();
    });
    timestamp::request(&dir.join("tsa.cnf.seal.json"), &url, &dir.join(root))
}

#[test]
fn a_stamp_verifies_here_and_in_openssl_for_its_own_seal_only() {
    for algorithm in [EC, "rsa:2048"] {
        let (folder, key) = authority(algorithm);
        let dir = folder.path();
        let made = stamp(dir, "root.pem", |_| (), |_| ()).unwrap();
        assert_eq!(made.signer, "CN=Stamps");
        assert!(!made.tsa.contains("hunter2"));
        let verify = |certificate| timestamp::verify(&dir.join("tsa.cnf.seal.json"), &dir.join(certificate));
        assert_eq!(verify("root.pem").unwrap(), made);
        assert_eq!(verify("tsa.pem").unwrap(), made);
        assert_eq!(verify("other.pem").unwrap_err().code, "untrusted_tsa");
        assert_eq!(verify("tsa.cnf").unwrap_err().code, "no_pinned_tsa");
        openssl(
            dir,
            &format!(
                "ts -verify -token_in -in {} -digest {} -CAfile root.pem",
                made.tsr_file, made.seal_sha256
            ),
        );
        seal::verify(&dir.join("tsa.cnf"), None, &Registry::of(&key)).unwrap();
        seal::seal_file(&dir.join("tsa.cnf"), SubjectKind::Export, None, None, &key).unwrap();
        assert_eq!(verify("root.pem").unwrap_err().code, "timestamp_mismatch");
    }
}

#[test]
fn a_wrong_reply_is_refused_and_nothing_is_stored() {
    let (folder, _) = authority(EC);
    let dir = folder.path();
    let code = |root, on_query, on_reply| stamp(dir, root, on_query, on_reply).unwrap_err().code;
    assert_eq!(code("other.pem", |_| (), |_| ()), "untrusted_tsa");
    assert_eq!(code("root.pem", |query| query[30] ^= 1, |_| ()), "imprint_mismatch");
    assert_eq!(code("root.pem", |query| query[query.len() - 4] ^= 1, |_| ()), "nonce_mismatch");
    assert_eq!(code("root.pem", |query| query[4] = 9, |_| ()), "timestamp_failed");
    assert_eq!(code("root.pem", |_| (), |reply| reply[reply.len() - 1] ^= 1), "bad_signature");
    assert_eq!(code("root.pem", |_| (), |reply| reply.fill(b'<')), "malformed");
    let other_policy = |reply: &mut [u8]| {
        let at = reply.windows(5).position(|bytes| bytes == [6, 3, 42, 3, 4]).unwrap();
        reply[at + 4] = 5;
    };
    assert_eq!(code("root.pem", |_| (), other_policy), "content_mismatch");
    assert!(!dir.join("tsa.cnf.seal.tsr").exists() && !dir.join("tsa.cnf.seal.tsa.json").exists());
}
