-- name: SaveReading :exec
INSERT INTO readings (key, idx, ends_at) VALUES ($1, $2, $3) ON CONFLICT (key) DO UPDATE SET idx = excluded.idx, ends_at = excluded.ends_at;

-- name: ForgetReadings :exec
DELETE FROM readings WHERE key IN (SELECT key FROM readings WHERE ends_at < (SELECT db_now()) FOR UPDATE SKIP LOCKED);
