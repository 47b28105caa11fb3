-- +goose Up
-- What a job is about, so that only the hosts which depend on that are rendered.
ALTER TABLE ipam_jobs ADD COLUMN changed TEXT;
