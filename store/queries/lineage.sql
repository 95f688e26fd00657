-- name: ForgetLineage :exec
WITH handovers_gone AS (DELETE FROM handovers h WHERE h.idx = ANY(@idxs::bigint[]))
UPDATE lineage_nodes SET lineage_id = '', at = NULL, name = '', agent_id = '', session_id = '', user_id = '',
    decision = '', channel = '', recipient = '', callee_session = '', input_ids = ''
WHERE lineage_nodes.idx = ANY(@idxs::bigint[]);

-- name: GateLineageAmong :many
SELECT key FROM lineage_nodes WHERE key = ANY(@keys::uuid[]) AND NOT imported;

-- name: LineageInputIDs :many
SELECT input_ids FROM lineage_nodes WHERE idx = ANY(@idxs::bigint[]) AND input_ids <> '';

-- name: CitedLevel :one
-- The gate gave its own nodes the level of their inputs, so the search goes on only through imported ones.
WITH RECURSIVE cited(key) AS (
    SELECT unnest(@keys::uuid[])
    UNION
    SELECT unnest((SELECT n.inputs FROM lineage_nodes n WHERE n.key = cited.key AND n.imported)) FROM cited
)
SELECT coalesce(max((SELECT n.level FROM lineage_nodes n WHERE n.key = cited.key)), 0)::smallint FROM cited;

-- name: TracedEntries :many
SELECT idx, kind, coalesce(occurred_at, recorded_at)::timestamptz AS at, (body IS NULL)::boolean AS purged,
       coalesce(lineage_id, '') AS lineage_id, coalesce(tool, lower(hook_type), kind) AS name,
       coalesce(agent_id, '') AS agent_id, coalesce(session_id, '') AS session_id, coalesce(user_id, '') AS user_id,
       coalesce(decision, '') AS decision, coalesce(channel, '') AS channel, coalesce(source_type, '') AS source_type,
       coalesce(hook_type, '') AS hook
FROM entries WHERE idx = ANY(@idxs::bigint[]) ORDER BY idx;

-- name: UnansweredCalls :many
-- The tool calls in these parts of sessions that went ahead, and whose response has not been reported.
SELECT step.idx
FROM (SELECT unnest(@sessions::uuid[]) AS session, unnest(@after::bigint[]) AS after, unnest(@before::bigint[]) AS before) span,
     LATERAL (SELECT s.idx FROM session_steps s
              WHERE s.session_key = span.session AND s.open AND s.idx > span.after AND s.idx < span.before OFFSET 0) step
WHERE EXISTS (SELECT FROM entries e WHERE e.idx = step.idx AND e.lineage_id IS NULL
                AND (e.decision IN ('ALLOW', 'REDACT', 'CONFIRM')
                  OR EXISTS (SELECT FROM requests r WHERE r.id = e.request_id AND r.claimed_at IS NOT NULL)) OFFSET 0)
LIMIT @most::bigint;

-- name: AddHandovers :exec
INSERT INTO handovers
SELECT unnest(@idxs::bigint[]), unnest(@from_agents::text[]), unnest(@from_sessions::text[]), unnest(@to_agents::text[]), unnest(@to_sessions::text[]);

-- name: HandoversFrom :many
-- Those that lead out of these sessions, and out of the ones that they lead to.
WITH RECURSIVE reached(id) AS (
    SELECT unnest(@sessions::text[])
    UNION
    SELECT unnest(ARRAY(SELECT h.to_session FROM handovers h WHERE h.from_session = reached.id)) FROM reached
)
SELECT * FROM handovers WHERE from_session = ANY (ARRAY(SELECT id FROM reached)) LIMIT @most::bigint;

-- name: HandoversTo :many
WITH RECURSIVE reached(id) AS (
    SELECT unnest(@sessions::text[])
    UNION
    SELECT unnest(ARRAY(SELECT h.from_session FROM handovers h WHERE h.to_session = reached.id)) FROM reached
)
SELECT * FROM handovers WHERE to_session = ANY (ARRAY(SELECT id FROM reached)) LIMIT @most::bigint;
