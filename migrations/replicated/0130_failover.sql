-- +goose Up
CREATE TABLE controllers (
    id       TEXT PRIMARY KEY,
    version  INTEGER NOT NULL,
    category TEXT NOT NULL,
    config   TEXT NOT NULL,
    manifest TEXT
);

-- A controller has a row here only while it is failing.
CREATE TABLE controller_failures (
    id               TEXT PRIMARY KEY,
    version          INTEGER NOT NULL,
    reason           TEXT NOT NULL,
    manifest_changed INTEGER NOT NULL
);

CREATE TABLE plans (
    id       TEXT PRIMARY KEY,
    version  INTEGER NOT NULL,
    config   TEXT NOT NULL,
    resolved TEXT NOT NULL
);

-- A status outlives its plan, so that a new plan of the same id goes on from its epoch.
CREATE TABLE plan_statuses (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    status  TEXT NOT NULL
);

CREATE TABLE plan_operations (
    id         TEXT PRIMARY KEY,
    version    INTEGER NOT NULL,
    plan       TEXT NOT NULL,
    number     INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    site       TEXT NOT NULL,
    from_site  TEXT NOT NULL,
    state      TEXT NOT NULL,
    reason     TEXT NOT NULL,
    request_id TEXT NOT NULL,
    started_by TEXT NOT NULL,
    started_at DATETIME NOT NULL,
    ended_at   DATETIME,
    timeline   TEXT,
    report     TEXT NOT NULL
);
CREATE INDEX plan_operations_by_plan ON plan_operations (plan, number);

-- The leader's latest drill of each plan.
CREATE TABLE plan_drills (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    drill   TEXT NOT NULL
);

-- What each node's `serve --config` holds. The id is the node's name.
CREATE TABLE config_files (
    id          TEXT PRIMARY KEY,
    version     INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    entries     TEXT,
    trouble     TEXT NOT NULL
);
