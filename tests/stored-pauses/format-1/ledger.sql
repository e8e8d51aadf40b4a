PRAGMA application_id = 1329677900;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE baselines (request TEXT PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
INSERT INTO "baselines" VALUES('r-12outset',CAST('{"format":1,"store":"sqlite:@STORE@","since":1,"at_ms":1798520513120,"lengths":[129,129]}' || X'0A025b7b226e616d65223a2263616c6c73222c226b6579223a5b226964225d2c22726f775f636f756e74223a302c2273656c6563746564223a5b5b5d5d2c2272656c61746564223a5b5d2c2263656c6c73223a7b7d2c22746f74616c73223a7b226964223a302c226d656d6265725f6964223a302c22746f706963223a307d7d5d0a025b7b226e616d65223a2263616c6c73222c226b6579223a5b226964225d2c22726f775f636f756e74223a302c2273656c6563746564223a5b5b5d5d2c2272656c61746564223a5b5d2c2263656c6c73223a7b7d2c22746f74616c73223a7b226964223a302c226d656d6265725f6964223a302c22746f706963223a307d7d5d0a' AS BLOB));
CREATE TABLE credits (
    store TEXT NOT NULL,
    row TEXT NOT NULL,
    position INTEGER NOT NULL,
    request TEXT NOT NULL,
    PRIMARY KEY (store, row, position)
) STRICT, WITHOUT ROWID;
INSERT INTO "credits" VALUES('sqlite:@STORE@','claims/2843117f5876a8fe',5,'r-1');
INSERT INTO "credits" VALUES('sqlite:@STORE@','claims/2843117f5876a8fe@e0fedc742336f010',5,'r-1');
CREATE TABLE entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    request TEXT NOT NULL,
    entry TEXT NOT NULL
) STRICT;
INSERT INTO "entries" VALUES(1,'r-1','{"entry":"reserved","fingerprint":"e1100af103a0cf90ce832347c71edbd1f1d4f2dfa0cf67d93034cd21fd7a6095","run_dir":"@HERE@/run-1"}');
INSERT INTO "entries" VALUES(2,'r-1','{"entry":"intent","intent":{"step_id":"step_005","app":"@APP@","store":"sqlite:@STORE@","effects":[{"kind":"record_written","match":{"amount":{"literal":"20.50","param":null},"member_id":{"literal":"2","param":null},"note":{"literal":"Knee brace","param":null},"state":{"literal":"(any value)","param":null,"form":"present"}},"field":null,"value":null,"expected_count":1,"new_records":[],"identity_field":"id","idempotency_key":null,"key_field":"key","count_new_only":true,"forbid_collateral_loss":true,"risk":"irreversible","probe":null,"timeout_s":5.0,"needs_operator_confirmation":false,"readback":null,"table":"claims","keyed_by":["member_id"]}],"audit":{"allowed":[]},"known_rows":[],"since":1,"at_ms":1798520519562}}');
INSERT INTO "entries" VALUES(3,'r-1','{"entry":"delivered","delivery":{"state":"sent","status":303}}');
INSERT INTO "entries" VALUES(4,'r-1','{"entry":"reached","reached":{"url":"@APP@/members/2","facts":{"name":"Ben Otero"}}}');
INSERT INTO "entries" VALUES(5,'r-1','{"entry":"judged","judgement":{"verdict":"confirmed","reason":"the store shows the save","write_is_right":true,"effects":[{"kind":"record_written","claim":"In claims, there is exactly 1 new row with amount = \"20.50\", member_id = \"2\", note = \"Knee brace\", state = anything but empty","verdict":"confirmed","observed":"present","observed_count":1,"reason":"the store shows it","fields":[{"field":"amount","expected":"20.50","observed":"20.5","matched":true},{"field":"member_id","expected":"2","observed":"2","matched":true},{"field":"note","expected":"Knee brace","observed":"Knee brace","matched":true},{"field":"state","expected":"(any value)","observed":"(any value)","matched":true}]}],"audited":true,"unexpected":[],"side_effects":[],"unreadable":false,"others":{"compared":5,"collateral":0,"unattributed":0,"on_target":0,"concurrent":0,"kinds":[],"fields":[]}},"credited":["claims/2843117f5876a8fe","claims/2843117f5876a8fe@e0fedc742336f010"]}');
INSERT INTO "entries" VALUES(6,'r-12','{"entry":"reserved","fingerprint":"20eb76ec36d342bb6c31888b4e9545bb4aab0dbae8b590f2133f3b83beeecd1f","run_dir":"@HERE@/run-1"}');
INSERT INTO "entries" VALUES(7,'r-12','{"entry":"stopped","stop":{"kind":"declined","reason":"the save was not approved","expected":"","found":[]}}');
CREATE TABLE intents (
    request TEXT NOT NULL,
    store TEXT NOT NULL,
    position INTEGER NOT NULL,
    since INTEGER NOT NULL,
    newest INTEGER NOT NULL,
    in_flight INTEGER NOT NULL,
    PRIMARY KEY (request, store)
) STRICT, WITHOUT ROWID;
INSERT INTO "intents" VALUES('r-1','sqlite:@STORE@',2,1,5,0);
CREATE TABLE reservations (
    fingerprint TEXT NOT NULL,
    request TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (fingerprint, request)
) STRICT, WITHOUT ROWID;
INSERT INTO "reservations" VALUES('20eb76ec36d342bb6c31888b4e9545bb4aab0dbae8b590f2133f3b83beeecd1f','r-12',6);
INSERT INTO "reservations" VALUES('e1100af103a0cf90ce832347c71edbd1f1d4f2dfa0cf67d93034cd21fd7a6095','r-1',1);
CREATE TABLE secret (key BLOB NOT NULL) STRICT;
INSERT INTO "secret" VALUES(X'117643D817CA0B4109B456FF9BB36AFE88AE13669EBCD6F1D1D1B2509380F3BE');
CREATE INDEX entries_by_request ON entries (request, position);
CREATE INDEX intents_by_newest ON intents (store, newest);
CREATE INDEX intents_in_flight ON intents (store, in_flight);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('entries',7);
COMMIT;
