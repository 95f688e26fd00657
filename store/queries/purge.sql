-- name: GetRetention :one
SELECT r.*, db_now()::timestamptz AS now,
       (finished_at IS NULL AND EXISTS (SELECT FROM leases WHERE name = 'purge' AND ends_at > db_now()))::boolean AS running
FROM retention r;

-- name: SetRetention :exec
UPDATE retention SET setting = $1;

-- name: StartPurge :exec
UPDATE retention SET stepped_at = db_now(), finished_at = NULL, blocks_due = $1, blocks_done = 0;

-- name: StepPurge :exec
UPDATE retention SET stepped_at = db_now(), blocks_done = least(blocks_done + 1, blocks_due), removed = removed + $1;

-- name: FinishPurge :exec
UPDATE retention SET finished_at = db_now() WHERE stepped_at IS NOT NULL AND finished_at IS NULL;

-- name: SlowestFollower :one
-- Before any follower has started, none has read anything.
SELECT coalesce(min(name), '')::text AS name, coalesce(min(next_idx), 0)::bigint AS next_idx
FROM (SELECT * FROM cursors ORDER BY next_idx, name LIMIT 1) slowest;

-- name: RecordedAt :one
SELECT recorded_at FROM entries WHERE idx >= $1 ORDER BY idx LIMIT 1;

-- name: DueBlocks :many
SELECT first_idx FROM purge_blocks
WHERE unsettled OR entries_since <= @entries_cutoff::timestamptz OR lineage_since <= @lineage_cutoff::timestamptz
   OR NOT holds <@ ARRAY(SELECT id COLLATE "default" FROM holds WHERE kept_until > (SELECT db_now()))
ORDER BY first_idx;

-- name: PurgeTotals :one
SELECT count(*) AS blocks, coalesce(sum(held), 0)::bigint AS held, coalesce(sum(in_use), 0)::bigint AS in_use,
       coalesce(min(first_idx) FILTER (WHERE remaining > 0 OR unsettled), max(first_idx), 0)::bigint AS first_kept
FROM purge_blocks;

-- name: SaveBlock :exec
INSERT INTO purge_blocks (first_idx, entries_since, lineage_since, holds, unsettled, remaining, held, in_use)
VALUES (@first_idx, @entries_since, @lineage_since, coalesce(@holds::text[], '{}'), @unsettled, @remaining, @held, @in_use)
ON CONFLICT (first_idx) DO UPDATE SET
    (entries_since, lineage_since, holds, unsettled, remaining, held, in_use) =
    (excluded.entries_since, excluded.lineage_since, excluded.holds, excluded.unsettled, excluded.remaining, excluded.held, excluded.in_use);

-- name: BlockEntries :many
-- With each entry that is part of a request come the other parts, wherever they are.
WITH block AS (
    SELECT idx, kind, recorded_at, request_id, session_id, agent_id, pg_column_size(body) AS bytes
    FROM entries WHERE idx >= @first::bigint AND idx < @before_idx::bigint AND body IS NOT NULL
), whole AS (
    SELECT * FROM block
    UNION ALL
    SELECT e.idx, e.kind, e.recorded_at, e.request_id, e.session_id, e.agent_id, pg_column_size(e.body)
    FROM entries e
    WHERE e.request_id = ANY (ARRAY(SELECT DISTINCT b.request_id FROM block b WHERE of_request(b.kind, b.request_id)))
      AND of_request(e.kind, e.request_id) AND NOT (e.idx >= @first::bigint AND e.idx < @before_idx::bigint)
)
SELECT idx, kind, recorded_at, bytes::integer, of_request(kind, request_id)::boolean AS of_request,
       (kind = 'quarantine' AND NOT EXISTS (SELECT FROM quarantine_reviews r WHERE r.idx = whole.idx OFFSET 0))::boolean AS unreviewed,
       EXISTS (SELECT FROM set_aside a WHERE a.idx = whole.idx OFFSET 0) AS undelivered,
       coalesce(request_id, '')::text AS request_id, coalesce(session_id, '')::text AS session_id, coalesce(agent_id, '')::text AS agent_id
FROM whole ORDER BY idx;

-- name: HoldsOnEntries :many
SELECT idx, min(hold_id)::text AS hold_id FROM held_entries WHERE idx = ANY (@idxs::bigint[]) GROUP BY idx;

