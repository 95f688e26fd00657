-- +goose Up

-- Imported lineage is held by the time that its trace shows, as well as by that of its import.
CREATE OR REPLACE VIEW held_entries AS
SELECT h.id::text AS hold_id, e.idx
FROM hold_scopes() h, entries e
WHERE e.body IS NOT NULL
  AND (e.request_id IS NOT NULL
       AND EXISTS (SELECT FROM held_requests r WHERE r.request_id = e.request_id AND r.hold_id = h.id OFFSET 0)
    OR NOT of_request(e.kind, e.request_id)
       AND (h.period @> coalesce(e.occurred_at, e.recorded_at)
         OR e.kind = 'lineage' AND e.source_type = 'ingest' AND h.period @> (SELECT n.at FROM lineage_nodes n WHERE n.idx = e.idx))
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
