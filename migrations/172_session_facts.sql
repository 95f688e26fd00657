-- +goose Up

-- What a session's tools have returned. A row is written once, so a new fact costs nothing for the older ones.
CREATE TABLE session_facts (
    session_key uuid NOT NULL,
    -- Counts up within the session.
    place       bigint NOT NULL,
    -- JSON.
    fact        bytea NOT NULL,
    seal        uuid,
    PRIMARY KEY (session_key, place)
);
