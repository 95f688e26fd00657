-- name: ListWitnesses :many
SELECT * FROM witnesses ORDER BY key;

-- name: AddWitnesses :exec
INSERT INTO witnesses (key) SELECT unnest(@keys::text[]) ON CONFLICT DO NOTHING;

-- name: DropOtherWitnesses :exec
DELETE FROM witnesses WHERE key <> ALL (@keys::text[]);

-- name: GetWitness :one
SELECT sqlc.embed(w), db_now()::timestamptz AS now,
    (SELECT coalesce(max(size), 0) FROM exports WHERE status = 'running' AND format = 'bundle')::bigint AS awaited_size
FROM witnesses w WHERE key = $1;

-- name: SaveWitness :exec
UPDATE witnesses SET state = $2, error = $3, asked_at = $4, failing_since = $5, cosigned = $6 WHERE key = $1;
