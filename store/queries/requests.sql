-- name: GetRequests :many
SELECT state FROM requests WHERE id = ANY(@ids::text[]) ORDER BY idx;

-- name: SaveRequest :exec
INSERT INTO requests (id, idx, kind, agent_id, session_id, session_key, action_key, tool, rules, status, decision,
    open_roles, makers, reviewers, barred, terms, assigned_to, overridden, revoked, requested_at, expires_at,
    due_at, decided_at, claim_by, claimed_at, state, subject_key, appeal, seal, number)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23,
    $24, $25, $26, $27, $28, $29, (SELECT coalesce(max(number) + 1, 0) FROM requests))
ON CONFLICT (id) DO UPDATE SET rules = $9, status = $10, decision = $11, open_roles = $12, makers = $13,
    reviewers = $14, barred = $15, terms = $16, assigned_to = $17, overridden = $18, revoked = $19, expires_at = $21,
    due_at = $22, decided_at = $23, claim_by = $24, claimed_at = $25, state = $26, subject_key = $27, appeal = $28, seal = $29;

-- name: CountPending :exec
UPDATE agents SET pending = pending + @change WHERE id = @id;

-- name: DueRequests :many
SELECT id FROM requests WHERE due_at <= (SELECT db_now()) AND id <> ALL(@set_aside::text[]) ORDER BY due_at LIMIT 200;

-- name: EndedBetween :many
SELECT request_id::text FROM entries
WHERE kind = 'event' AND idx >= @first::bigint AND idx < @before_idx::bigint AND request_id IS NOT NULL;

-- name: AskedAgain :one
SELECT EXISTS (
    SELECT FROM requests first JOIN requests later USING (session_key)
    WHERE first.id = @id AND later.idx > first.idx AND later.decision NOT IN ('cancelled', 'expired')
      AND (later.subject_key = @subject_key::uuid OR later.action_key = first.action_key)
);
