-- name: LatestSteps :one
-- As many of a session's latest steps as fit in max_bytes, oldest first, with their entries' leaves.
WITH latest AS (
    SELECT idx, action_id, response_idx, call, response, call_seal, response_seal FROM session_steps
    WHERE session_key = @session_key ORDER BY idx DESC LIMIT sqlc.arg(max_steps)::int + 1
), fitting AS (
    SELECT * FROM (
        SELECT *, row_number() OVER newest_first AS place, sum(octet_length(call) + coalesce(octet_length(response), 0)) OVER newest_first AS bytes
        FROM latest WINDOW newest_first AS (ORDER BY idx DESC)
    ) measured WHERE place <= sqlc.arg(max_steps)::int AND bytes <= sqlc.arg(max_bytes)::bigint ORDER BY idx
), steps AS (
    SELECT min(f.idx) AS first, array_agg(f.idx) AS idxs, array_agg(coalesce(response_idx, 0)) AS response_idxs, array_agg(action_id) AS action_ids,
           array_agg(call) AS calls, array_agg(response) AS responses,
           array_agg(coalesce(call_seal, @session_key::uuid)) AS call_seals, array_agg(coalesce(response_seal, @session_key::uuid)) AS response_seals,
           array_agg((SELECT leaf FROM entries e WHERE e.idx = f.idx)) AS call_leaves,
           array_agg((SELECT leaf FROM entries e WHERE e.idx = response_idx)) AS response_leaves
    FROM fitting f
)
SELECT idxs::bigint[], response_idxs::bigint[], action_ids::text[], calls::bytea[], responses::bytea[],
       call_seals::uuid[], response_seals::uuid[], call_leaves::bytea[], response_leaves::bytea[],
       ARRAY(SELECT r.state FROM requests r WHERE r.session_key = @session_key AND r.idx >= steps.first
             ORDER BY r.idx DESC LIMIT sqlc.arg(max_requests)::int)::bytea[] AS requests,
       (SELECT count(*) FROM latest) AS found, (s.expired_idx IS NOT NULL)::boolean AS expired, coalesce(s.last_idx, 0)::bigint AS last_idx,
       db_now()::timestamptz AS now
FROM steps LEFT JOIN sessions s ON s.key = @session_key;

-- name: AddTopics :exec
INSERT INTO request_topics (topic, request_idx) SELECT unnest(@topics::uuid[]), unnest(@request_idxs::bigint[]) ON CONFLICT DO NOTHING;

-- name: RequestsOnTopics :many
-- The latest requests on each topic, newest first.
SELECT state FROM requests WHERE idx = ANY (ARRAY(
    SELECT latest.request_idx FROM unnest(@topics::uuid[]) wanted,
    LATERAL (SELECT request_idx FROM request_topics WHERE topic = wanted ORDER BY request_idx DESC LIMIT sqlc.arg(most_each)::int) latest
)) ORDER BY idx DESC;
