-- +goose Up

-- The nodes of the forward trace of a hold's record ids. Later lineage is traced on from here.
CREATE TABLE hold_nodes (
    hold_id text COLLATE "C" NOT NULL REFERENCES holds ON DELETE CASCADE,
    -- -1 for lineage that a record names, and that has yet to arrive.
    idx     bigint NOT NULL,
    -- As in lineage_nodes, with zeros for none. A call has no key.
    key     uuid NOT NULL,
    enters  uuid NOT NULL,
    PRIMARY KEY (hold_id, idx, key, enters)
);
CREATE INDEX hold_nodes_by_key ON hold_nodes (hold_id, key);
CREATE INDEX hold_nodes_entering ON hold_nodes (hold_id, enters, idx);

CREATE INDEX lineage_nodes_resetting ON lineage_nodes (draws_on, idx) WHERE kind = 'reset';

-- The holds that are already placed are traced from the start, before the next purge.
UPDATE holds SET reached_idx = 0 WHERE cardinality(record_ids) > 0;

CREATE OR REPLACE VIEW held_entries AS
SELECT h.id::text AS hold_id, e.idx
FROM hold_scopes() h, entries e
WHERE e.body IS NOT NULL
  AND (e.request_id IS NOT NULL
       AND EXISTS (SELECT FROM held_requests r WHERE r.request_id = e.request_id AND r.hold_id = h.id OFFSET 0)
    OR NOT of_request(e.kind, e.request_id)
       AND h.period @> coalesce(e.occurred_at, e.recorded_at)
       AND (h.everything
         OR e.agent_id = ANY (h.agents)
         OR e.session_id = ANY (h.sessions)
         OR e.record_ids && h.record_ids
         OR e.source_type = 'ingest' AND e.source_id = ANY (h.agents)
         OR e.source_type = 'person' AND e.source_id = ANY (h.people)
         OR h.handles <> '{}' AND ARRAY[handle(e.user_id), handle(e.owner)] && h.handles
         OR h.reaches AND EXISTS (SELECT FROM hold_nodes n WHERE n.hold_id = h.id AND n.idx = e.idx)
         OR h.reaches AND EXISTS (SELECT FROM hold_sessions s
                                  WHERE s.hold_id = h.id AND s.session_id = e.session_id
                                    AND (e.agent_id IS NULL OR s.agent_id IN (e.agent_id, ''))
                                    AND (s.whole OR e.user_id IS NULL))));
