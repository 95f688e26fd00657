-- name: GetHead :one
SELECT size, checkpoint, halted FROM ledger_head;

-- name: WatchHead :one
SELECT checkpoint, halted,
       (db_clock() NOT BETWEEN clock_at AND clock_at + make_interval(secs => @seconds::float8))::boolean AS clock_moved
FROM ledger_head;

-- name: SetHalted :exec
UPDATE ledger_head SET halted = $1;

-- name: GetEntry :one
SELECT leaf, body FROM entries WHERE idx = $1;

-- name: Leaves :many
SELECT leaf FROM entries WHERE idx >= @first::bigint AND idx < @before_idx::bigint ORDER BY idx;

-- name: GetTile :one
SELECT hashes FROM tiles WHERE level = $1 AND n = $2;

-- name: TileRoots :one
SELECT coalesce(string_agg(root, '' ORDER BY n), '')::bytea FROM tiles
WHERE level = @level AND n >= @first::bigint AND n < @before_n::bigint;

-- name: ServerKeys :many
SELECT * FROM server_keys ORDER BY generation, purpose;

-- name: AddServerKey :exec
INSERT INTO server_keys (purpose, generation, id, public_key, added_at) VALUES ($1, $2, $3, $4, $5);

-- name: StartCursor :one
-- It inserts only when there is no row, since ON CONFLICT would wait for whoever is moving it.
WITH started AS (
    INSERT INTO cursors (name) SELECT @name::text WHERE NOT EXISTS (SELECT FROM cursors c WHERE c.name = @name::text)
    ON CONFLICT DO NOTHING
)
SELECT coalesce(max(c.next_idx), 0)::bigint FROM cursors c WHERE c.name = @name::text;

-- name: TakeCursor :one
SELECT c.next_idx, h.size FROM cursors c, ledger_head h WHERE c.name = $1 FOR UPDATE OF c SKIP LOCKED;

-- name: MoveCursor :exec
UPDATE cursors SET next_idx = $2 WHERE name = $1;

-- name: EndStalledTransactions :many
-- Ends the transactions of servers that have frozen or been cut off while they hold locks. No timeout of
-- PostgreSQL's covers a client that stops in the middle of a COPY or between the statements of a batch.
SELECT a.pid::integer FROM pg_catalog.pg_stat_activity a
WHERE CASE WHEN a.datname = current_database() AND a.usename = current_user
            AND a.application_name = current_setting('application_name')
            AND a.backend_xid IS NOT NULL AND a.wait_event IN ('ClientRead', 'ClientWrite')
            AND a.state_change < clock_timestamp() - make_interval(secs => @ledger_seconds::float8)
           THEN CASE WHEN a.state_change < clock_timestamp() - make_interval(secs => @other_seconds::float8)
                       OR EXISTS (SELECT FROM pg_catalog.pg_locks l WHERE l.pid = a.pid AND l.mode = 'RowShareLock' AND l.relation = 'ledger_head'::regclass)
                     THEN pg_terminate_backend(a.pid) END END;
