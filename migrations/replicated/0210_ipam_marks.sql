-- +goose Up
-- Why an address that nobody holds is not given out. The id is the address's as in ipam_addresses, and then the host's.
-- A row with no host is an address that rests until a time.
CREATE TABLE ipam_marks (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    address TEXT NOT NULL,
    host    TEXT NOT NULL,
    reason  TEXT NOT NULL,
    until   DATETIME NOT NULL
) WITHOUT ROWID;
CREATE INDEX ipam_marks_by_host ON ipam_marks (host) WHERE host != '';

-- The values of the secrets that templates name, encrypted. The id is the reference, and then a stamp of the value.
CREATE TABLE ipam_secrets (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    secrets TEXT NOT NULL,
    ref     TEXT NOT NULL,
    read_at DATETIME NOT NULL,
    salt    TEXT NOT NULL,
    value   TEXT NOT NULL
);

-- Render the hosts that have agents again, a hundred to a job, so that what those have reported gets its marks.
INSERT INTO ipam_jobs (id, version, hosts, namespace, failed, reopen)
SELECT '0 ' || min(id), 1, json_group_array(id ORDER BY id), '', 0, 0
FROM (SELECT id, row_number() OVER (ORDER BY id) AS place FROM ipam_states WHERE agent IS NOT NULL)
GROUP BY place / 100;
