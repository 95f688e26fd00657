-- name: SettingsPasskeys :many
SELECT id, state FROM passkeys ORDER BY id;

-- name: SavePasskey :exec
INSERT INTO passkeys (id, state) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET state = excluded.state;

-- name: AuthorityEntries :many
-- The changes that may be of a grant, a passkey or a deactivation. A body starts {"record":{"change":" and then says which.
SELECT idx, leaf, body FROM entries
WHERE kind = 'change' AND idx >= @first::bigint AND idx < @before_idx::bigint
  AND substring(body FROM 22 FOR 6) IN ('grant_', 'passke', 'person')
ORDER BY idx;

-- name: KeepsBallotBetween :one
SELECT coalesce((
    SELECT true FROM entries WHERE kind = 'ballot' AND idx > @after_idx::bigint AND idx < @before_idx::bigint AND body IS NOT NULL
    ORDER BY idx DESC LIMIT 1
), false)::boolean;
