-- +goose Up
CREATE TABLE control_plane_operations (
    id              TEXT PRIMARY KEY,
    status          TEXT NOT NULL,
    stage           TEXT NOT NULL,
    mode            TEXT NOT NULL,
    namespace       TEXT NOT NULL,
    name            TEXT NOT NULL,
    image           TEXT NOT NULL,
    controller_uuid TEXT NOT NULL,
    generation      INTEGER NOT NULL,
    container_id    TEXT NOT NULL,
    runtime_state   TEXT NOT NULL,
    error           TEXT,
    started_at      DATETIME NOT NULL,
    ended_at        DATETIME
);

CREATE TABLE image_jobs (
    id             TEXT PRIMARY KEY,
    status         TEXT NOT NULL,
    image          TEXT NOT NULL,
    registry_id    INTEGER NOT NULL,
    platform       TEXT NOT NULL,
    resolved_image TEXT NOT NULL,
    path           TEXT NOT NULL,
    loaded         TEXT,
    error          TEXT NOT NULL,
    started_at     DATETIME NOT NULL,
    ended_at       DATETIME
);

-- Each is one sealed JSON document.
CREATE TABLE records (
    id      TEXT PRIMARY KEY,
    secrets TEXT NOT NULL
);
