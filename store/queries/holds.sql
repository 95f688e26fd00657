-- name: AddHold :exec
INSERT INTO holds (id, idx, matter, users, sessions, agents, record_ids, from_at, to_at, placed_by, placed_at)
VALUES (@id, @idx, @matter, coalesce(@users::text[], '{}'), coalesce(@sessions::text[], '{}'), coalesce(@agents::text[], '{}'),
        coalesce(@record_ids::text[], '{}'), @from_at, @to_at, @placed_by, @placed_at);

-- name: GetHold :one
SELECT * FROM holds WHERE id = $1;

-- name: ListHolds :many
SELECT * FROM holds ORDER BY kept_until DESC, idx DESC;

-- name: ReleaseHold :exec
UPDATE holds SET released_by = $2, reason = $3, released_at = $4, kept_until = $5 WHERE id = $1;

-- name: PeopleByID :many
SELECT * FROM people WHERE id = ANY (@ids::text[]);

-- name: HoldsToReach :many
SELECT h.id, h.reached_idx, head.size, (cardinality(h.record_ids) > 0)::boolean AS names_records FROM holds h, ledger_head head
WHERE cardinality(h.users || h.record_ids) > 0 AND h.kept_until > (SELECT db_now()) AND h.reached_idx < head.size;

-- name: ReachSessions :exec
-- The order keeps two that add the same sessions from deadlocking.
INSERT INTO hold_sessions (hold_id, session_id, agent_id, whole)
SELECT DISTINCT h.id, e.session_id, coalesce(e.agent_id, ''), coalesce(e.record_ids && h.record_ids, false)
FROM hold_scopes() h, entries e
WHERE h.id = @hold_id::text AND e.idx = ANY (@idxs::bigint[]) AND e.session_id IS NOT NULL
  AND (e.record_ids && h.record_ids OR h.handles <> '{}' AND ARRAY[handle(e.user_id), handle(e.owner)] && h.handles)
ORDER BY 2, 3, 4
ON CONFLICT DO NOTHING;

-- name: EntriesNamingHeld :many
SELECT e.idx FROM holds h, entries e
WHERE h.id = @hold_id::text AND e.idx = ANY (@idxs::bigint[]) AND e.kind IN ('audit', 'lineage') AND e.record_ids && h.record_ids;

-- name: LineageAfterHeld :many
-- The nodes in a range at which a hold's trace goes on: it awaited them, they name one of its
-- nodes, or they draw on a session that one has entered since the last reset.
SELECT n.idx FROM lineage_nodes n
WHERE n.idx >= @first::bigint AND n.idx < @before_idx::bigint AND n.kind <> 'reset'
  AND EXISTS (SELECT FROM hold_nodes h WHERE h.hold_id = @hold_id::text)
  AND (EXISTS (SELECT FROM hold_nodes h WHERE h.hold_id = @hold_id::text AND h.key = n.key AND h.idx < 0 OFFSET 0)
    OR EXISTS (SELECT FROM hold_nodes h WHERE h.hold_id = @hold_id::text AND h.key = ANY (n.inputs) OFFSET 0)
    OR (SELECT max(h.idx) FROM hold_nodes h WHERE h.hold_id = @hold_id::text AND h.enters = n.draws_on AND h.idx < n.idx)
       > coalesce((SELECT max(r.idx) FROM lineage_nodes r WHERE r.kind = 'reset' AND r.draws_on = n.draws_on AND r.idx < n.idx), -1))
UNION
-- It also goes on from a refused hand-over, which may be the call that has now been reported to have run.
SELECT n.idx FROM entries e JOIN lineage_nodes n ON n.session_id = e.session_id AND n.recipient = e.tool AND n.callee_session <> ''
WHERE e.kind = 'unpermitted' AND e.idx >= @first::bigint AND e.idx < @before_idx::bigint
  AND EXISTS (SELECT FROM hold_nodes h WHERE h.hold_id = @hold_id::text AND h.idx = n.idx OFFSET 0);

-- name: HoldNodes :exec
INSERT INTO hold_nodes (hold_id, idx, key, enters)
SELECT @hold_id::text, unnest(@idxs::bigint[]), unnest(@keys::uuid[]), unnest(@enters::uuid[]) ORDER BY 2, 3, 4
ON CONFLICT DO NOTHING;

-- name: HoldWholeSessions :exec
INSERT INTO hold_sessions (hold_id, session_id, agent_id, whole)
SELECT @hold_id::text, unnest(@sessions::text[]), unnest(@agents::text[]), true ORDER BY 2, 3
ON CONFLICT DO NOTHING;

