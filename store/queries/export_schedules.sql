-- name: AddSchedule :exec
INSERT INTO export_schedules (name, cron, zone, archive, secret, due_at) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT DO NOTHING;

-- name: AddScheduleCursor :exec
INSERT INTO cursors (name, next_idx) VALUES ('schedule:' || @name::text, @next_idx);

-- name: MoveScheduleCursor :exec
UPDATE cursors SET next_idx = @next_idx WHERE name = 'schedule:' || @name::text;

-- name: ListSchedules :many
SELECT sqlc.embed(s), c.next_idx, (r.id IS NOT NULL)::boolean AS running, coalesce(r.error, '')::text AS error
FROM export_schedules s
JOIN cursors c ON c.name = 'schedule:' || s.name
LEFT JOIN exports r ON r.schedule = s.name AND r.status = 'running'
ORDER BY s.name;

-- name: ScheduleRuns :many
SELECT * FROM exports WHERE schedule = @name::text ORDER BY size DESC LIMIT 50;

-- name: SetScheduleDue :exec
UPDATE export_schedules SET due_at = $2 WHERE name = $1;

-- name: SetScheduleArchive :exec
UPDATE export_schedules SET archive = $2, secret = $3 WHERE name = $1;

-- name: HurryScheduleRun :exec
UPDATE exports SET retry_at = 'epoch' WHERE schedule = @name::text AND status = 'running' AND error <> '';

-- name: RemoveSchedule :exec
WITH forgotten AS (DELETE FROM cursors c WHERE c.name = 'schedule:' || @name::text)
DELETE FROM export_schedules s WHERE s.name = @name::text;
