-- +goose Up

-- Other systems' accepted events, by their sender and id, whichever key signed them.
CREATE TABLE outside_events (
    idx    bigint PRIMARY KEY,
    -- The start of the SHA-256 of the agent, a line feed and the approval_event_id.
    name   uuid NOT NULL,
    digest text NOT NULL,
    signed boolean NOT NULL
);
CREATE INDEX outside_events_by_name ON outside_events (name);

-- PostgreSQL reads no JSON that holds NUL.
INSERT INTO outside_events
SELECT idx, left(encode(sha256(convert_to(source_id || E'\n' || (record #>> '{event,approval_event_id}'), 'UTF8')), 'hex'), 32)::uuid,
       record ->> 'digest', record -> 'signature' IS NOT NULL
FROM (SELECT idx, source_id, replace(convert_from(body, 'UTF8'), '\u0000', '\ufffd')::json -> 'record' AS record
      FROM entries WHERE kind = 'external_event' AND body IS NOT NULL OFFSET 0) accepted;
