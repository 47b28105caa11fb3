-- +goose Up
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE audit_spool (
    seq  INTEGER PRIMARY KEY,
    id   TEXT NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE sign_in_links (
    hash    TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    expires DATETIME NOT NULL
);

-- Sign-outs that wait for quorum.
CREATE TABLE sign_outs (
    id      TEXT PRIMARY KEY,
    expires DATETIME NOT NULL
);

CREATE TABLE local_secrets (
    id      TEXT PRIMARY KEY,
    secrets TEXT NOT NULL,
    set_by  TEXT NOT NULL,
    set_at  DATETIME NOT NULL
);
