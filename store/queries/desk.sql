-- name: DeskQueue :many
-- Walks the queue for the requests that have one of any_of, all of all_of and none of none_of.
SELECT number, idx, expires_at, assigned_to FROM requests
WHERE status = 'pending' AND (expires_at, idx) > (@after_expiry::timestamptz, @after_idx::bigint)
    -- CASE keeps the planner from guessing that few match, and reading them all.
    AND CASE WHEN terms && @any_of::text[] THEN terms @> @all_of::text[] AND NOT terms && @none_of::text[] END
ORDER BY expires_at, idx LIMIT @max_rows;

-- name: DeskQueueAmong :many
SELECT r.number, r.idx, r.expires_at, r.assigned_to
FROM unnest(@numbers::bigint[]) wanted, LATERAL (SELECT * FROM requests WHERE number = wanted OFFSET 0) r
WHERE (r.expires_at, r.idx) > (@after_expiry::timestamptz, @after_idx::bigint)
ORDER BY r.expires_at, r.idx LIMIT @max_rows;

-- name: DeskChangedSince :many
SELECT state FROM requests r
WHERE number = ANY (@numbers::bigint[]) AND (SELECT max(e.idx) FROM entries e WHERE e.request_id = r.id) >= @since::bigint;

-- name: DeskRequests :many
SELECT state FROM unnest(@numbers::bigint[]) WITH ORDINALITY AS wanted (number, turn)
JOIN requests ON requests.number = wanted.number ORDER BY turn;

-- name: DeskMoment :one
-- Overdue requests have expired, although the sweeper has yet to record it.
SELECT now::timestamptz, size,
       ARRAY(SELECT number FROM requests WHERE status = 'pending' AND expires_at <= now ORDER BY expires_at)::bigint[] AS overdue
FROM ledger_head, db_now() now;

-- name: DeskInUse :one
SELECT (EXISTS (SELECT FROM agents) OR EXISTS (SELECT FROM requests))::boolean AS in_use;

-- name: DeskSamples :many
-- One of each sort among the pending requests that expire first.
SELECT DISTINCT ON (kind, rules, open_roles, makers, barred) state
FROM (SELECT * FROM requests WHERE status = 'pending' AND expires_at > db_now() ORDER BY expires_at, idx LIMIT @max_rows) AS first;

-- name: DeskRefusals :many
-- With the reports that its action ran without permission.
SELECT idx, recorded_at, kind, body FROM entries
WHERE request_id = @request_id::text AND kind || '' IN ('refusal', 'unpermitted') -- the expression keeps the planner on the request's index
    AND body IS NOT NULL
ORDER BY idx DESC LIMIT @max_rows;

-- name: DeskRanAnyway :many
SELECT request_id::text FROM entries
WHERE request_id = ANY (@ids::text[]) AND kind || '' = 'unpermitted'; -- as in DeskRefusals

-- name: DeskStepsOnFile :many
SELECT idx FROM entries
WHERE idx = ANY (@idxs::bigint[]) AND request_id = @request_id::text
    AND kind = (@kinds::text[])[array_position(@idxs::bigint[], idx)];

-- name: LastSignIn :one
SELECT coalesce(max(idx), 0)::bigint FROM entries WHERE kind = 'sign_in';

-- name: DeskNext :one
-- DeskQueue for its first request that is nobody else's. It has no row if there is none.
SELECT state, now::timestamptz FROM db_now() now, LATERAL (
    SELECT state FROM requests
    WHERE status = 'pending' AND expires_at > now AND assigned_to IN ('', @person::text) AND id <> ALL (@except_ids::text[])
        AND CASE WHEN terms && @any_of::text[] THEN terms @> @all_of::text[] AND NOT terms && @none_of::text[] END
    ORDER BY expires_at, idx LIMIT 1
) first;
