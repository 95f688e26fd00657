-- name: NewsEnd :one
-- Where to stop, so that at most @most entries of interest lie before it.
SELECT coalesce((
    SELECT idx FROM entries
    WHERE kind IN ('request', 'ballot', 'alert') AND idx >= @first::bigint AND idx < @before_idx::bigint
    ORDER BY idx OFFSET @most::bigint LIMIT 1
), @before_idx::bigint)::bigint;

-- name: ChangedPendingRequests :many
SELECT r.state FROM requests r
WHERE r.status = 'pending' AND r.id IN (
    SELECT e.request_id FROM entries e
    WHERE e.kind IN ('request', 'ballot') AND e.idx >= @first::bigint AND e.idx < @before_idx::bigint
) ORDER BY r.idx;

-- name: ExpiringRequests :many
-- A reminder falls due when a fifth of a request's time is left.
SELECT state FROM requests
WHERE due_at IS NOT NULL
  AND expires_at - (expires_at - requested_at) / 5 > @after::timestamptz
  AND expires_at - (expires_at - requested_at) / 5 <= @through::timestamptz
ORDER BY expires_at;

-- name: AnnouncedAlerts :many
SELECT a.id, alert_title(a.rule_name, a.storm, e.kind, e.channel)::text AS title
FROM alerts a LEFT JOIN entries e ON e.idx = a.trigger_idx
WHERE a.idx >= @first::bigint AND a.idx < @before_idx::bigint AND a.acknowledged_at IS NULL ORDER BY a.idx;

-- name: AgentEvents :many
SELECT idx, body FROM entries
WHERE kind = 'event' AND idx >= @first::bigint AND idx < @before_idx::bigint
  AND agent_id = @agent::text AND request_id IS NOT NULL
ORDER BY idx LIMIT @most;
