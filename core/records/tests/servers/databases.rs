//! The same story on PostgreSQL and MariaDB. The reader's account may write, so only we hold it back.

use crate::programs::{Site, output};
use crate::support::*;
use oaf_engine::value::equals;
use oaf_model::records::Reference;
use serde_json::{Value, json};

const CLINIC: &str = "
    CREATE TABLE patients (id INTEGER PRIMARY KEY, mrn VARCHAR(20) UNIQUE, name TEXT, born DATE);
    CREATE TABLE claims (line INTEGER, patient INTEGER, amount NUMERIC(30, 2), rate FLOAT4, paid BOOLEAN,
        PRIMARY KEY (patient, line), FOREIGN KEY (patient) REFERENCES patients (id));
    CREATE VIEW shown AS SELECT id FROM patients;
    INSERT INTO patients VALUES (1, '071', 'Zoë 😀', '1980-02-01'), (2, '71', '50% O''Neil', NULL);
    INSERT INTO claims VALUES (1, 2, 20.50, 19.95, TRUE), (2, 2, 12345678901234567890.10, NULL, FALSE);";

fn keys(site: &Site, driver: &str, more: Value) -> Value {
    let arguments =
        with(json!({"host": "127.0.0.1", "port": site.port, "user": "reader", "database": "app"}), more);
    json!({"kind": "sql", "sql_driver": driver, "sql_connect_args": arguments, "sql_password_env": SECRET_VARIABLE})
}

fn selecting(keys: &Value, sql: &str) -> Value {
    with(keys.clone(), json!({"sql_query": sql}))
}

#[test]
fn postgresql() {
    let mut site = Site::with_certificates();
    site.run("initdb -D data -U admin -E UTF8 --no-locale --no-sync");
    let rules = "local all all trust\nhostssl all holder 127.0.0.1/32 cert\nhostssl all reader 127.0.0.1/32 scram-sha-256";
    site.write("data/pg_hba.conf", rules);
    let (port, here) = (site.port, site.path(""));
    let server = site.command(&format!(
        "postgres -D data -h 127.0.0.1 -p {port} -k {here} -F -c ssl=on -c ssl_cert_file=../server.pem \
         -c ssl_key_file=../server.key -c ssl_ca_file=../ca.pem -c DateStyle=German -c TimeZone=UTC"
    ));
    let is_ready = format!("pg_isready -q -h {here} -p {port} -U admin -d postgres");
    site.serve(server, |site| site.command(&is_ready).status().unwrap().success());
    let psql = |database: &str, sql: &str| {
        let line = format!("psql -XAt -h {here} -p {port} -U admin -d {database} -c");
        output(site.command(&line).arg(sql).env("PGCLIENTENCODING", "UTF8"))
    };
    psql(
        "postgres",
        &format!("CREATE USER reader SUPERUSER PASSWORD '{SECRET}'; CREATE USER holder SUPERUSER"),
    );
    psql("postgres", "CREATE DATABASE app");
    psql("postgres", "CREATE DATABASE old ENCODING LATIN1 TEMPLATE template0");
    psql("old", "CREATE TABLE old (name TEXT); INSERT INTO old VALUES ('Zoë')");
    psql("app", CLINIC);
    let trusting = json!({"sslrootcert": site.path("ca.pem")});
    let app = keys(&site, "psycopg", trusting.clone());

    reads_tables(&app);
    runs_its_own_query(&app);
    checks_who_it_talks_to(&site, "postgres", "sslrootcert");
    narrows_in_an_old_encoding(&keys(&site, "psycopg2", with(trusting, json!({"database": "old"}))));
    psql("app", "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM claims RETURNING 1'");
    for sql in
        ["SELECT wipe()", "WITH d AS (DELETE FROM claims RETURNING *) SELECT * FROM d", "SELECT 1 INTO made"]
    {
        assert_config(list(&selecting(&app, sql)), "may only read");
    }
    assert_eq!(psql("app", "SELECT count(*) FROM claims").trim(), "2");
    assert_unreadable(
        list(&with(selecting(&app, "SELECT pg_sleep(60)"), json!({"timeout_s": 1}))),
        "in time",
    );
    let by_number = with(selecting(&app, "SELECT 1 WHERE 1 = :n"), json!({"sql_query_params": {"n": "Ann"}}));
    assert!(!assert_unreadable(list(&by_number), "22P02").contains("Ann"));

    psql(
        "app",
        r#"CREATE SCHEMA "Other"; CREATE TABLE "Other"."a b" AS SELECT '2026-03-04 10:30+01'::timestamptz AS at,
           '\x0aff'::bytea AS bytes, '{"a": [1]}'::jsonb AS doc, 'x'::char(3) AS code, 'NaN'::numeric AS nan,
           'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid AS id, ARRAY[1, 2] AS list"#,
    );
    let expected = json!([{"at": "2026-03-04T09:30:00+00:00", "bytes": "0x0aff", "doc": {"a": [1]}, "code": "x",
        "nan": "NaN", "id": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "list": "{1,2}"}]);
    for name in ["at", "bytes", "code", "id", "list", "nan"] {
        let found = table(&app, "Other.a b", &[(name, expected[0][name].as_str().unwrap())]).unwrap();
        assert_eq!(records(&found), expected, "{name}");
    }
    assert!(table(&app, "Other.a b", &[("id", "no uuid")]).unwrap().rows.is_empty());

    let dsn = format!("host = '{here}' port={port} user=admin dbname=app");
    let by_socket = json!({"kind": "sql", "sql_driver": "psycopg", "sql_connect_args": {"conninfo": dsn}});
    assert_eq!(table(&by_socket, "shown", &[]).unwrap().rows.len(), 2);
    let url = format!(
        "postgres://holder@127.0.0.1:{port}/app?sslrootcert={here}ca.pem&sslcert={here}client.pem&sslkey={here}client.key"
    );
    let by_url = json!(oaf_records::shorthand(&url).unwrap().unwrap());
    assert_eq!(table(&by_url, "shown", &[]).unwrap().rows.len(), 2);
    assert_eq!(open(&by_url).unwrap().identity(), open(&app).unwrap().identity());
    site.stop();
    assert_unreadable(table(&app, "claims", &[]), "could not be reached");
}

