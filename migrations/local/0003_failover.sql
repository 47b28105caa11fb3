-- +goose Up
-- What this node has fenced without quorum, until the cluster has been told.
CREATE TABLE self_fences (
    plan     TEXT PRIMARY KEY,
    epoch    INTEGER NOT NULL,
    at       DATETIME NOT NULL,
    verified INTEGER NOT NULL,
    outcome  TEXT NOT NULL
);
