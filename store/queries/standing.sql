-- name: SetStanding :exec
UPDATE requests SET standing_until = @until, standing_used = @used::int,
    standing_used_at = CASE WHEN @used::int > standing_used OR standing_used IS NULL THEN @now::timestamptz ELSE standing_used_at END
WHERE id = @id;

-- name: StandingByRule :many
-- A rule under which none was given in the period is listed too, since an earlier one may have been used in it.
SELECT rule::text, count(*) FILTER (WHERE decided_at >= coalesce(sqlc.narg(from_at)::timestamptz, '-infinity')) AS given
FROM requests, unnest(rules) rule
WHERE standing_used IS NOT NULL AND decided_at < coalesce(sqlc.narg(to_at)::timestamptz, 'infinity')
GROUP BY rule ORDER BY given DESC, rule;
