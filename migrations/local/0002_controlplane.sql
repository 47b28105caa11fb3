-- +goose Up
CREATE TABLE control_plane_observations (
    id                  TEXT PRIMARY KEY,
    observed_generation INTEGER NOT NULL,
    state               TEXT NOT NULL,
    state_since         DATETIME NOT NULL,
    obstacle            TEXT NOT NULL,
    pulling             TEXT NOT NULL,
    secrets             TEXT NOT NULL,
    release_generation  INTEGER NOT NULL,
    release_image       TEXT NOT NULL,
    container_id        TEXT NOT NULL,
    started_digest      TEXT NOT NULL,
    restarts            INTEGER NOT NULL,
    failures            INTEGER NOT NULL,
    failure             TEXT NOT NULL,
    last_log            TEXT,
    retry_at            DATETIME
);
