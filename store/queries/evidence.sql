-- name: LatestSteps :one
-- As many of a session's latest steps as fit in max_bytes, oldest first, and a digest of their entries' leaves.
WITH latest AS (
    SELECT idx, response_idx, call, response, call_seal, response_seal FROM session_steps WHERE session_key = @session_key ORDER BY idx DESC LIMIT sqlc.arg(max_steps)::int + 1
), fitting AS (
    SELECT * FROM (
        SELECT *, row_number() OVER newest_first AS place, sum(octet_length(call) + coalesce(octet_length(response), 0)) OVER newest_first AS bytes
        FROM latest WINDOW newest_first AS (ORDER BY idx DESC)
    ) measured WHERE place <= sqlc.arg(max_steps)::int AND bytes <= sqlc.arg(max_bytes)::bigint
), leaves AS (
    SELECT wanted.idx, (SELECT e.leaf FROM entries e WHERE e.idx = wanted.idx) AS leaf
    FROM (SELECT idx FROM fitting UNION ALL SELECT response_idx FROM fitting WHERE response_idx IS NOT NULL) wanted
)
SELECT ARRAY(SELECT call FROM fitting ORDER BY idx)::bytea[] AS calls,
       ARRAY(SELECT coalesce(response, '') FROM fitting ORDER BY idx)::bytea[] AS responses,
       ARRAY(SELECT coalesce(call_seal, @session_key::uuid) FROM fitting ORDER BY idx)::uuid[] AS call_seals,
       ARRAY(SELECT coalesce(response_seal, @session_key::uuid) FROM fitting ORDER BY idx)::uuid[] AS response_seals,
       ARRAY(SELECT r.state FROM requests r WHERE r.session_key = @session_key AND r.idx >= (SELECT min(f.idx) FROM fitting f)
             ORDER BY r.idx DESC LIMIT sqlc.arg(max_requests)::int)::bytea[] AS requests,
       (SELECT count(*) FROM latest) AS found,
       EXISTS (SELECT FROM sessions s WHERE s.key = @session_key AND s.expired_idx IS NOT NULL) AS expired,
       ARRAY(SELECT idx FROM leaves ORDER BY idx)::bigint[] AS entries,
       (SELECT sha256(coalesce(string_agg(sha256('\x00'::bytea || leaf), '' ORDER BY idx), '')) FROM leaves)::bytea AS digest,
       db_now()::timestamptz AS now;

-- name: AddTopics :exec
INSERT INTO request_topics (topic, request_idx) SELECT unnest(@topics::uuid[]), @request_idx::bigint ON CONFLICT DO NOTHING;

-- name: RequestsOnTopics :many
-- The latest requests on each topic, newest first.
SELECT state FROM requests WHERE idx = ANY (ARRAY(
    SELECT latest.request_idx FROM unnest(@topics::uuid[]) wanted,
    LATERAL (SELECT request_idx FROM request_topics WHERE topic = wanted ORDER BY request_idx DESC LIMIT sqlc.arg(most_each)::int) latest
)) ORDER BY idx DESC;
