-- name: SaveReplays :exec
INSERT INTO replays (key, body_hash, created_at, answer, seal)
SELECT unnest(@keys::uuid[]), unnest(@body_hashes::uuid[]), @created_at, unnest(@answers::bytea[]), unnest(@seals::uuid[])
ON CONFLICT (key) DO UPDATE SET body_hash = excluded.body_hash, created_at = excluded.created_at, answer = excluded.answer, seal = excluded.seal;

-- name: ForgetReplays :execrows
DELETE FROM replays WHERE key IN (
    SELECT key FROM replays WHERE created_at <= (SELECT db_now()) - interval '24 hours'
    LIMIT 5000 FOR UPDATE SKIP LOCKED
);
