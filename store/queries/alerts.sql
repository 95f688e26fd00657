-- name: ListAlertRules :many
SELECT * FROM alert_rules ORDER BY id;

-- name: GetAlertRule :one
SELECT * FROM alert_rules WHERE id = $1;

-- name: AddAlertRule :exec
INSERT INTO alert_rules (name, condition, threshold, window_seconds, group_by) VALUES ($1, $2, $3, $4, $5);

-- name: UpdateAlertRule :exec
UPDATE alert_rules
SET name = $2, condition = $3, threshold = $4, window_seconds = $5, group_by = $6, enabled = $7, revision = revision + 1
WHERE id = $1;

-- name: RemoveAlertRule :exec
DELETE FROM alert_rules WHERE id = $1;

-- name: ListAlertRuleFailures :many
SELECT f.* FROM alert_rule_failures f JOIN alert_rules r ON r.id = f.rule_id AND r.revision = f.revision;

-- name: AddAlertRuleFailures :exec
INSERT INTO alert_rule_failures (rule_id, revision, failures, latest_idx) VALUES ($1, $2, $3, $4)
ON CONFLICT (rule_id, revision) DO UPDATE SET failures = alert_rule_failures.failures + excluded.failures, latest_idx = excluded.latest_idx;

-- name: AcknowledgedAmong :many
SELECT trigger_idx, acknowledged_idx::bigint FROM alerts
WHERE rule_id = @rule_id AND trigger_idx = ANY (@triggers::bigint[]) AND acknowledged_idx IS NOT NULL;

-- name: LoadAlertGroups :many
SELECT key, state FROM alert_groups WHERE rule_id = $1 AND revision = $2 AND key = ANY(@keys::uuid[]);

-- name: SaveAlertGroups :exec
INSERT INTO alert_groups (rule_id, revision, key, state, forget_at)
SELECT @rule_id, @revision, unnest(@keys::uuid[]), unnest(@states::bytea[]), unnest(@forget_ats::timestamptz[])
ON CONFLICT (rule_id, revision, key) DO UPDATE SET state = excluded.state, forget_at = excluded.forget_at;

-- name: ForgetAlertGroups :exec
-- By the time of the last entry read, so that a follower which is behind forgets nothing too soon.
DELETE FROM alert_groups WHERE forget_at < (
    SELECT e.recorded_at FROM entries e JOIN cursors c ON e.idx = c.next_idx - 1 WHERE c.name = $1
);

-- name: AddAlert :exec
INSERT INTO alerts (rule_id, trigger_idx, rule_name, storm, matches, links, raised_at) VALUES ($1, $2, $3, $4, $5, $6, db_now())
ON CONFLICT (rule_id, trigger_idx) DO NOTHING;

-- name: ExtendAlert :exec
UPDATE alerts SET matches = matches + @matches, links = (links || @links::bigint[])[1:@max_links::integer]
WHERE rule_id = @rule_id AND trigger_idx = @trigger_idx;

-- name: UnannouncedAlerts :many
SELECT sqlc.embed(a), coalesce(e.agent_id, '') AS agent, coalesce(e.session_id, '') AS session
FROM alerts a LEFT JOIN entries e ON e.idx = a.trigger_idx
WHERE a.idx IS NULL ORDER BY a.id LIMIT 200 FOR NO KEY UPDATE OF a SKIP LOCKED;

-- name: AnyUnannouncedAlert :one
SELECT EXISTS (SELECT FROM alerts WHERE idx IS NULL);

-- name: NoteAlertAnnounced :exec
UPDATE alerts SET idx = @idx::bigint WHERE id = @id;

-- name: ListAlerts :many
SELECT sqlc.embed(a), alert_title(a.rule_name, a.storm, e.kind, e.channel)::text AS title,
       coalesce(e.agent_id, '') AS agent, coalesce(e.session_id, '') AS session,
       coalesce(nullif(p.name, ''), nullif(p.email, ''), p.subject, '')::text AS acknowledger
FROM alerts a
LEFT JOIN entries e ON e.idx = a.trigger_idx
LEFT JOIN people p ON p.id = a.acknowledged_by
WHERE a.id <= @newest::bigint AND (a.acknowledged_at IS NULL OR NOT @only_open::boolean)
ORDER BY a.id DESC LIMIT @most;

-- name: CountOpenAlerts :one
SELECT count(*) FROM alerts WHERE acknowledged_at IS NULL;

-- name: AlertEntries :many
SELECT idx, kind, coalesce(occurred_at, recorded_at) AS at, (body IS NULL)::boolean AS purged,
       coalesce(agent_id, '') AS agent, coalesce(session_id, '') AS session,
       coalesce(tool, channel, '')::text AS subject,
       coalesce(decision, '') AS decision
FROM entries WHERE idx = ANY(@idxs::bigint[]) ORDER BY idx;

-- name: AcknowledgeAlert :execrows
UPDATE alerts SET acknowledged_by = @person, acknowledged_at = @at::timestamptz, acknowledged_idx = @idx::bigint
WHERE id = @id AND acknowledged_at IS NULL;

-- name: ForgetAlerts :exec
DELETE FROM alerts WHERE idx = ANY(@idxs::bigint[]);
