-- name: ListDestinations :many
SELECT sqlc.embed(d),
       coalesce(c.next_idx, h.size)::bigint AS next_idx, h.size, db_now()::timestamptz AS now,
       e.recorded_at AS oldest_waiting,
       (SELECT count(*) FROM set_aside a WHERE a.destination_id = d.id) AS set_aside
FROM destinations d
CROSS JOIN ledger_head h
LEFT JOIN cursors c ON c.name = d.cursor_name
LEFT JOIN entries e ON e.idx = c.next_idx
WHERE d.purpose = @purpose OR d.id = @id
ORDER BY d.name;

-- name: GetDestination :one
SELECT * FROM destinations WHERE id = $1;

-- name: AddDestination :one
INSERT INTO destinations (id, purpose, name, cursor_name, kind, host, sealed, from_file, roles, alerts, reminded_through)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
ON CONFLICT (purpose, name) DO NOTHING RETURNING *;

-- name: AddDestinationCursor :exec
INSERT INTO cursors (name, next_idx) VALUES ($1, $2);

-- name: ReconfigureDestination :exec
UPDATE destinations SET kind = $2, host = $3, sealed = $4, from_file = $5 WHERE id = $1;

-- name: RestartDestination :one
UPDATE destinations
SET revision = revision + 1, state = CASE state WHEN 'disabled' THEN 'paused' ELSE state END
WHERE id = $1 RETURNING *;

-- name: RemoveDestination :one
DELETE FROM destinations WHERE id = $1 RETURNING *;

-- name: RemoveDestinationCursor :exec
DELETE FROM cursors WHERE name = $1;

-- name: RewindDestinationCursor :execrows
UPDATE cursors SET next_idx = $2 WHERE name = $1 AND next_idx >= $2;

-- name: ClearSetAside :exec
DELETE FROM set_aside WHERE destination_id = $1 AND idx >= $2;

-- name: ListSetAside :many
SELECT * FROM set_aside WHERE destination_id = $1 AND idx >= $2 ORDER BY idx, recipient LIMIT $3;

-- name: AddSetAside :exec
INSERT INTO set_aside (destination_id, idx, recipient, reason, refused_at, report_at)
SELECT @destination_id, unnest(@idxs::bigint[]), '', unnest(@reasons::text[]), db_now(), db_now()
ON CONFLICT (idx, destination_id, recipient) DO UPDATE SET (reason, refused_at, report_at) = (excluded.reason, db_now(), db_now());

-- name: ListMailboxes :many
SELECT * FROM set_aside WHERE idx = -1 AND destination_id = $1 AND owed_from IS NOT NULL ORDER BY recipient;

-- name: NoteMailboxRefused :exec
-- A mailbox is reported once, until mail reaches it again.
INSERT INTO set_aside (destination_id, idx, recipient, reason, refused_at, report_at, owed_from, reminded_through)
VALUES (@destination_id, -1, @recipient, @reason, db_now(), db_now() + make_interval(secs => @patience::float8), @owed_from, @reminded_through)
ON CONFLICT (idx, destination_id, recipient) DO UPDATE SET
    (reason, refused_at, owed_from, reminded_through) = (excluded.reason, db_now(), excluded.owed_from, excluded.reminded_through);

-- name: MoveMailbox :exec
UPDATE set_aside SET owed_from = @owed_from WHERE idx = -1 AND destination_id = @destination_id AND recipient = @recipient;

-- name: ForgetMailboxes :exec
DELETE FROM set_aside WHERE idx = -1 AND destination_id = @destination_id AND recipient = ANY (@recipients::text[]);

-- name: ForgetIdleMailboxes :exec
DELETE FROM set_aside WHERE idx = -1 AND destination_id = $1 AND owed_from IS NULL;

-- name: ActiveDestinations :many
SELECT * FROM destinations WHERE state <> 'disabled';

-- name: DestinationPosition :one
SELECT c.next_idx, h.size, h.checkpoint, h.halted, d.delivered_at, d.reminded_through, db_now()::timestamptz AS now
FROM destinations d JOIN cursors c ON c.name = d.cursor_name, ledger_head h
WHERE d.id = @id AND d.revision = @revision AND EXISTS (SELECT FROM leases WHERE holder = @holder);

