-- +goose Up
-- The id is the name of the node that runs it.
CREATE TABLE control_planes (
    id            TEXT PRIMARY KEY,
    version       INTEGER NOT NULL,
    secrets       TEXT NOT NULL,
    uuid          TEXT NOT NULL UNIQUE,
    namespace     TEXT NOT NULL,
    name          TEXT NOT NULL,
    spec          TEXT NOT NULL,
    generation    INTEGER NOT NULL,
    desired_state TEXT NOT NULL,
    created       DATETIME NOT NULL
);
