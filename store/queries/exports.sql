-- name: AddExport :exec
INSERT INTO exports (id, format, filter, created_by, created_at, schedule, size, checkpoint, since_size)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: CountRunningExports :one
SELECT count(*) FROM exports WHERE status = 'running' AND schedule IS NULL;

-- name: GetExport :one
SELECT sqlc.embed(exports), db_now()::timestamptz AS now FROM exports WHERE id = $1 AND schedule IS NULL;

-- name: ListExports :many
SELECT * FROM exports WHERE schedule IS NULL AND (status = 'running' OR ended_at > @ended_after::timestamptz)
ORDER BY created_at DESC LIMIT 200;

-- name: DueExports :many
SELECT id FROM exports WHERE status = 'running' AND retry_at <= (SELECT db_now()) ORDER BY created_at;

-- name: StartExportAttempt :one
UPDATE exports SET attempt = attempt + 1 WHERE id = $1 AND status = 'running' AND retry_at <= db_now() RETURNING *;

-- name: NoteExportProgress :exec
UPDATE exports SET reached = @reached, entries = @entries WHERE id = @id AND attempt = @attempt AND status = 'running';

-- name: PostponeExport :exec
UPDATE exports SET retry_at = db_now() + make_interval(secs => @wait_seconds::float8), error = @error, location = @location
WHERE id = @id AND attempt = @attempt AND status = 'running';

-- name: AddExportChunk :execrows
INSERT INTO export_chunks (export_id, n, data)
SELECT id, @n::bigint, @data::bytea FROM exports WHERE id = @id AND attempt = @attempt AND status = 'running' FOR SHARE;

-- name: GetExportChunk :one
SELECT data FROM export_chunks WHERE export_id = $1 AND n = $2;

-- name: ClearExportChunks :exec
DELETE FROM export_chunks WHERE export_id = (SELECT id FROM exports WHERE id = $1 AND attempt = $2 FOR SHARE);

-- name: SealExport :one
UPDATE exports SET digest = @digest, bytes = @bytes, entries = @entries, purged = @purged, reached = size
WHERE id = @id AND attempt = @attempt AND status = 'running' RETURNING *;

-- name: EndExport :execrows
UPDATE exports SET status = @status, error = @error, location = @location, ended_at = @ended_at::timestamptz
WHERE id = @id AND attempt = @attempt AND status = 'running';

-- name: ExpireExports :exec
UPDATE exports SET status = 'expired', filter = '', error = ''
WHERE schedule IS NULL AND status IN ('done', 'failed') AND ended_at <= @ended_by::timestamptz;

-- name: DropSpentExportChunks :execrows
DELETE FROM export_chunks WHERE (export_id, n) IN (
    SELECT c.export_id, c.n FROM export_chunks c JOIN exports e ON e.id = c.export_id
    WHERE e.status IN ('failed', 'expired') OR e.status = 'done' AND e.schedule IS NOT NULL LIMIT 64
);

-- name: EarlierBundleSizes :many
SELECT size FROM exports WHERE format = 'bundle' AND size < $1
ORDER BY schedule IS NOT NULL, created_at DESC LIMIT 1000;

-- name: PurgeEntryIndexes :many
SELECT idx FROM entries WHERE kind = 'purge' AND idx > @after_idx::bigint ORDER BY idx LIMIT 1000;

-- name: EntryIndexesOfRequests :many
SELECT idx FROM entries WHERE request_id = ANY(@request_ids::text[]);
