-- name: SettingsVersion :one
SELECT settings_id, db_now()::timestamptz AS now FROM ledger_head;

-- name: GetBinding :one
SELECT checkpoint, settings_id, settings, seal FROM ledger_head;

-- name: SealHead :exec
UPDATE ledger_head SET settings = $1, seal = $2;

-- name: SettingsPolicy :one
SELECT version, source FROM policies ORDER BY version DESC LIMIT 1;

-- name: SettingsAgents :many
SELECT id, owner, stopped, stopped_by, groups, plain_keys FROM agents ORDER BY id;

-- name: SettingsKeys :many
SELECT id, agent_id, hash, scopes, created_by, expires_at, personal FROM api_keys WHERE revoked_at IS NULL ORDER BY id;

-- name: SettingsKeyCreators :many
SELECT id, coalesce(nullif(email, ''), name)::text AS name FROM people WHERE id IN (SELECT created_by FROM api_keys WHERE revoked_at IS NULL);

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
