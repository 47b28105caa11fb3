-- Format 0: what a node needs before it can apply its first entry.

-- +goose Up
CREATE TABLE position (
    applied INTEGER NOT NULL,
    format  INTEGER NOT NULL
);
INSERT INTO position VALUES (0, 0);

CREATE TABLE requests (
    applied INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE
);
