-- name: SaveSessions :exec
INSERT INTO sessions (key, last_idx, used_at, taint, agent_id, session_id, state, seal)
SELECT unnest(@keys::uuid[]), unnest(@last_idxs::bigint[]), @used_at, unnest(@taints::smallint[]),
       unnest(@agent_ids::text[]), unnest(@session_ids::text[]), unnest(@states::bytea[]), unnest(@seals::uuid[])
ON CONFLICT (key) DO UPDATE SET last_idx = excluded.last_idx, used_at = excluded.used_at, taint = excluded.taint,
    agent_id = excluded.agent_id, session_id = excluded.session_id, state = excluded.state, seal = excluded.seal;

-- name: SessionsByKey :many
SELECT key, last_idx, taint, state, seal FROM sessions WHERE key = ANY(@keys::uuid[]);

-- name: AddSteps :exec
INSERT INTO session_steps (session_key, idx, action_id, tool, open, call, call_seal)
SELECT unnest(@session_keys::uuid[]), unnest(@idxs::bigint[]), unnest(@action_ids::text[]), unnest(@tools::text[]),
       unnest(@open::boolean[]), unnest(@calls::bytea[]), unnest(@seals::uuid[]);

-- name: AnswerSteps :exec
UPDATE session_steps s SET open = false, response = new.response, response_idx = new.idx, response_seal = new.seal
FROM (SELECT unnest(@session_keys::uuid[]) AS session_key, unnest(@call_idxs::bigint[]) AS call_idx,
             unnest(@idxs::bigint[]) AS idx, unnest(@responses::bytea[]) AS response, unnest(@seals::uuid[]) AS seal) new
WHERE s.session_key = new.session_key AND s.idx = new.call_idx;

-- name: StepByAction :many
SELECT call, call_seal FROM session_steps WHERE action_id = $1 AND session_key::text = (@session_key::uuid)::text;

-- name: OpenSteps :many
SELECT call, call_seal FROM session_steps WHERE session_key = $1 AND tool = $2 AND open ORDER BY idx DESC LIMIT 8;