-- name: NeedsOfRequests :many
-- A live request needs the earlier ones for the same action too: an appeal shows what it appeals.
SELECT r.id, r.idx, r.session_id, r.agent_id, last.idx AS last_idx, greatest(last.recorded_at, r.standing_used_at)::timestamptz AS last_at,
       coalesce((SELECT min(h.hold_id) FROM held_requests h WHERE h.request_id = r.id), '')::text AS hold_id,
       EXISTS (SELECT FROM requests live WHERE live.action_key = r.action_key AND live.idx >= r.idx
                 AND (live.idx = r.idx OR live.kind = 'action')
                 AND (live.status = 'pending' OR live.claimed_at IS NULL AND live.claim_by > @now::timestamptz
                   OR live.standing_until > @now::timestamptz)) AS live
FROM requests r,
     LATERAL (SELECT e.idx, e.recorded_at FROM entries e WHERE e.request_id = r.id AND of_request(e.kind, e.request_id)
              ORDER BY e.idx DESC LIMIT 1) last
WHERE r.id = ANY (@ids::text[]) OR r.session_id = ANY (array_remove(@sessions::text[], ''));

-- name: RequestsCiting :many
-- The requests whose output names one of these lineage entries as its input.
SELECT DISTINCT cited.idx, e.request_id::text AS request_id
FROM lineage_nodes cited
JOIN lineage_links l ON l.input = cited.key
JOIN lineage_nodes output ON output.key = l.node
JOIN entries e ON e.idx = output.idx
WHERE cited.idx = ANY (@idxs::bigint[]) AND e.request_id IS NOT NULL;

-- name: PoliciesInUse :many
-- A policy is needed while it is in force, and while a record that it decided is kept.
-- The file last given stays too, or the next start would publish it again.
SELECT p.idx FROM policies p LEFT JOIN LATERAL (
    SELECT n.idx FROM policies n WHERE n.version > p.version ORDER BY n.version LIMIT 1
) successor ON true
WHERE p.idx = ANY (@idxs::bigint[]) AND (
    successor.idx IS NULL OR p.version = (SELECT max(version) FROM policies WHERE author = '') OR EXISTS (
    SELECT FROM generate_series(p.idx - p.idx % @block::bigint, successor.idx, @block::bigint) AS first
    WHERE NOT EXISTS (SELECT FROM purge_blocks b WHERE b.first_idx = first AND b.remaining = 0 AND NOT b.unsettled)
      AND EXISTS (SELECT FROM entries e
                  WHERE e.idx >= greatest(first, p.idx) AND e.idx < least(first + @block::bigint, successor.idx)
                    AND e.source_type = 'gate' OFFSET 0)));

-- name: HoldsPlacedAt :many
SELECT id, idx, released_at, kept_until FROM holds WHERE idx = ANY (@idxs::bigint[]);

-- name: ForgetLapsedReach :exec
WITH lapsed AS (SELECT id FROM holds WHERE kept_until <= (SELECT db_now())),
     nodes_gone AS (DELETE FROM hold_nodes WHERE hold_id IN (SELECT id FROM lapsed))
DELETE FROM hold_sessions WHERE hold_id IN (SELECT id FROM lapsed);

-- name: BlankEntries :exec
UPDATE entries SET purged_by = @purged_by::bigint, body = NULL, occurred_at = NULL, source_type = NULL, source_id = NULL,
    session_id = NULL, agent_id = NULL, user_id = NULL, owner = NULL, tool = NULL, hook_type = NULL, decision = NULL,
    taint_before = NULL, taint_after = NULL, decided_by = NULL, channel = NULL, correlation_id = NULL,
    execution_id = NULL, request_id = NULL, lineage_id = NULL, rules = NULL, record_ids = NULL, marks = NULL
WHERE idx = ANY (@idxs::bigint[]);

-- name: ForgetRows :exec
-- The rows that stand for one entry each.
WITH requests_gone AS (DELETE FROM requests WHERE requests.idx = ANY (@idxs::bigint[])),
     sessions_gone AS (DELETE FROM sessions WHERE expired_idx = ANY (@idxs::bigint[]) AND session_id IS NULL),
     reviews_gone AS (DELETE FROM quarantine_reviews WHERE quarantine_reviews.idx = ANY (@idxs::bigint[])),
     events_gone AS (DELETE FROM outside_events WHERE outside_events.idx = ANY (@idxs::bigint[])),
     policies_gone AS (DELETE FROM policies WHERE policies.idx = ANY (@idxs::bigint[]))
