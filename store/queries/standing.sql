-- name: SetStanding :exec
UPDATE requests SET standing_until = $2, standing_used = $3 WHERE id = $1;

-- name: StandingByRule :many
SELECT rule::text, count(*) AS given, sum(standing_used)::bigint AS used
FROM requests, unnest(rules) rule
WHERE standing_used IS NOT NULL
  AND decided_at >= coalesce(sqlc.narg(from_at)::timestamptz, '-infinity') AND decided_at < coalesce(sqlc.narg(to_at)::timestamptz, 'infinity')
GROUP BY rule ORDER BY used DESC, rule;
