-- name: RequestSets :many
SELECT * FROM request_sets WHERE term = ANY (@terms::text[]);

-- name: RequestNumberAt :one
-- The first number among the requests opened from an entry on; past every number if there is none.
SELECT coalesce((SELECT number FROM requests r WHERE r.idx >= $1 ORDER BY r.idx LIMIT 1), 1::bigint << 62)::bigint;

-- name: RequestNumbersByID :many
SELECT number FROM requests WHERE id = $1;

-- name: RequestNumbersBySession :many
SELECT number FROM requests WHERE session_id = ANY (@sessions::text[]);
