-- The tables of sqlite.sql and listed.rs, which explain them, and what several machines need besides.
CREATE TABLE openadapt_ledger (format bigint NOT NULL, secret bytea NOT NULL);

CREATE TABLE entries (position bigint PRIMARY KEY, request text NOT NULL, entry text NOT NULL);
CREATE INDEX ON entries (request, position);

CREATE TABLE reservations (
    fingerprint text, request text, position bigint NOT NULL,
    PRIMARY KEY (fingerprint, request)
);

CREATE TABLE intents (
    request text, store text, position bigint NOT NULL, since bigint NOT NULL, newest bigint NOT NULL,
    in_flight bigint NOT NULL,
    PRIMARY KEY (request, store)
);
CREATE INDEX ON intents (store, newest);
CREATE INDEX ON intents (store, in_flight);

CREATE TABLE credits (
    store text, row text, position bigint, request text NOT NULL,
    PRIMARY KEY (store, row, position)
);

CREATE TABLE baselines (request text PRIMARY KEY, bytes bytea NOT NULL);

CREATE TABLE listed_1 (
    name text, request text NOT NULL, fingerprint text, keying text NOT NULL,
    task text NOT NULL, content text NOT NULL, list text NOT NULL, row bigint NOT NULL,
    batch text NOT NULL, scope text NOT NULL, record text NOT NULL, rowid bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (name, fingerprint)
);
CREATE INDEX ON listed_1 (content);
CREATE INDEX ON listed_1 (list);

-- A writer begins by counting itself here, and so holds the row until it commits.
CREATE TABLE turns (turn bigint PRIMARY KEY, writes bigint NOT NULL);
INSERT INTO turns VALUES (1, 0), (2, 0);

-- The last hour's commits, for a writer that did not hear the answer to its own.
CREATE TABLE commits (token text PRIMARY KEY, turn bigint NOT NULL, at timestamptz NOT NULL DEFAULT now());
CREATE INDEX ON commits (at);

-- Who has held a request, and has neither let it go nor been proven gone. `request` is a keyed hash.
CREATE TABLE owners (
    request text, owner text, machine text NOT NULL, heard timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (request, owner)
);
