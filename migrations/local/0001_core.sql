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
    hash       TEXT PRIMARY KEY,
    credential TEXT NOT NULL,
    expires    DATETIME NOT NULL
);
