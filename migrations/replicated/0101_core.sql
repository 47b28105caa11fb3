-- +goose Up
CREATE TABLE guards (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL
);

CREATE TABLE keys (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    wrapped BLOB NOT NULL
);

CREATE TABLE nodes (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    site    TEXT NOT NULL,
    build   TEXT NOT NULL,
    format  INTEGER NOT NULL,
    address TEXT NOT NULL,
    joined  INTEGER NOT NULL,
    grace   INTEGER NOT NULL
);

-- The id is the hash of the invite's secret.
CREATE TABLE invites (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    expires DATETIME NOT NULL,
    made_by TEXT NOT NULL,
    used_by TEXT NOT NULL,
    nonce   TEXT NOT NULL
);

-- The newest link of each hash chain. It outlives the records that retention removes.
CREATE TABLE chains (
    name TEXT PRIMARY KEY,
    seq  INTEGER NOT NULL,
    hash TEXT NOT NULL
);

-- The hash covers body. The columns to filter by derive from it, so they cannot disagree with it.
CREATE TABLE audit (
    seq     INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    hash    TEXT NOT NULL,
    body    TEXT NOT NULL,
    actor   TEXT AS (body ->> 'actor'),
    action  TEXT AS (body ->> 'action'),
    object  TEXT AS (body ->> 'object'),
    outcome TEXT AS (body ->> 'outcome'),
    topic   TEXT AS (body ->> 'topic'),
    at      REAL AS (unixepoch(body ->> 'time', 'subsec'))
);
CREATE INDEX audit_by_object ON audit (object);
CREATE INDEX audit_announced ON audit (seq) WHERE topic IS NOT NULL;

-- The last record that retention removed.
CREATE TABLE audit_checkpoints (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    hash    TEXT NOT NULL
);
