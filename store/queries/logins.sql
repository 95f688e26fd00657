-- name: SetAgentLogins :exec
UPDATE agents SET groups = $2, plain_keys = $3 WHERE id = $1;

-- name: ForgetExpiredLogins :exec
DELETE FROM logins WHERE expires_at < (SELECT db_now());

-- name: StartLogin :execrows
INSERT INTO logins (id, hash, user_code, agent_id, machine, address, tries_left, expires_at)
SELECT @id::text, @hash::bytea, @user_code::text, @agent_id::text, @machine::text, @address::text, @tries_left::integer,
    db_now() + make_interval(secs => sqlc.arg(seconds)::float8)
WHERE (SELECT count(*) FROM logins l WHERE l.address = @address::text) < sqlc.arg(most)::bigint;

-- name: GetLogin :one
SELECT * FROM logins WHERE id = $1 AND expires_at > db_now() AND tries_left > 0;

-- name: GetLoginByHash :one
SELECT * FROM logins WHERE hash = $1 AND expires_at > db_now();

-- name: TryLoginCode :one
UPDATE logins SET tries_left = tries_left - (user_code <> @code)::int
WHERE id = @id AND expires_at > db_now() AND tries_left > 0 AND person_id = ''
RETURNING (user_code = @code)::boolean AS matches, tries_left;

-- name: ConfirmLogin :execrows
UPDATE logins SET agent_id = $2, person_id = $3, provider_session = $4, seal = $5 WHERE id = $1 AND person_id = '';

-- name: DenyLogin :execrows
UPDATE logins SET tries_left = 0 WHERE id = @id AND person_id IN ('', @person::text);

-- name: EndLogin :execrows
DELETE FROM logins WHERE id = $1;

-- name: RevokeUnfitCredentials :many
UPDATE api_keys k SET revoked_at = db_now() FROM people p, agents a
WHERE k.personal AND k.revoked_at IS NULL AND p.id = k.created_by AND a.id = k.agent_id
  AND (p.deactivated OR p.superseded OR NOT p.groups && a.groups)
RETURNING k.id, k.agent_id, k.created_by;

-- name: ForgetEndedCredentials :exec
WITH ended AS (
    DELETE FROM api_keys WHERE personal AND coalesce(revoked_at, expires_at) < (SELECT db_now()) - interval '1 day' RETURNING id
)
DELETE FROM key_uses WHERE key_id IN (SELECT id FROM ended);

-- name: NoteKeyUses :exec
INSERT INTO key_uses SELECT id, db_now() FROM unnest(@ids::text[]) id ORDER BY id
ON CONFLICT (key_id) DO UPDATE SET used_at = excluded.used_at;

-- name: SpendLogoutToken :execrows
WITH expired AS (DELETE FROM logout_tokens WHERE expires_at < now() - interval '1 hour')
INSERT INTO logout_tokens (hash, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: EndProviderSession :many
-- Either may be empty. What a named person began without a sid may be of the session that has ended.
WITH browsers AS (
    DELETE FROM browser_sessions s
    WHERE @person::text IN ('', s.person_id) AND (@sid::text IN ('', s.provider_session) OR @person <> '' AND s.provider_session = '')
    RETURNING s.person_id, s.idx
), unredeemed AS (
    DELETE FROM logins l
    WHERE l.person_id <> '' AND @person IN ('', l.person_id) AND (@sid IN ('', l.provider_session) OR @person <> '' AND l.provider_session = '')
)
SELECT person_id, idx FROM browsers;

-- name: RevokeCredentialsOfSession :many
UPDATE api_keys SET revoked_at = db_now()
WHERE personal AND revoked_at IS NULL
  AND @person::text IN ('', created_by) AND (@sid::text IN ('', provider_session) OR @person <> '' AND provider_session = '')
RETURNING id, agent_id, created_by;

-- name: EndAllLogins :exec
WITH unredeemed AS (DELETE FROM logins)
UPDATE api_keys SET revoked_at = db_now() WHERE personal AND revoked_at IS NULL;