DELETE FROM holds WHERE holds.idx = ANY (@idxs::bigint[]);

-- name: GateSessionsOf :many
SELECT DISTINCT agent_id::text, session_id::text FROM entries
WHERE idx = ANY (@idxs::bigint[]) AND source_type = 'gate' AND agent_id IS NOT NULL AND session_id IS NOT NULL;

-- name: ForgetSteps :exec
-- A step holds a call and its later response. If the call is held, the response can go first.
WITH steps_gone AS (
    DELETE FROM session_steps s
    WHERE s.session_key = ANY (@keys::uuid[]) AND s.idx BETWEEN @lowest::bigint AND @highest::bigint
      AND s.idx IN (SELECT unnest(@idxs::bigint[]))
)
UPDATE session_steps s SET response = NULL
WHERE s.session_key = ANY (@keys::uuid[]) AND s.idx < @highest::bigint
  AND s.response_idx IN (SELECT unnest(@idxs::bigint[])) AND s.idx NOT IN (SELECT unnest(@idxs::bigint[]));

-- name: IdleSessions :many
-- A hold keeps a session's state if it keeps any of its steps or requests, or its last record.
SELECT s.key, s.last_idx FROM sessions s
WHERE s.key = ANY (@keys::uuid[]) AND s.session_id IS NOT NULL AND s.used_at <= @cutoff::timestamptz
  AND NOT EXISTS (SELECT FROM requests r WHERE r.session_key = s.key
                    AND (r.status = 'pending' OR r.claimed_at IS NULL AND r.claim_by > @now::timestamptz))
  AND NOT EXISTS (
      SELECT FROM (SELECT s.last_idx AS idx
                   UNION ALL SELECT r.idx FROM requests r WHERE r.session_key = s.key
                   UNION ALL SELECT step.idx FROM session_steps step WHERE step.session_key = s.key) part
      WHERE (SELECT count(*) FROM holds) > 0 AND EXISTS (SELECT FROM held_entries h WHERE h.idx = part.idx OFFSET 0));

-- name: StaleSessions :many
SELECT key FROM sessions WHERE key > @after AND session_id IS NOT NULL AND used_at <= @cutoff::timestamptz ORDER BY key LIMIT @most;

-- name: ExpireSessions :exec
WITH steps_gone AS (
    DELETE FROM session_steps WHERE session_key = ANY (@keys::uuid[])
), facts_gone AS (
    DELETE FROM session_facts WHERE session_key = ANY (@keys::uuid[])
), without_record AS (
    DELETE FROM sessions s USING entries e WHERE s.key = ANY (@keys::uuid[]) AND e.idx = s.last_idx AND e.body IS NULL
)
UPDATE sessions s SET agent_id = NULL, session_id = NULL, state = NULL, expired_idx = s.last_idx, taint = kept.taint, seal = kept.seal
FROM entries e, (SELECT unnest(@keys::uuid[]) AS key, unnest(@taints::smallint[]) AS taint, unnest(@seals::uuid[]) AS seal) kept
WHERE s.key = kept.key AND e.idx = s.last_idx AND e.body IS NOT NULL;

-- name: CountStaleSessions :one
SELECT count(*) FROM sessions WHERE session_id IS NOT NULL AND used_at <= $1;

-- name: RefusersBefore :many
SELECT name FROM destinations d WHERE EXISTS (SELECT FROM set_aside a WHERE a.destination_id = d.id AND a.idx >= 0 AND a.idx < @before_idx::bigint)
ORDER BY name;

-- name: HoldsOnAlerts :many
-- The entries of an alert stay with any that it links to.
SELECT own.idx::bigint AS idx, min(h.hold_id)::text AS hold_id
FROM alerts a, unnest(ARRAY[a.idx, a.acknowledged_idx]) own (idx), LATERAL (SELECT hold_id FROM held_entries WHERE idx = ANY (a.links) OFFSET 0) h
WHERE (a.idx = ANY (@idxs::bigint[]) OR a.acknowledged_idx = ANY (@idxs::bigint[])) AND own.idx = ANY (@idxs::bigint[])
GROUP BY own.idx;
