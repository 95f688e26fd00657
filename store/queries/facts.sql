-- name: AddFacts :exec
INSERT INTO session_facts SELECT unnest(@session_keys::uuid[]), unnest(@places::bigint[]), unnest(@facts::bytea[]), unnest(@seals::uuid[]);

-- name: DropFacts :exec
DELETE FROM session_facts f USING (SELECT unnest(@session_keys::uuid[]) AS session_key, unnest(@places::bigint[]) AS place) old
WHERE f.session_key = old.session_key AND f.place = old.place;

-- name: SessionsWithFacts :many
SELECT key FROM sessions WHERE key > @after AND position('"facts_digest"' IN state) > 0 ORDER BY key LIMIT 1000;
