-- name: GetHead :one
SELECT * FROM ledger_head;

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

-- name: StandsAsWritten :one
-- Whether the entries from from_idx are still those of a writer whose last one had this leaf, which is
-- salted, and so tells a restored database's other entries apart. What changes entries is recorded after them.
SELECT (EXISTS (SELECT FROM entries last WHERE last.idx = @last_idx AND last.leaf = @leaf)
    AND NOT EXISTS (SELECT FROM entries later WHERE later.kind IN ('purge', 'rollback') AND later.idx >= @from_idx))::boolean;
