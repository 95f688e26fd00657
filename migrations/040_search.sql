-- +goose Up

-- The search index. All of it is derived from entries; internal/search has the format.
-- Runs follow one another without a gap from entry 0.
CREATE TABLE search_runs (
    start    bigint PRIMARY KEY,
    span     integer NOT NULL CHECK (span IN (2048, 65536)),
    -- The terms of its earliest and latest time.
    earliest bigint NOT NULL,
    latest   bigint NOT NULL,
    -- Random, so that not even a restored backup repeats one with other content.
    version  bigint NOT NULL DEFAULT (random() * 9e18)::bigint
);

-- Rows arrive in key order, so this index only ever grows at its end.
CREATE TABLE search_blocks (
    start     bigint NOT NULL,
    span      integer NOT NULL,
    last_term bigint NOT NULL,
    data      bytea NOT NULL,
    PRIMARY KEY (span, start, last_term)
);
ALTER TABLE search_blocks ALTER data SET STORAGE EXTERNAL;

-- Where entries were purged whose terms the indexer has yet to drop, by the start of a short run.
CREATE TABLE search_purged (
    start bigint NOT NULL
);
