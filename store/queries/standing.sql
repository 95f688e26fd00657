-- name: SetStanding :exec
UPDATE requests SET standing_until = $2, standing_used = $3 WHERE id = $1;

-- name: StandingByRule :many
-- A rule under which none was given in the period is listed too, since an earlier one may have been used in it.
SELECT rule::text, count(*) FILTER (WHERE decided_at >= coalesce(sqlc.narg(from_at)::timestamptz, '-infinity')) AS given
FROM requests, unnest(rules) rule
WHERE standing_used IS NOT NULL AND decided_at < coalesce(sqlc.narg(to_at)::timestamptz, 'infinity')
GROUP BY rule ORDER BY given DESC, rule;
