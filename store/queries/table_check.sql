-- name: RequestsInLedger :many
WITH steps AS (
    SELECT request_id, min(idx) AS first_idx, max(idx) AS last_idx FROM entries
    WHERE kind IN ('request', 'ballot', 'event', 'claim', 'outcome') AND request_id > @after::text
    GROUP BY request_id ORDER BY request_id LIMIT 1000
)
SELECT steps.request_id::text AS id, steps.last_idx::bigint AS last_idx, r.state, coalesce(r.idx, 0)::bigint AS idx, r.terms,
       (SELECT e.body FROM entries e WHERE r.id IS NULL AND e.idx = steps.first_idx)::bytea AS first_body
FROM steps LEFT JOIN requests r ON r.id = steps.request_id ORDER BY steps.request_id;

-- name: SessionsUsed :many
-- The audit record of a claim changes nothing in its session.
SELECT agent_id::text, session_id::text, max(idx)::bigint AS last_idx FROM entries
WHERE idx >= @first::bigint AND idx < @before_idx::bigint AND kind IN ('audit', 'claim') AND source_type = 'gate' AND session_id IS NOT NULL
  AND (marks IS NULL OR NOT marks && '{at_claim,as_edited}')
GROUP BY 1, 2;

-- name: SessionsDelegatedTo :many
-- A delegation's lineage comes right after its call or claim.
SELECT enters::uuid AS key, (max(idx) - 1)::bigint AS last_idx FROM lineage_nodes
WHERE idx >= @first::bigint AND idx < @before_idx::bigint AND kind = 'delegation' AND NOT imported AND enters IS NOT NULL AND at IS NOT NULL
GROUP BY 1;

-- name: PeopleBehindTheLedger :many
SELECT signed.user_id::text AS id, (p.id IS NOT NULL)::boolean AS present
FROM (SELECT user_id, max(recorded_at) AS at FROM entries WHERE kind = 'sign_in' AND user_id IS NOT NULL GROUP BY 1) signed
LEFT JOIN people p ON p.id = signed.user_id
WHERE p.id IS NULL OR p.last_sign_in_at < signed.at;

-- name: OpenSignIns :many
SELECT person_id, coalesce(idx, 0)::bigint AS idx, signed_out(person_id, coalesce(idx, 0))::boolean AS ended
FROM browser_sessions WHERE idx IS NOT NULL AND ends_at > db_now();

-- name: SignInsInForce :many
SELECT user_id::text AS person_id, idx FROM entries
WHERE kind = 'sign_in' AND recorded_at > (SELECT db_now()) - interval '30 days'
  AND CASE WHEN substring(encode(body, 'escape') FROM '"ends_at":"([^"]+)"')::timestamptz > (SELECT db_now())
           THEN NOT signed_out(user_id, idx) END;

-- name: LineageWithNodes :many
SELECT e.idx, e.body, n.key, n.level, n.inputs
FROM entries e LEFT JOIN lineage_nodes n ON n.idx = e.idx
WHERE e.kind = 'lineage' AND e.idx > @after::bigint AND e.body IS NOT NULL ORDER BY e.idx LIMIT 500;