-- name: HeldNodeIndexes :many
SELECT DISTINCT idx FROM hold_nodes WHERE hold_id = ANY (@hold_ids::text[]) AND idx >= 0 ORDER BY idx LIMIT @most::bigint;

-- name: ReachCallees :exec
-- A session that has touched a record hands it on with each task that it delegates.
WITH RECURSIVE reached AS (
    SELECT s.session_id COLLATE "default" AS session_id, s.agent_id COLLATE "default" AS agent_id
    FROM hold_sessions s WHERE s.hold_id = @hold_id::text AND s.whole
    UNION
    SELECT callee.session_id, callee.agent_id FROM reached r, LATERAL (
        SELECT n.callee_session AS session_id, n.recipient AS agent_id FROM lineage_nodes n
        WHERE n.session_id = r.session_id AND n.callee_session <> '' AND n.decision IN ('ALLOW', 'REDACT', 'CONFIRM') AND r.agent_id IN (n.agent_id, '')
        UNION ALL
        SELECT h.to_session, h.to_agent FROM handovers h WHERE h.from_session = r.session_id) callee
)
INSERT INTO hold_sessions (hold_id, session_id, agent_id, whole)
SELECT @hold_id::text, session_id, agent_id, true FROM reached ORDER BY 2, 3
ON CONFLICT DO NOTHING;

-- name: SetReached :exec
UPDATE holds SET reached_idx = greatest(reached_idx, @reached::bigint) WHERE id = @id;

-- name: HoldNames :many
-- What to look a hold's entries up by, with at most so many of the sessions that it has reached.
-- Here and in the counts below, an empty hold_id is any hold.
SELECT placed.id, h.handles::text[] AS users, h.people::text[] AS people, h.record_ids::text[] AS record_ids, h.agents::text[] AS agents,
       h.sessions::text[] AS sessions, h.everything::boolean AS everything, placed.from_at, placed.to_at,
       ARRAY(SELECT s.session_id FROM hold_sessions s WHERE s.hold_id = placed.id LIMIT sqlc.arg(most)::integer)::text[] AS reached,
       EXISTS (SELECT FROM api_keys k WHERE k.agent_id = ANY (h.agents) AND 'ingest' = ANY (k.scopes)) AS names_importers
FROM hold_scopes() h JOIN holds placed ON placed.id = h.id WHERE @hold_id::text IN ('', h.id);

-- name: HeldIndexes :many
SELECT idx FROM held_entries WHERE hold_id = @hold_id::text AND idx >= @first::bigint AND idx < @before_idx::bigint ORDER BY idx;

-- name: CountHeldAmong :many
-- It leaves out the entries of held requests, which CountHeldRequests counts.
SELECT e.kind, count(*) AS entries FROM entries e
WHERE e.idx = ANY (@idxs::bigint[])
  AND e.recorded_at <= coalesce(CASE e.kind WHEN 'lineage' THEN sqlc.narg(lineage_cutoff)::timestamptz
                                ELSE sqlc.narg(entries_cutoff)::timestamptz END, 'infinity')
  AND EXISTS (SELECT FROM held_entries h WHERE @hold_id::text IN ('', h.hold_id) AND h.idx = e.idx OFFSET 0)
  AND (e.request_id IS NULL
    OR NOT EXISTS (SELECT FROM held_requests r WHERE @hold_id::text IN ('', r.hold_id) AND r.request_id = e.request_id OFFSET 0))
GROUP BY e.kind;

-- name: CountHeldRequests :many
SELECT e.kind, count(*) AS entries, count(*) FILTER (WHERE e.idx = r.idx) AS requests
FROM requests r, LATERAL (SELECT idx, kind, recorded_at FROM entries WHERE request_id = r.id OFFSET 0) e
WHERE r.number = ANY (@numbers::bigint[])
  AND e.recorded_at <= coalesce(CASE e.kind WHEN 'lineage' THEN sqlc.narg(lineage_cutoff)::timestamptz
                                ELSE sqlc.narg(entries_cutoff)::timestamptz END, 'infinity')
  AND EXISTS (SELECT FROM held_requests h WHERE @hold_id::text IN ('', h.hold_id) AND h.request_id = r.id OFFSET 0)
GROUP BY e.kind;

-- name: UnknownPeople :many
SELECT wanted::text FROM unnest(@names::text[]) wanted
WHERE NOT EXISTS (SELECT FROM people p WHERE p.id = wanted OR handle(wanted) = ANY (p.handles));

-- name: UnknownAgents :many
SELECT wanted::text FROM unnest(@names::text[]) wanted WHERE NOT EXISTS (SELECT FROM agents a WHERE a.id = wanted);
