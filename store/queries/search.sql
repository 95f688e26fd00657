-- name: SearchExtent :one
SELECT (SELECT coalesce(max(idx) + 1, 0) FROM entries)::bigint AS size,
       coalesce((SELECT start + span FROM search_runs ORDER BY start DESC LIMIT 1), 0)::bigint AS indexed;

-- name: SearchRuns :many
SELECT r.start, r.span, r.earliest, r.latest, r.version,
       EXISTS (SELECT FROM search_purged p WHERE p.start >= r.start AND p.start < r.start + r.span) AS stale
FROM search_runs r
WHERE r.start + r.span > @from_idx AND r.start < @to_idx
ORDER BY r.start;

-- name: SearchBlocks :many
SELECT last_term, data FROM search_blocks WHERE span = $1 AND start = $2 ORDER BY last_term;

-- name: TryIndexerLock :one
SELECT pg_try_advisory_xact_lock('search_runs'::regclass::oid::bigint);

-- name: AddSearchRun :exec
INSERT INTO search_runs (start, span, earliest, latest) VALUES ($1, $2, $3, $4);

-- name: AddSearchBlocks :copyfrom
INSERT INTO search_blocks (start, span, last_term, data) VALUES ($1, $2, $3, $4);

-- name: DropSearchRuns :exec
WITH dropped AS (
    DELETE FROM search_runs r WHERE r.start + r.span > @from_idx AND r.start < @to_idx RETURNING r.start, r.span
)
DELETE FROM search_blocks b USING dropped WHERE b.span = dropped.span AND b.start = dropped.start;

-- name: NoteSearchPurge :exec
INSERT INTO search_purged (start) SELECT DISTINCT i - i % @span::bigint FROM unnest(@idxs::bigint[]) i;

-- name: FirstSearchPurge :one
SELECT coalesce(min(start), -1)::bigint FROM search_purged;

-- name: DropSearchPurges :exec
DELETE FROM search_purged WHERE start >= @from_idx AND start < @to_idx;

-- name: PurgedIndexes :many
SELECT idx FROM entries WHERE idx >= @from_idx AND idx < @to_idx AND body IS NULL;

-- name: PeopleCalled :many
SELECT id FROM people WHERE id = @id OR @handle::text = ANY(handles) OR lower(name) = @handle;

-- name: PurgeOf :one
SELECT purge.idx, purge.body FROM entries e JOIN entries purge ON purge.idx = e.purged_by AND purge.kind = 'purge' WHERE e.idx = $1;

-- name: CountKinds :many
SELECT kind, count(*) AS entries FROM entries WHERE idx >= @from_idx AND idx < @to_idx AND body IS NOT NULL GROUP BY kind;
