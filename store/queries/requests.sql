-- name: GetRequests :many
SELECT state FROM requests WHERE id = ANY(@ids::text[]) ORDER BY idx;

-- name: CountPending :exec
UPDATE agents SET pending = pending + @change WHERE id = @id;

-- name: DueRequests :many
SELECT id FROM requests WHERE due_at <= (SELECT db_now()) AND id <> ALL(@set_aside::text[]) ORDER BY due_at LIMIT 200;

-- name: EndedBetween :many
SELECT request_id::text FROM entries
WHERE kind = 'event' AND idx >= @first::bigint AND idx < @before_idx::bigint AND request_id IS NOT NULL;

-- name: AskedAgain :one
SELECT EXISTS (
    SELECT FROM requests first JOIN requests later USING (session_key)
    WHERE first.id = @id AND later.idx > first.idx AND later.decision NOT IN ('cancelled', 'expired')
      AND (later.subject_key = @subject_key::uuid OR later.action_key = first.action_key)
);

-- name: QuestionUntold :one
SELECT NOT EXISTS (SELECT FROM questions_told WHERE request_idx = $1);

-- name: NoteQuestionTold :exec
INSERT INTO questions_told SELECT idx FROM requests WHERE idx = $1 ON CONFLICT DO NOTHING;
