-- name: LastPolicyFile :one
SELECT source FROM policies WHERE author = '' ORDER BY version DESC LIMIT 1;

-- name: AddPolicy :exec
INSERT INTO policies (version, source, author, published_at, idx) VALUES ($1, $2, $3, $4, $5);

-- name: PolicyVersions :many
SELECT p.version, p.published_at, p.idx,
       coalesce(nullif(a.name, ''), nullif(a.email, ''), p.author)::text AS author
FROM policies p LEFT JOIN people a ON a.id = p.author
WHERE p.version <= @newest::integer ORDER BY p.version DESC LIMIT @most::integer;

-- name: PolicySource :one
SELECT source FROM policies WHERE version = $1;

-- name: AddSimulation :execrows
INSERT INTO policy_simulations (id, source, based_on, days, started_at)
SELECT @id, @source, @based_on, @days, db_now()
WHERE (SELECT count(*) FROM policy_simulations
       WHERE forecast IS NULL AND NOT failed AND started_at > db_now() - make_interval(secs => @patience::float8)) < @most::integer;

-- name: UnfinishedSimulations :many
SELECT id FROM policy_simulations
WHERE forecast IS NULL AND NOT failed AND started_at > db_now() - make_interval(secs => @patience::float8) ORDER BY started_at;

-- name: ForgetSimulations :exec
DELETE FROM policy_simulations WHERE started_at < db_now() - interval '1 day';

-- name: GetSimulation :one
SELECT *, db_now()::timestamptz AS now FROM policy_simulations WHERE id = $1;

-- name: SaveSimulation :exec
UPDATE policy_simulations SET done = $2, total = $3, forecast = $4, failed = $5 WHERE id = $1;

-- name: LatestPolicyVersion :one
SELECT coalesce(max(version), 0)::integer FROM policies;

-- name: AnsweredSteps :many
SELECT action_id, call, response::bytea, response_idx::bigint FROM session_steps
WHERE action_id = ANY(@action_ids::text[]) AND response IS NOT NULL;

-- name: TakePolicyUpgrade :execrows
DELETE FROM policy_upgrade_due;

-- name: PolicyUpgradeIsDue :one
SELECT EXISTS (SELECT FROM policy_upgrade_due);

-- name: ToolsCalledLately :many
WITH calls AS (
    SELECT tool, idx FROM entries
    WHERE idx > (SELECT max(idx) FROM entries) - @entries::bigint
      AND source_type = 'gate' AND kind = 'audit' AND hook_type IN ('PRE_TOOL_CALL', 'MCP_TOOL_CALL') AND tool IS NOT NULL
)
SELECT tool::text, count(*) AS calls, ((array_agg(idx ORDER BY idx DESC))[1:5])::bigint[] AS latest
FROM calls GROUP BY tool ORDER BY count(*) DESC, tool;

-- name: SmallBodies :many
SELECT tool::text, body FROM entries WHERE idx = ANY(@idxs::bigint[]) AND length(body) < 32768 AND tool IS NOT NULL;
