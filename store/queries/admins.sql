-- name: SetTwoAdmins :exec
UPDATE switches SET two_admins = $1;

-- name: SetAgentsStopper :exec
UPDATE switches SET stopped_by = $1;

-- name: SetDeactivated :exec
UPDATE people SET deactivated = $2 WHERE id = $1;

-- name: SupersedeOtherIssuers :exec
UPDATE people SET superseded = issuer <> $1 WHERE superseded = (issuer = $1);

-- name: AddRemoval :exec
INSERT INTO removals (request_id, due_at) VALUES ($1, $2);

-- name: DueRemovals :many
SELECT request_id FROM removals WHERE due_at <= db_now() ORDER BY due_at, request_id;

-- name: ForgetRemoval :exec
DELETE FROM removals WHERE request_id = $1;
