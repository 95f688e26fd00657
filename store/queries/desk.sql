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

-- name: DeskPeople :many
-- Those who have signed in and whom a grant of one of the roles may cover.
SELECT * FROM people p
WHERE EXISTS (
    SELECT FROM grants g WHERE g.role = ANY(@roles::text[])
    AND (g.value = ANY(p.groups) OR g.value = p.subject OR lower(btrim(g.value)) = lower(btrim(p.email)))
)
ORDER BY name, id;

-- name: DeskRefusals :many
-- With the reports that its action ran without permission.
SELECT idx, recorded_at, kind, body FROM entries
WHERE request_id = @request_id::text AND kind || '' IN ('refusal', 'unpermitted') -- the expression keeps the planner on the request's index
    AND body IS NOT NULL
ORDER BY idx DESC LIMIT @max_rows;

-- name: DeskStepsOnFile :many
SELECT idx FROM entries
WHERE idx = ANY (@idxs::bigint[]) AND request_id = @request_id::text
    AND kind = (@kinds::text[])[array_position(@idxs::bigint[], idx)];

-- name: DeskNames :many
-- Only an address that the provider has verified lends its name.
SELECT lower(email)::text AS address, name FROM people WHERE email_verified AND name <> '' AND lower(email) = ANY (@addresses::text[]);
