-- +goose Up
-- What a PagerDuty webhook has triggered, and has yet to resolve. The id is the webhook's name, and then the dedup key.
CREATE TABLE webhook_incidents (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    webhook TEXT NOT NULL,
    dedup   TEXT NOT NULL,
    object  TEXT NOT NULL
);
