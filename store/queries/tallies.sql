-- name: TallyOthers :many
-- Of the entries in the range, it takes those in idxs, or all when that is NULL.
SELECT e.idx, e.kind, e.recorded_at, coalesce(e.agent_id, '')::text AS agent_id,
       (CASE WHEN e.kind = 'event' OR e.kind = 'request' AND r.revoked THEN r.state END)::bytea AS request, r.decided_at
FROM entries e LEFT JOIN LATERAL (SELECT state, revoked, decided_at FROM requests WHERE id = e.request_id OFFSET 0) r ON true
WHERE e.kind IN ('request', 'event', 'claim', 'unpermitted') AND e.idx >= @first::bigint AND e.idx < @before_idx::bigint AND e.body IS NOT NULL
  AND (sqlc.narg(idxs)::bigint[] IS NULL OR e.idx IN (SELECT unnest(sqlc.narg(idxs)::bigint[])));

-- name: AddTallies :exec
-- The order keeps the follower and a purge from deadlocking.
INSERT INTO tallies (grain, measure, bucket, subject, detail, count, millis)
SELECT unnest(@grains::smallint[]), unnest(@measures::text[]), unnest(@buckets::timestamptz[]), unnest(@subjects::text[]),
       unnest(@details::text[]), unnest(@counts::bigint[]), unnest(@millis::bigint[])
ORDER BY 1, 2, 3, 4, 5
ON CONFLICT (grain, measure, bucket, subject, detail)
DO UPDATE SET count = tallies.count + excluded.count, millis = tallies.millis + excluded.millis;

-- name: DropEmptyTallies :exec
DELETE FROM tallies WHERE count = 0 AND (grain, measure, bucket, subject, detail) IN (
    SELECT unnest(@grains::smallint[]), unnest(@measures::text[]), unnest(@buckets::timestamptz[]),
           unnest(@subjects::text[]), unnest(@details::text[]));

-- name: TallyExtent :one
SELECT coalesce((SELECT next_idx FROM cursors WHERE name = $1), 0)::bigint AS tallied, size, db_now()::timestamptz AS now
FROM ledger_head;

-- name: ReadTallies :many
-- Each part is the counts of one measure and one grain between two times.
SELECT p.part::integer AS part, p.measure::text AS measure, t.subject::text AS subject, t.detail::text AS detail,
       t.count::bigint AS count, t.millis::bigint AS millis
FROM (SELECT unnest(@parts::integer[]) AS part, unnest(@measures::text[]) AS measure, unnest(@grains::smallint[]) AS grain,
             unnest(@starts::timestamptz[]) AS from_at, unnest(@ends::timestamptz[]) AS to_at) p,
     LATERAL (SELECT c.subject, c.detail, sum(c.count) AS count, sum(c.millis) AS millis FROM tallies c
              WHERE c.grain = p.grain AND c.measure = p.measure AND c.bucket >= p.from_at AND c.bucket < p.to_at
              GROUP BY c.subject, c.detail) t;

-- name: TalliedBuckets :many
SELECT DISTINCT bucket FROM tallies WHERE grain = $1 AND measure = $2;

-- name: QueueByAge :many
-- Band n holds the requests opened from the nth of ascending times on, and before the next.
-- Only a block of requests that lies across one of those times is read row by row.
WITH blocks AS (
    SELECT *, width_bucket(earliest, @times::timestamptz[]) AS band, width_bucket(latest, @times::timestamptz[]) AS last_band
    FROM request_sets WHERE term = 'outcome:pending'
)
SELECT band::integer, bit_count(members)::bigint AS count FROM blocks WHERE band = last_band
UNION ALL
SELECT split.* FROM blocks b, LATERAL (
    SELECT width_bucket(requested_at, @times::timestamptz[]), count(*) FROM requests
    WHERE status = 'pending' AND requested_at BETWEEN b.earliest AND b.latest AND number / 2048 = b.block GROUP BY 1
) split WHERE band <> last_band;

-- name: QueueSince :one
SELECT requested_at FROM requests WHERE status = 'pending' ORDER BY requested_at LIMIT 1;
