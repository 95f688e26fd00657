-- name: EventKeys :many
SELECT * FROM event_keys ORDER BY system, added_at, id;

-- name: AddEventKey :exec
INSERT INTO event_keys (id, system, public_key, added_at) VALUES ($1, $2, $3, $4);

-- name: RemoveEventKey :one
DELETE FROM event_keys WHERE id = $1 RETURNING *;

-- name: QuarantinedEvents :many
SELECT e.idx, e.recorded_at, r.review_idx
FROM entries e LEFT JOIN quarantine_reviews r USING (idx)
WHERE e.kind = 'quarantine' AND e.idx < @before_idx::bigint AND e.body IS NOT NULL
  AND (r.idx IS NOT NULL) = @reviewed::boolean
ORDER BY e.idx DESC LIMIT @most::bigint;

-- name: ReviewQuarantined :execrows
INSERT INTO quarantine_reviews (idx, review_idx)
SELECT e.idx, @review_idx::bigint FROM entries e WHERE e.idx = @idx::bigint AND e.kind = 'quarantine'
ON CONFLICT DO NOTHING;
