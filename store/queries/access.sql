-- name: SavePerson :exec
INSERT INTO people (id, issuer, subject, name, email, email_verified, username, groups, handles, last_sign_in_at, seal)
VALUES (@id, @issuer, @subject, @name, @email, @email_verified, @username, coalesce(@groups::text[], '{}'), @handles, @now, @seal)
ON CONFLICT (id) DO UPDATE SET
    name = excluded.name, email = excluded.email, email_verified = excluded.email_verified,
    username = excluded.username, groups = excluded.groups, last_sign_in_at = excluded.last_sign_in_at, superseded = false,
    issuer = excluded.issuer, subject = excluded.subject, handles = excluded.handles, seal = excluded.seal;

-- name: FindPeople :many
SELECT sqlc.embed(people), (
    (SELECT count(*) FROM live_browser_sessions s WHERE s.person_id = people.id) +
    (SELECT count(*) FROM api_keys k WHERE k.personal AND k.created_by = people.id AND k.revoked_at IS NULL AND k.expires_at > (SELECT db_now()))
)::bigint AS sessions
FROM people
WHERE strpos(lower(name || ' ' || email || ' ' || username || ' ' || subject), lower(@text::text)) > 0
ORDER BY last_sign_in_at DESC LIMIT @max_rows;

-- name: OpenBrowserSession :exec
INSERT INTO browser_sessions (hash, person_id, claims, auth_time, created_at, active_at, idle_seconds, ends_at, provider_session, idx, seal)
VALUES (@hash, @person_id, @claims, @auth_time, @now, @now, @idle_seconds, @ends_at, @provider_session, @idx, @seal);

-- name: GetBrowserSessionClaims :one
SELECT claims FROM live_browser_sessions WHERE hash = $1;

-- name: TouchBrowserSession :exec
UPDATE browser_sessions SET active_at = $2, seal = $3 WHERE hash = $1;

-- name: EndBrowserSession :many
DELETE FROM browser_sessions WHERE hash = $1 RETURNING person_id, idx;

-- name: ForgetOldBrowserSessions :exec
DELETE FROM browser_sessions WHERE ends_at < db_now();

-- name: ListGrants :many
SELECT * FROM grants ORDER BY role, kind, value;

-- name: AddGrant :execrows
INSERT INTO grants (role, kind, value, from_flag, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: RemoveGrant :execrows
DELETE FROM grants WHERE role = $1 AND kind = $2 AND value = $3;

-- name: AddAgent :exec
INSERT INTO agents (id, owner, created_at) VALUES ($1, $2, $3);

-- name: SetAgentOwner :exec
UPDATE agents SET owner = $2 WHERE id = $1;

-- name: ListAgents :many
SELECT a.*, (SELECT count(*) FROM api_keys k WHERE k.agent_id = a.id AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > db_now())) AS keys
FROM agents a
WHERE @agent::text IN ('', a.id)
ORDER BY a.id;

-- name: AddAPIKey :exec
INSERT INTO api_keys (id, agent_id, hash, scopes, created_by, created_at, expires_at, label, personal, provider_session)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: ListAPIKeys :many
SELECT k.id, k.agent_id, k.label, k.personal, k.scopes, k.created_at, k.expires_at, u.used_at,
    coalesce(nullif(p.name, ''), nullif(p.email, ''), p.subject, '')::text AS creator,
    (CASE WHEN k.revoked_at IS NOT NULL THEN 'revoked' WHEN k.expires_at <= db_now() THEN 'expired' ELSE 'active' END)::text AS status
FROM api_keys k LEFT JOIN people p ON p.id = k.created_by LEFT JOIN key_uses u ON u.key_id = k.id
WHERE @agent::text IN ('', k.agent_id) AND (@holder::text = '' OR k.personal AND k.created_by = @holder)
ORDER BY k.created_at DESC, k.id;

-- name: RevokeAPIKey :one
UPDATE api_keys SET revoked_at = db_now() WHERE id = $1 AND revoked_at IS NULL RETURNING agent_id;

-- name: CountUnsavedPublicKeys :one
SELECT count(*) FROM server_keys WHERE length(public_key) > 0 AND id NOT IN (SELECT id FROM saved_public_keys);

-- name: MarkPublicKeysSaved :execrows
INSERT INTO saved_public_keys SELECT id FROM server_keys WHERE length(public_key) > 0 ON CONFLICT DO NOTHING;

-- name: PeopleWhoMayHold :many
-- Those who have signed in and whom a grant of one of the roles may cover.
SELECT * FROM people p
WHERE EXISTS (
    SELECT FROM grants g WHERE g.role = ANY(@roles::text[])
    AND (g.value = ANY(p.groups) OR g.value = p.subject OR lower(btrim(g.value)) = lower(btrim(p.email)))
)
ORDER BY name, id;
