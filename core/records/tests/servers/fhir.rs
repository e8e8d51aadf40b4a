//! FHIR against fhirsnake, a third party's server. It has no SMART, so that part has a scripted server
//! here, with OpenSSL making the keys and checking the signatures.

use crate::programs::{Site, output};
use crate::support::*;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

#[test]
fn a_third_party_server_shows_a_write_over_tls() {
    let (certificates, mut site) = (Site::with_certificates(), Site::new());
    site.write(
        "resources/Observation/first.json",
        json!({"status": "final", "valueString": "Zoë"}).to_string(),
    );
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("fhirsnake");
    let python = || Command::new(environment.join("bin/python"));
    let package = output(python().args(["-c", "import fhirsnake; print(fhirsnake.__path__[0])"]));
    let mut server = python();
    server.current_dir(site.path("")).args(["-m", "uvicorn", "main:app", "--app-dir", package.trim()]);
    server.args(["--host", "127.0.0.1", "--port", &site.port.to_string()]);
    server.args([
        "--ssl-certfile",
        &certificates.path("server.pem"),
        "--ssl-keyfile",
        &certificates.path("server.key"),
    ]);
    site.serve(server, |site| TcpStream::connect(("127.0.0.1", site.port)).is_ok());

    let base = format!("https://127.0.0.1:{}", site.port);
    let untrusting = json!({"kind": "fhir", "base_url": base});
    assert_unreadable(list(&untrusting), "certificate");
    assert_eq!(list(&with(untrusting.clone(), json!({"verify_tls": false}))).unwrap()[0]["note"], "Zoë");
    let by_id =
        json!({"ca_file": certificates.path("ca.pem"), "search_param_exprs": {"_id": {"param": "id"}}});
    let read = || list_with(&with(untrusting.clone(), by_id.clone()), &[("id", "second")]);
    assert_eq!(read(), Ok(json!([])));

    let written =
        json!({"resourceType": "Observation", "id": "second", "subject": {"reference": "Patient/9"}});
    let post = "import http.client, ssl, sys
_, port, body, ca = sys.argv
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.load_verify_locations(ca)
server = http.client.HTTPSConnection('127.0.0.1', int(port), context=context)
server.request('POST', '/Observation', body, {'Content-Type': 'application/json'})
assert server.getresponse().status == 200";
    output(python().args([
        "-c",
        post,
        &site.port.to_string(),
        &written.to_string(),
        &certificates.path("ca.pem"),
    ]));
    assert_eq!(
        read(),
        Ok(json!([{"id": "second", "patient": "Patient/9", "status": null, "note": null, "code": null}]))
    );
}

/// Issues `token-1`, `token-2` and so on, and takes all but the first, as if that had been revoked.
fn smart_server() -> Server {
    let mut issued = 0;
    Server::start(move |request| match request.target.as_str() {
        "/.well-known/smart-configuration" => {
            ok(json!({"token_endpoint": format!("http://{}/token", request.headers["host"])}))
        }
        "/token" => {
            issued += 1;
            ok(json!({"access_token": format!("token-{issued}"), "expires_in": 3600}))
        }
        _ if request.headers["authorization"] == "Bearer token-1" => reply(401, "", ""),
        _ => ok(json!({"resourceType": "Bundle", "total": 0})),
    })
}

/// The numbers that `openssl pkey -text` prints, by their labels.
fn key_parts(site: &Site, file: &str) -> BTreeMap<String, Vec<u8>> {
    let (mut parts, mut label) = (BTreeMap::<_, Vec<u8>>::new(), String::new());
    for line in site.run(&format!("openssl pkey -in {file} -text -noout")).lines() {
        match line.strip_prefix("    ") {
            Some(digits) => {
                parts.entry(label.clone()).or_default().extend(hex::decode(digits.replace(':', "")).unwrap())
            }
            None => label = line.replace(':', ""),
        }
    }
    parts
}

