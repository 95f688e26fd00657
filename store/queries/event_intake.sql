-- name: EventKeys :many
SELECT * FROM event_keys ORDER BY system, added_at, id;

-- name: AddEventKey :exec
INSERT INTO event_keys (id, system, public_key, added_at) VALUES ($1, $2, $3, $4);

-- name: RemoveEventKey :one
DELETE FROM event_keys WHERE id = $1 RETURNING *;

-- name: QuarantinedEvents :many
SELECT e.idx, e.recorded_at, r.review_idx,
       EXISTS (SELECT FROM entries later WHERE later.idx = r.review_idx AND later.kind = 'external_event') AS accepted
FROM entries e LEFT JOIN quarantine_reviews r USING (idx)
WHERE e.kind = 'quarantine' AND e.idx < @before_idx::bigint AND e.body IS NOT NULL
  AND (r.idx IS NOT NULL) = @reviewed::boolean
ORDER BY e.idx DESC LIMIT @most::bigint;

-- name: ReviewQuarantined :execrows
INSERT INTO quarantine_reviews (idx, review_idx)
SELECT e.idx, @review_idx::bigint FROM entries e WHERE e.idx = @idx::bigint AND e.kind = 'quarantine'
ON CONFLICT DO NOTHING;

-- name: AddOutsideEvents :exec
INSERT INTO outside_events (idx, name, digest, signed)
SELECT unnest(@idxs::bigint[]), unnest(@names::uuid[]), unnest(@digests::text[]), unnest(@signed::boolean[]);

-- name: ReleaseQuarantined :exec
-- Each pair is the once_key that one document has in quarantine, and when it is accepted.
INSERT INTO quarantine_reviews (idx, review_idx)
SELECT held.idx, accepted.idx
FROM (SELECT unnest(@held::uuid[]) AS held_key, unnest(@accepted::uuid[]) AS accepted_key) pair
JOIN entries held ON held.once_key = pair.held_key
JOIN entries accepted ON accepted.once_key = pair.accepted_key
WHERE held.idx < accepted.idx AND held.body IS NOT NULL
ORDER BY 1
ON CONFLICT DO NOTHING;
