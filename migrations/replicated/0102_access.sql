-- +goose Up
CREATE TABLE users (
    id            TEXT PRIMARY KEY,
    version       INTEGER NOT NULL,
    name          TEXT NOT NULL,
    kind          TEXT NOT NULL,
    role          TEXT NOT NULL,
    password_hash TEXT NOT NULL,
    disabled      INTEGER NOT NULL,
    generation    INTEGER NOT NULL,
    created       DATETIME NOT NULL,
    since         DATETIME NOT NULL
);
CREATE UNIQUE INDEX users_by_name ON users (name) WHERE kind != 'oidc';

CREATE TABLE tokens (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    name    TEXT NOT NULL,
    hash    TEXT NOT NULL UNIQUE,
    account TEXT NOT NULL,
    owner   TEXT NOT NULL,
    role    TEXT NOT NULL,
    scope   TEXT NOT NULL,
    sponsor TEXT NOT NULL,
    created DATETIME NOT NULL,
    expires DATETIME
);
CREATE INDEX tokens_by_account ON tokens (account);
CREATE INDEX tokens_by_scope ON tokens (scope);

CREATE TABLE revoked_sessions (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    expires DATETIME NOT NULL
);

CREATE TABLE policies (
    id       TEXT PRIMARY KEY,
    version  INTEGER NOT NULL,
    spec     TEXT NOT NULL,
    named_at TEXT
);

CREATE TABLE approvals (
    id           TEXT PRIMARY KEY,
    version      INTEGER NOT NULL,
    kind         TEXT NOT NULL,
    subject      TEXT NOT NULL,
    digest       TEXT NOT NULL,
    summary      TEXT NOT NULL,
    diff         TEXT NOT NULL,
    risks        TEXT,
    reason       TEXT NOT NULL,
    required     INTEGER NOT NULL,
    state        TEXT NOT NULL,
    requester    TEXT NOT NULL,
    requested_by TEXT NOT NULL,
    requested_at DATETIME NOT NULL,
    expires_at   DATETIME,
    decisions    TEXT,
    comments     TEXT,
    closed_at    DATETIME
);
CREATE INDEX approvals_by_subject ON approvals (kind, subject, state);
CREATE INDEX approvals_by_state ON approvals (state, requested_at);
CREATE UNIQUE INDEX approvals_one_pending ON approvals (kind, subject) WHERE state = 'pending';
CREATE INDEX approvals_by_expiry ON approvals (expires_at) WHERE state = 'pending' AND expires_at IS NOT NULL;

-- What a pending request needs to take its step.
CREATE TABLE approval_payloads (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    secrets TEXT NOT NULL,
    content TEXT NOT NULL
);

CREATE TABLE webhooks (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    secrets TEXT NOT NULL,
    spec    TEXT NOT NULL
);

-- How far each webhook has come through the audit trail.
CREATE TABLE webhook_cursors (
    id        TEXT PRIMARY KEY,
    version   INTEGER NOT NULL,
    seq       INTEGER NOT NULL,
    failure   TEXT NOT NULL,
    delivered DATETIME
);
