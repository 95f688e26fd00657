-- +goose Up

-- The uses of a standing approval rest on its request, whose life therefore lasts until the last of them.
ALTER TABLE requests ADD standing_used_at timestamptz;

CREATE OR REPLACE VIEW held_requests AS
SELECT h.id::text AS hold_id, r.id AS request_id
FROM hold_scopes() h, requests r
WHERE h.period && tstzrange(r.requested_at, NULL)
  AND (lower_inf(h.period) OR r.decided_at IS NULL OR greatest(r.decided_at, r.standing_used_at) >= lower(h.period)
    OR EXISTS (SELECT FROM entries e
               WHERE e.request_id = r.id AND of_request(e.kind, e.request_id) AND e.recorded_at >= lower(h.period)))
  AND (h.everything
    OR r.agent_id = ANY (h.agents)
    OR r.session_id = ANY (h.sessions)
    OR (r.makers || r.reviewers) && (h.handles || h.people)
    OR h.reaches AND EXISTS (SELECT FROM hold_sessions s
                             WHERE s.hold_id = h.id AND s.session_id = r.session_id AND s.agent_id IN (r.agent_id, '')
                               AND s.whole));
