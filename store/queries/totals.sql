-- name: SaveTotals :exec
INSERT INTO totals (key, expires_at, state, last_idx, seal)
SELECT unnest(@keys::uuid[]), unnest(@expires_ats::timestamptz[]), unnest(@states::bytea[]), unnest(@last_idxs::bigint[]), unnest(@seals::uuid[])
ON CONFLICT (key) DO UPDATE SET expires_at = excluded.expires_at, state = excluded.state, last_idx = excluded.last_idx, seal = excluded.seal;

-- name: TotalsByKey :many
SELECT key, last_idx FROM totals WHERE key = ANY(@keys::uuid[]);

-- name: ForgetTotals :execrows
-- The day's grace is for a clock that is put back.
DELETE FROM totals WHERE expires_at < (SELECT db_now()) - interval '1 day'
  AND key IN (SELECT key FROM totals WHERE expires_at < (SELECT db_now()) - interval '1 day' LIMIT 5000);
