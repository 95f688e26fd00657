-- name: SettingsVersion :one
SELECT settings_version, db_now()::timestamptz AS now FROM ledger_head;

-- name: SettingsPolicy :one
SELECT version, source FROM policies ORDER BY version DESC LIMIT 1;

-- name: SettingsAgents :many
SELECT id, owner, stopped, stopped_by, groups, plain_keys FROM agents ORDER BY id;

-- name: SettingsKeys :many
SELECT k.id, agent_id, hash, scopes, created_by, expires_at, personal, coalesce(nullif(p.email, ''), p.name, '')::text AS creator_name
FROM api_keys k LEFT JOIN people p ON p.id = k.created_by WHERE revoked_at IS NULL ORDER BY k.id;

-- name: SettingsHolders :many
SELECT id, subject, name, email, email_verified, groups FROM people
WHERE id IN (SELECT created_by FROM api_keys WHERE personal AND revoked_at IS NULL) ORDER BY id;

-- name: SettingsGrants :many
SELECT role, kind, value FROM grants ORDER BY role, kind, value;

-- name: SettingsDeactivated :many
SELECT id FROM people WHERE deactivated ORDER BY id;

-- name: SettingsSwitches :one
SELECT * FROM switches;

-- name: SetAgentsStopped :exec
UPDATE switches SET agents_stopped = $1, stopped_by = '';

-- name: SetPurgesStopped :exec
UPDATE switches SET purges_stopped = $1;

-- name: SetAgentStopped :exec
UPDATE agents SET stopped = $2, stopped_by = $3 WHERE id = $1;

-- name: Everyone :many
SELECT * FROM people ORDER BY lower(name), id;

-- name: PendingOfAgents :one
SELECT coalesce(sum(pending), 0)::bigint FROM agents;
