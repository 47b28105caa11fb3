-- +goose Up
CREATE TABLE role_bindings (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    labels  TEXT,
    spec    TEXT NOT NULL,
    added   TEXT NOT NULL
);

-- Where a token with the role viewer is an operator's. The id is the token's.
CREATE TABLE token_areas (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    area    TEXT NOT NULL
);

-- What the identity provider last said of a person, and the refresh token to ask again with. The id is the account's.
CREATE TABLE memberships (
    id        TEXT PRIMARY KEY,
    version   INTEGER NOT NULL,
    secrets   TEXT NOT NULL,
    subject   TEXT NOT NULL,
    member_of TEXT,
    refresh   TEXT NOT NULL,
    signed_in DATETIME NOT NULL
);
