-- name: StrayEntries :many
SELECT idx FROM entries WHERE idx < 0 OR idx >= (SELECT size FROM ledger_head) ORDER BY idx LIMIT 10000;

-- name: TileRow :one
SELECT root, hashes FROM tiles WHERE level = $1 AND n = $2;

-- name: RecentChecks :many
SELECT body FROM entries WHERE kind = 'check' AND body IS NOT NULL ORDER BY idx DESC LIMIT 200;

-- name: CheckIsDue :one
SELECT (due_at <= db_now())::boolean FROM ledger_check;

-- name: SaveCheck :exec
UPDATE ledger_check SET result = $1;

-- name: LastCheck :one
SELECT result FROM ledger_check;

-- name: EntriesEnd :one
SELECT coalesce(max(idx) + 1, 0)::bigint FROM entries;

-- name: DropTilesPast :exec
DELETE FROM tiles WHERE (n + 1) << (8 * (level + 1)) > @size::bigint;

-- name: PullCursorsBack :exec
UPDATE cursors SET next_idx = @size::bigint WHERE next_idx > @size::bigint;

-- name: KeyEntriesFrom :many
SELECT body FROM entries WHERE kind = 'key' AND idx >= $1;

-- name: PostponeCheck :exec
UPDATE ledger_check SET due_at = db_now() + make_interval(secs => @seconds::float8);

-- name: PurgeEntry :many
SELECT body FROM entries WHERE kind = 'purge' AND idx = $1;

-- name: EndAllBrowserSessions :exec
DELETE FROM browser_sessions;

-- name: ForgetCutTail :exec
-- After a cut, the indexes from kept on are used again, so no row may go on standing for one. Counts start
-- afresh. Holds and policies stay, on the rollback's entry, which is never purged. Alerts are announced again.
WITH recounted AS (UPDATE cursors SET next_idx = 0 WHERE next_idx > @kept::bigint AND name = @tally_cursor::text RETURNING 1),
     tallies_gone AS (DELETE FROM tallies WHERE EXISTS (SELECT FROM recounted)),
     blocks_gone AS (DELETE FROM purge_blocks WHERE first_idx + @block::bigint > @kept::bigint),
     nodes_gone AS (DELETE FROM lineage_nodes WHERE idx >= @kept::bigint RETURNING key),
     handovers_gone AS (DELETE FROM handovers WHERE idx >= @kept::bigint),
     readings_gone AS (DELETE FROM readings WHERE idx >= @kept::bigint),
     held_gone AS (DELETE FROM hold_nodes WHERE idx >= @kept::bigint),
     events_gone AS (DELETE FROM outside_events WHERE idx >= @kept::bigint),
     links_gone AS (DELETE FROM lineage_links WHERE node IN (SELECT key FROM nodes_gone)),
     steps_gone AS (DELETE FROM session_steps WHERE idx >= @kept::bigint),
     requests_gone AS (DELETE FROM requests WHERE idx >= @kept::bigint RETURNING agent_id, status),
     uncounted AS (
         UPDATE agents SET pending = pending - (SELECT count(*) FROM requests_gone r WHERE r.agent_id = agents.id AND r.status = 'pending')
     ),
     reviews_gone AS (DELETE FROM quarantine_reviews WHERE review_idx >= @kept::bigint),
     set_aside_gone AS (DELETE FROM set_aside WHERE idx >= @kept::bigint),
     groups_gone AS (DELETE FROM alert_groups),
     alerts_moved AS (
         UPDATE alerts SET idx = NULL, trigger_idx = CASE WHEN trigger_idx < @kept::bigint THEN trigger_idx ELSE -id END,
             links = ARRAY(SELECT link FROM unnest(links) link WHERE link < @kept::bigint)
         WHERE greatest(idx, trigger_idx) >= @kept::bigint
     ),
     policies_moved AS (UPDATE policies SET idx = @kept::bigint WHERE idx > @kept::bigint)
UPDATE holds SET idx = least(idx, @kept::bigint), reached_idx = least(reached_idx, @kept::bigint);

-- name: ForgetCutReplays :exec
-- A retry must not be told that a lost write was saved. The cut may have split the last commit, so its answers go too.
DELETE FROM replays WHERE created_at >= coalesce((SELECT recorded_at FROM entries WHERE idx = sqlc.arg(kept)::bigint - 1), '-infinity');

-- name: HaltUnlessHalted :exec
UPDATE ledger_head SET halted = @reason WHERE halted = '';
