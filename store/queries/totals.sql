-- name: SaveTotals :exec
INSERT INTO totals (key, expires_at, state)
SELECT unnest(@keys::uuid[]), unnest(@expires_ats::timestamptz[]), unnest(@states::bytea[])
ON CONFLICT (key) DO UPDATE SET expires_at = excluded.expires_at, state = excluded.state;

-- name: ForgetTotals :execrows
-- The day's grace is for a clock that is put back.
DELETE FROM totals WHERE expires_at < (SELECT db_now()) - interval '1 day'
  AND key IN (SELECT key FROM totals WHERE expires_at < (SELECT db_now()) - interval '1 day' LIMIT 5000);
