-- +goose Up
-- A plan's config may now rank its sites, and mark one as never promoted. That needs no new column,
-- but a version that reads only format 1 would ignore both, so it must not lead such a plan.
SELECT 1;
