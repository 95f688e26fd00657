-- name: SaveSessions :exec
INSERT INTO sessions (key, last_idx, used_at, taint, agent_id, session_id, state)
SELECT unnest(@keys::uuid[]), unnest(@last_idxs::bigint[]), @used_at, unnest(@taints::smallint[]),
       unnest(@agent_ids::text[]), unnest(@session_ids::text[]), unnest(@states::bytea[])
ON CONFLICT (key) DO UPDATE SET last_idx = excluded.last_idx, used_at = excluded.used_at, taint = excluded.taint,
    agent_id = excluded.agent_id, session_id = excluded.session_id, state = excluded.state;

-- name: AddStep :exec
INSERT INTO session_steps (session_key, idx, action_id, tool, open, call) VALUES ($1, $2, $3, $4, $5, $6);

-- name: AnswerStep :exec
-- A response whose call has been answered meanwhile becomes a step of its own.
WITH answered AS (
    UPDATE session_steps s SET open = false, response = @response::bytea, response_idx = @idx::bigint
    WHERE s.session_key = @session_key::uuid AND s.idx = @call_idx::bigint AND s.open RETURNING 1
)
INSERT INTO session_steps (session_key, idx, action_id, tool, open, call)
SELECT @session_key::uuid, @idx::bigint, @action_id::text, @tool::text, false, @call::bytea
WHERE NOT EXISTS (SELECT FROM answered);

-- name: StepByAction :many
SELECT open, call FROM session_steps WHERE action_id = $1 AND session_key::text = (@session_key::uuid)::text;

-- name: OpenSteps :many
SELECT open, call FROM session_steps WHERE session_key = $1 AND tool = $2 AND open ORDER BY idx DESC LIMIT 8;
