-- name: BeginForm :execrows
INSERT INTO form_answers (key, created_at) VALUES ($1, db_now()) ON CONFLICT DO NOTHING;

-- name: FormAnswer :many
SELECT answer FROM form_answers WHERE key = $1;

-- name: AnswerForm :exec
-- It also forgets the answers to forms that are too old to be taken any more.
WITH forgotten AS (DELETE FROM form_answers old WHERE old.created_at < (SELECT db_now()) - interval '25 hours' AND old.key <> @key)
UPDATE form_answers f SET answer = @answer WHERE f.key = @key;

-- name: AbandonForm :exec
DELETE FROM form_answers WHERE key = $1;

-- name: LedgerSize :one
SELECT size FROM ledger_head;

-- name: ChangesSince :many
SELECT recorded_at, coalesce(source_id, '')::text AS source_id, body FROM entries
WHERE kind = 'change' AND idx >= $1 AND body IS NOT NULL ORDER BY idx DESC LIMIT 500;
