-- +goose Up

-- The imported audit records that pass data from one session to another: a task, or its answer.
-- The gate's own are in lineage_nodes. An agent is empty where the record names none.
CREATE TABLE handovers (
    idx          bigint PRIMARY KEY,
    from_agent   text NOT NULL,
    from_session text NOT NULL,
    to_agent     text NOT NULL,
    to_session   text NOT NULL
);
CREATE INDEX handovers_from ON handovers (from_session);
CREATE INDEX handovers_to ON handovers (to_session);

-- The holds that are already placed follow hand-overs from the start, before the next purge.
UPDATE holds SET reached_idx = 0 WHERE cardinality(record_ids) > 0;

-- Where some imported records name no agent, a trace takes all of that session id. So a hold does too.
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
                                    AND (e.agent_id IS NULL OR s.agent_id IN (e.agent_id, '') OR s.whole AND e.source_type = 'ingest')
                                    AND (s.whole OR e.user_id IS NULL))));
