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
    format  INTEGER NOT NULL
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
    outcome TEXT AS (body ->> 'outcome')
);
CREATE INDEX audit_by_object ON audit (object);

CREATE TABLE approvals (
    id           TEXT PRIMARY KEY,
    version      INTEGER NOT NULL,
    kind         TEXT NOT NULL,
    subject      TEXT NOT NULL,
    digest       TEXT NOT NULL,
    summary      TEXT NOT NULL,
    diff         TEXT NOT NULL,
    risks        TEXT,
    state        TEXT NOT NULL,
    requested_by TEXT NOT NULL,
    requested_at DATETIME NOT NULL,
    decisions    TEXT,
    closed_at    DATETIME
);
CREATE INDEX approvals_by_subject ON approvals (kind, subject, state);
CREATE INDEX approvals_by_state ON approvals (state, requested_at);
CREATE UNIQUE INDEX approvals_one_pending ON approvals (kind, subject) WHERE state = 'pending';

CREATE TABLE tokens (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    name    TEXT NOT NULL,
    hash    TEXT NOT NULL UNIQUE,
    owner   TEXT NOT NULL,
    role    TEXT NOT NULL
);

CREATE TABLE revoked_sessions (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    expires DATETIME NOT NULL
);