fn jwks(site: &Site) -> Value {
    let (rsa, ec) = (key_parts(site, "rsa.pem"), key_parts(site, "ec.pem"));
    let text = |bytes: &[u8]| URL_SAFE_NO_PAD.encode(bytes);
    let labels = "n=modulus d=privateExponent p=prime1 q=prime2 dp=exponent1 dq=exponent2 qi=coefficient";
    let numbers = labels
        .split(' ')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, label)| (name, text(&rsa[label])));
    json!({"keys": [
        with(numbers.collect(), json!({"kty": "RSA", "kid": "rsa", "e": "AQAB"})),
        {"kty": "EC", "kid": "ec", "d": text(&ec["priv"]), "x": text(&ec["pub"][1..49]), "y": text(&ec["pub"][49..])},
    ]})
}

fn verify_with_openssl(site: &Site, key: &str, signed: &str, signature: &[u8]) {
    site.write("signed", signed);
    site.write("signature", signature);
    if key == "ec" {
        let [r, s] = [&signature[..48], &signature[48..]].map(hex::encode);
        site.write("pair", format!("asn1=SEQUENCE:pair\n[pair]\nr=INTEGER:0x{r}\ns=INTEGER:0x{s}\n"));
        site.run("openssl asn1parse -genconf pair -out signature");
    }
    assert!(
        site.run(&format!("openssl dgst -sha384 -prverify {key}.pem -signature signature signed"))
            .contains("OK")
    );
}

#[test]
fn smart_signs_with_every_form_of_key_and_renews_a_revoked_token() {
    let site = Site::new();
    site.run("openssl genpkey -algorithm RSA -out rsa.pem");
    site.run("openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384 -out ec.pem");
    for key in ["rsa", "ec"] {
        site.run(&format!("openssl pkey -in {key}.pem -traditional -out {key}-old.pem"));
        site.run(&format!("openssl pkey -in {key}.pem -aes256 -passout pass:{SECRET} -out {key}-sealed.pem"));
    }
    site.write("jwks", jwks(&site).to_string());
    for (key, algorithm) in [("rsa", "RS384"), ("ec", "ES384")] {
        let files = ["", "-old", "-sealed"]
            .map(|form| json!({"private_key_file": site.path(&format!("{key}{form}.pem"))}));
        for source in files.into_iter().chain([json!({"jwks_file": site.path("jwks")})]) {
            let server = smart_server();
            let smart = json!({"client_id": "us", "scope": "system/*.rs", "kid": key, "timeout_s": 120,
                "private_key_password_env": SECRET_VARIABLE});
            let keys = json!({"kind": "fhir", "base_url": server.url, "smart_backend": with(smart, source)});
            let mut source = open(&keys).unwrap();
            for _ in 0..2 {
                assert_eq!(records(&source.read(&[], true, &params(&[])).unwrap().everything[0]), json!([]));
            }
            let seen = server.seen();
            let targets = Vec::from_iter(seen.iter().skip(1).map(|request| request.target.as_str()));
            assert_eq!(targets, ["/token", "/Observation", "/token", "/Observation", "/Observation"]);
            let form: BTreeMap<_, _> =
                url::form_urlencoded::parse(seen[1].body.as_bytes()).into_owned().collect();
            assert_eq!((&*form["grant_type"], &*form["scope"]), ("client_credentials", "system/*.rs"));
            let (signed, signature) = form["client_assertion"].rsplit_once('.').unwrap();
            verify_with_openssl(&site, key, signed, &URL_SAFE_NO_PAD.decode(signature).unwrap());
            let part = |text| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text).unwrap()).unwrap();
            let parts: Vec<Value> = signed.split('.').map(part).collect();
            assert_eq!(parts[0], json!({"alg": algorithm, "kid": key, "typ": "JWT"}));
            assert_eq!(
                json!([parts[1]["iss"], parts[1]["sub"], parts[1]["aud"]]),
                json!(["us", "us", server.url + "/token"])
            );
        }
    }
    let smart = json!({"client_id": "us", "scope": "system/*.read", "kid": "k", "private_key_file": site.path("ec.pem")});
    assert_config(
        open(&json!({"kind": "fhir", "base_url": "http://fhir.example", "smart_backend": smart})),
        "https",
    );
}