-- name: LockForRound :execrows
UPDATE destinations SET reminded_through = greatest(reminded_through, @reminded_through::timestamptz)
WHERE id = @id AND revision = @revision AND EXISTS (SELECT FROM leases WHERE holder = @holder);

-- name: NoteTest :exec
-- Whoever is sending starts afresh, and so tries at once what a failure had put off.
UPDATE destinations SET tested_at = CASE WHEN @arrived::boolean THEN db_now() ELSE tested_at END,
    revision = revision + (@arrived::boolean AND state <> 'healthy')::integer
WHERE id = @id;

-- name: NoteAttempt :exec
-- Only an attempt changes the state. An arrival ends a run of failures, even if the next attempt failed again.
UPDATE destinations d SET
    state = CASE WHEN @state::text = 'healthy' AND EXISTS (
                     SELECT FROM set_aside a WHERE a.idx = -1 AND a.destination_id = d.id AND a.refused_at > coalesce(d.tested_at, 'epoch'))
                 THEN 'refusing' ELSE @state::text END,
    failing_since = CASE WHEN @state::text IN ('healthy', 'refusing') THEN NULL
                         WHEN @delivered::boolean THEN db_now() ELSE coalesce(failing_since, db_now()) END,
    stall_recorded = stall_recorded AND NOT (@state::text IN ('healthy', 'refusing') OR @delivered::boolean AND @state::text = 'failing'),
    last_error = coalesce(nullif(@error::text, ''), last_error),
    last_error_at = CASE WHEN @error::text = '' THEN last_error_at ELSE db_now() END,
    delivered_at = CASE WHEN @delivered::boolean THEN db_now() ELSE delivered_at END
WHERE d.id = @id;

-- name: AdvanceDestinationCursor :exec
UPDATE cursors SET next_idx = @next_idx WHERE name = @name AND next_idx = @was::bigint;

-- name: UnrecordedStalls :many
SELECT * FROM destinations
WHERE NOT stall_recorded
  AND (state IN ('paused', 'disabled') OR failing_since <= db_now() - make_interval(secs => @seconds::float8))
ORDER BY id;

-- name: NoteStallRecorded :exec
UPDATE destinations SET stall_recorded = true WHERE id = $1;

-- name: UnreportedRefusals :many
-- The stall entry is sent too, and may be refused, so each destination has at most one in that time.
SELECT d.id, d.name, d.purpose, first.idx, first.recipient, first.reason
FROM destinations d, LATERAL (
    SELECT a.idx, a.recipient, a.reason FROM set_aside a WHERE a.destination_id = d.id AND a.report_at <= db_now() ORDER BY a.report_at LIMIT 1
) first
WHERE d.refusals_reported_at <= db_now() - make_interval(secs => @seconds::float8)
ORDER BY d.id;

-- name: NoteRefusalsReported :exec
WITH reported AS (UPDATE destinations SET refusals_reported_at = db_now() WHERE id = @id RETURNING id)
UPDATE set_aside SET report_at = NULL WHERE destination_id = (SELECT id FROM reported) AND report_at <= db_now();

-- name: StreamEntries :many
SELECT idx, recorded_at, kind, leaf, body,
       coalesce(source_type, '') AS source, coalesce(decision, '') AS decision, coalesce(agent_id, '') AS agent,
       coalesce(session_id, '') AS session, coalesce(tool, '') AS tool, coalesce(request_id, '') AS request
FROM (
    SELECT idx, recorded_at, kind, leaf, source_type, decision, agent_id, session_id, tool, request_id,
           (CASE WHEN kind <> 'evidence' THEN body END)::bytea AS body
    FROM entries WHERE idx >= @first::bigint AND idx < @before_idx::bigint
) e ORDER BY idx;

-- name: StreamPageEnd :one
-- The first entry that would take a page past its size. Lengths are known without reading the bodies.
SELECT coalesce(min(idx), @before_idx::bigint)::bigint FROM (
    SELECT idx, sum(octet_length(body)) OVER (ORDER BY idx) AS bytes
    FROM entries WHERE idx > @first::bigint AND idx < @before_idx::bigint AND octet_length(body) > @small_bytes::bigint
) large WHERE bytes > @max_bytes::bigint;