#[test]
fn mariadb() {
    let mut site = Site::with_certificates();
    let (port, here) = (site.port, site.path(""));
    let small = format!("--no-defaults --datadir={here}data --innodb-log-file-size=8M");
    site.run(&format!("mariadb-install-db {small} --auth-root-authentication-method=normal --skip-test-db"));
    let server = site.command(&format!(
        "mariadbd {small} --bind-address=127.0.0.1 --port={port} --socket={here}socket --skip-name-resolve \
         --ssl-cert={here}server.pem --ssl-key={here}server.key --ssl-ca={here}ca.pem"
    ));
    let client =
        format!("mariadb --no-defaults -N -u root -S {here}socket --default-character-set=utf8mb4 -e");
    site.serve(server, |site| site.command(&client).arg("SELECT 1").output().unwrap().status.success());
    let sql = |sql: &str| output(site.command(&client).arg(sql));
    sql(&format!(
        "CREATE USER reader@'127.0.0.1' IDENTIFIED BY '{SECRET}' REQUIRE SSL; GRANT ALL ON *.* TO reader@'127.0.0.1';
         CREATE USER holder@'127.0.0.1' REQUIRE X509; GRANT SELECT ON app.* TO holder@'127.0.0.1';
         CREATE DATABASE old CHARSET latin1; CREATE TABLE old.old (name TEXT); INSERT INTO old.old VALUES ('Zoë');
         CREATE DATABASE app CHARSET utf8mb4; USE app; {CLINIC} SET GLOBAL sql_select_limit = 1"
    ));
    let trusting = json!({"ssl": {"ca": site.path("ca.pem")}, "charset": "utf8mb4"});
    let app = keys(&site, "pymysql", trusting.clone());

    reads_tables(&app);
    runs_its_own_query(&app);
    checks_who_it_talks_to(&site, "mysql", "ssl_ca");
    narrows_in_an_old_encoding(&keys(&site, "MySQLdb", with(trusting, json!({"database": "old"}))));
    sql("DELIMITER //\nCREATE FUNCTION app.wipe() RETURNS INT BEGIN DELETE FROM app.claims; RETURN 1; END//");
    let dump = format!("SELECT * FROM claims INTO OUTFILE '{here}dump'");
    for sql in ["SELECT wipe()", "OPTIMIZE TABLE claims", &dump] {
        assert_config(list(&selecting(&app, sql)), "may only read");
    }
    assert_eq!(sql("SELECT count(*) FROM app.claims").trim(), "2");
    assert!(!std::path::Path::new(&site.path("dump")).exists());
    assert_unreadable(list(&with(selecting(&app, "SELECT SLEEP(60)"), json!({"timeout_s": 1}))), "in time");

    sql("CREATE TABLE app.`a``b` (at DATETIME(3), bytes VARBINARY(4), span TIME, flag BIT(2), pick ENUM('x'));
         INSERT INTO app.`a``b` VALUES ('2026-03-04 10:30:00.5', x'0aff', '-25:00:01', 2, 'x')");
    let expected = json!([{"at": "2026-03-04T10:30:00.500000", "bytes": "0x0aff", "span": "-25:00:01", "flag": 2, "pick": "x"}]);
    for name in ["at", "bytes", "span", "pick"] {
        let found = table(&app, "a`b", &[(name, expected[0][name].as_str().unwrap())]).unwrap();
        assert_eq!(records(&found), expected, "{name}");
    }

    let url = format!(
        "mysql://holder@127.0.0.1:{port}/app?ssl_ca={here}ca.pem&ssl_cert={here}client.pem&ssl_key={here}client.key"
    );
    let by_socket = format!("mysql://root@localhost/app?unix_socket={here}socket");
    for url in [url, by_socket] {
        assert_eq!(
            table(&json!(oaf_records::shorthand(&url).unwrap().unwrap()), "shown", &[]).unwrap().rows.len(),
            2
        );
    }
    site.stop();
    assert_unreadable(table(&app, "claims", &[]), "could not be reached");
}

fn reads_tables(app: &Value) {
    let reading = everything(app);
    assert_eq!(names(&reading), ["claims", "patients"]);
    let claims = &reading.everything[0];
    assert_eq!(claims.key, ["patient", "line"]);
    assert_eq!(
        claims.references,
        [Reference { column: "patient".into(), table: "patients".into(), to: "id".into() }]
    );
    let amounts = column(claims, "amount");
    assert_eq!((&amounts[0], column(claims, "rate")), (&json!(20.5), json!([19.95, null])));
    assert!(equals("12345678901234567890.1", &amounts[1]) && !equals("12345678901234567890.11", &amounts[1]));
    assert!(equals("true", &column(claims, "paid")[0]));

    let ids = |name, text| column(&table(app, "patients", &[(name, text)]).unwrap(), "id");
    for (name, text) in
        [("mrn", "071"), ("id", "1.0"), ("name", "Zoe\u{308} 😀"), ("born", "1980-02-01T00:00")]
    {
        assert_eq!(ids(name, text), json!([1]), "{name}");
    }
    for (name, text) in [("id", "K-1"), ("id", "99999999999999999999"), ("mrn", "' OR ''='")] {
        assert_eq!(ids(name, text), json!([]), "{name}");
    }
    assert!(ids("born", "").as_array().unwrap().contains(&json!(2)));
    assert_eq!(
        column(&table(app, "claims", &[("amount", "20.500"), ("patient", "2")]).unwrap(), "line"),
        json!([1])
    );
    assert_config(table(app, "patient", &[]), "its tables are: claims, patients");
    assert_config(table(app, "patients", &[("nrm", "1")]), "no column `nrm`");
}

fn runs_its_own_query(app: &Value) {
    let values = json!({"sql_query_params": {"m": {"param": "member"}, "n": "2"}});
    let queries = [
        "SELECT id, ':m;' AS x FROM patients /* :n */ WHERE mrn = %(m)s AND id = %(n)s AND name LIKE '50%%';",
        "-- it's one\nWITH p AS (SELECT * FROM patients WHERE mrn = :m) SELECT id, ':m;' AS x FROM p WHERE id IN (:n, :n) -- end",
    ];
    for sql in queries {
        let keys = with(selecting(app, sql), values.clone());
        assert_eq!(list_with(&keys, &[("member", "71")]), Ok(json!([{"id": 2, "x": ":m;"}])), "{sql}");
        assert_eq!(list_with(&keys, &[("member", "' OR ''='")]), Ok(json!([])));
    }
    assert_config(list(&selecting(app, "SELECT nrm FROM patients")), "nrm");
    assert_config(open(&selecting(app, "SELECT %(m)s")), "add `m`");
    for sql in ["DELETE FROM claims", "SELECT 1; DELETE FROM claims"] {
        assert_config(open(&selecting(app, sql)), "may only read");
    }
}

/// The server takes this user only over TLS, and its certificate is for 127.0.0.1.
fn checks_who_it_talks_to(site: &Site, driver: &str, ca_key: &str) {
    let read = |arguments, more| table(&with(keys(site, driver, arguments), more), "shown", &[]);
    let trusting = json!({ca_key: site.path("ca.pem")});
    assert_config(read(json!({"sslmode": "disable"}), json!({})), "refused the sign-in");
    assert_config(read(json!({"sslmode": "require"}), json!({})), "not trusted");
    assert_config(read(json!({ca_key: site.path("other.pem")}), json!({})), "not trusted");
    assert_config(read(with(trusting.clone(), json!({"host": "localhost"})), json!({})), "not trusted");
    assert_config(read(trusting, json!({"sql_password_env": "CARGO_PKG_VERSION"})), "refused the sign-in");
    assert_eq!(read(json!({"sslmode": "require"}), json!({"verify_tls": false})).unwrap().rows.len(), 2);
    assert_eq!(read(json!({}), json!({"ca_file": site.path("ca.pem")})).unwrap().rows.len(), 2);
}

fn narrows_in_an_old_encoding(old: &Value) {
    assert_eq!(records(&table(old, "old", &[("name", "Zoe\u{308}")]).unwrap()), json!([{"name": "Zoë"}]));
}
