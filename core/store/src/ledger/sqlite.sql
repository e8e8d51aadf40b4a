CREATE TABLE secret (key BLOB NOT NULL) STRICT;

-- The log. Rows are never removed, and changed only to blank record values.
-- Every table below is derived from it or kept beside it.
CREATE TABLE entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    request TEXT NOT NULL,
    entry TEXT NOT NULL
) STRICT;
CREATE INDEX entries_by_request ON entries (request, position);

-- The first time that a request was reserved with a fingerprint.
CREATE TABLE reservations (
    fingerprint TEXT NOT NULL,
    request TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (fingerprint, request)
) STRICT, WITHOUT ROWID;

-- A request's latest intent on each store, with the position and state of its newest entry.
CREATE TABLE intents (
    request TEXT NOT NULL,
    store TEXT NOT NULL,
    position INTEGER NOT NULL,
    since INTEGER NOT NULL,
    newest INTEGER NOT NULL,
    in_flight INTEGER NOT NULL,
    PRIMARY KEY (request, store)
) STRICT, WITHOUT ROWID;
CREATE INDEX intents_by_newest ON intents (store, newest);
CREATE INDEX intents_in_flight ON intents (store, in_flight);

CREATE TABLE credits (
    store TEXT NOT NULL,
    row TEXT NOT NULL,
    position INTEGER NOT NULL,
    request TEXT NOT NULL,
    PRIMARY KEY (store, row, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE baselines (request TEXT PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
