-- +goose Up
-- The id is the name of the node that runs it.
CREATE TABLE control_planes (
    id             TEXT PRIMARY KEY,
    version        INTEGER NOT NULL,
    secrets        TEXT NOT NULL,
    uuid           TEXT NOT NULL UNIQUE,
    namespace      TEXT NOT NULL,
    name           TEXT NOT NULL,
    spec           TEXT NOT NULL,
    generation     INTEGER NOT NULL,
    rebuild        INTEGER NOT NULL,
    applied_digest TEXT NOT NULL,
    desired_state  TEXT NOT NULL,
    created        DATETIME NOT NULL
);

-- The id is the deployment's UUID, a slash and the generation.
CREATE TABLE control_plane_revisions (
    id         TEXT PRIMARY KEY,
    version    INTEGER NOT NULL,
    secrets    TEXT NOT NULL,
    uuid       TEXT NOT NULL,
    generation INTEGER NOT NULL,
    spec       TEXT NOT NULL,
    cause      TEXT NOT NULL,
    author     TEXT NOT NULL,
    created    DATETIME NOT NULL
);

CREATE TABLE registries (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    secrets TEXT NOT NULL,
    spec    TEXT NOT NULL
);
