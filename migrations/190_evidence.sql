-- +goose Up

-- A request now searches the text of its session's latest steps.
ALTER TABLE session_steps DROP COLUMN value_hashes;

-- What a request is about: its exact action, and each record that it names. Its page
-- finds the other requests that have one of these.
CREATE TABLE request_topics (
    topic     uuid NOT NULL,
    request_idx bigint NOT NULL REFERENCES requests (idx) ON DELETE CASCADE,
    PRIMARY KEY (topic, request_idx)
);
CREATE INDEX request_topics_by_request ON request_topics (request_idx);

-- A revoked approval is no longer listed as approved.
UPDATE requests SET terms = terms || 'revoked'::text WHERE revoked;
