-- +goose Up
-- The image and the backup that a generation of a ControlPlane is bound to. The id is the revision's.
CREATE TABLE control_plane_pins (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    image   TEXT NOT NULL,
    backup  TEXT NOT NULL
);
