-- name: GetRequest :one
SELECT state, db_now()::timestamptz AS now FROM requests WHERE id = $1;

-- name: GetRequests :many
SELECT state FROM requests WHERE id = ANY(@ids::text[]) ORDER BY idx;

-- name: SaveRequest :exec
INSERT INTO requests (id, idx, kind, agent_id, session_id, session_key, action_key, tool, level, rules, status,
    decision, roles, open_roles, makers, reviewers, barred, assigned_to, decided_by, overridable, overridden,
    revoked, requested_at, expires_at, due_at, decided_at, claim_by, claimed_at, state, votes)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23,
    $24, $25, $26, $27, $28, $29, $30)
ON CONFLICT (id) DO UPDATE SET rules = $10, status = $11, decision = $12, roles = $13, open_roles = $14,
    makers = $15, reviewers = $16, barred = $17, assigned_to = $18, decided_by = $19, overridable = $20,
    overridden = $21, revoked = $22, expires_at = $24, due_at = $25, decided_at = $26, claim_by = $27,
    claimed_at = $28, state = $29, votes = $30;

-- name: CountPending :exec
UPDATE agents SET pending = pending + @change WHERE id = @id;

-- name: DueRequests :many
SELECT id FROM requests WHERE due_at <= (SELECT db_now()) ORDER BY due_at LIMIT 200;

-- name: EndedBetween :many
SELECT request_id::text FROM entries
WHERE kind = 'event' AND idx >= @first::bigint AND idx < @before_idx::bigint AND request_id IS NOT NULL;

-- name: SessionRequests :many
SELECT state, (SELECT count(*) FROM requests a WHERE a.session_key = $1) AS total
FROM requests r WHERE r.session_key = $1 ORDER BY idx DESC LIMIT $2;

-- name: LiveRequests :many
SELECT state FROM requests
WHERE due_at IS NOT NULL OR (claim_by > (SELECT db_now()) AND claimed_at IS NULL AND NOT revoked);

-- name: PendingControls :many
SELECT state FROM requests WHERE status = 'pending' AND kind = 'control' AND expires_at > @now AND id <> @except_id ORDER BY idx;
