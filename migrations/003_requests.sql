-- +goose Up

-- When a session's state expires, its steps go and agent_id, session_id and state are
-- blanked. The rest stays until entry last_idx is purged, so the session resumes at its taint.
CREATE TABLE sessions (
    -- A keyed digest of the agent and the session's id.
    key        uuid PRIMARY KEY,
    last_idx   bigint NOT NULL,
    used_at    timestamptz NOT NULL,
    taint      smallint NOT NULL,
    agent_id   text COLLATE "C",
    session_id text COLLATE "C",
    -- JSON: what delegation and resets have left.
    state      bytea
) WITH (fillfactor = 70);

-- What a session has done so far, masked, for reviewers to read.
CREATE TABLE session_steps (
    session_key  uuid NOT NULL,
    idx          bigint NOT NULL,
    action_id    text COLLATE "C" NOT NULL,
    tool         text COLLATE "C" NOT NULL,
    -- Whether it asked for something whose response has not been reported.
    open         boolean NOT NULL,
    -- Hashes of its argument values, to find the calls that share one.
    value_hashes bigint[] NOT NULL,
    -- JSON. The response is that of entry response_idx.
    call         bytea NOT NULL,
    response     bytea,
    response_idx bigint,
    PRIMARY KEY (session_key, idx)
);
CREATE INDEX session_steps_by_action ON session_steps (action_id);
CREATE INDEX session_steps_open ON session_steps (session_key, tool, idx) WHERE open;

-- +goose StatementBegin
DO $$ BEGIN
    EXECUTE 'ALTER TABLE session_steps ALTER call SET COMPRESSION lz4, ALTER response SET COMPRESSION lz4';
EXCEPTION WHEN feature_not_supported THEN
    EXECUTE 'ALTER TABLE session_steps ALTER call SET STORAGE EXTERNAL, ALTER response SET STORAGE EXTERNAL';
END $$;
-- +goose StatementEnd

-- state is an approval.Request as JSON. The other columns are derived from it, for lists and timers.
-- Its ledger entries are those with this request_id.
CREATE TABLE requests (
    id           text COLLATE "C" PRIMARY KEY,
    -- The entry that opened it.
    idx          bigint NOT NULL UNIQUE,
    -- Its place among the requests, in the same order.
    number       bigint NOT NULL UNIQUE,
    -- 'action' (an agent's, appeals too) or 'control' (an admin's change).
    kind         text NOT NULL,
    -- Empty for a control.
    agent_id     text COLLATE "C" NOT NULL,
    session_id   text COLLATE "C" NOT NULL,
    session_key  uuid NOT NULL,
    -- Equal for the asks that may join this request.
    action_key   uuid NOT NULL,
    tool         text COLLATE "C" NOT NULL,
    rules        text[] NOT NULL,
    status       text NOT NULL,
    -- Empty while it is pending.
    decision     text NOT NULL,
    -- The roles that it still waits for.
    open_roles   text[] NOT NULL,
    -- Handles and person ids.
    makers       text[] NOT NULL,
    -- Person ids: who has acted on it, and who can no longer vote on it.
    reviewers    text[] NOT NULL,
    barred       text[] NOT NULL,
    -- What lists find it by, through request_sets.
    terms        text[] NOT NULL,
    assigned_to  text NOT NULL,
    overridden   boolean NOT NULL,
    revoked      boolean NOT NULL,
    requested_at timestamptz NOT NULL,
    expires_at   timestamptz NOT NULL,
    -- When a timer next acts on it: its expiry, or a timed escalation. NULL once it has ended.
    due_at       timestamptz,
    decided_at   timestamptz,
    claim_by     timestamptz,
    claimed_at   timestamptz,
    state        bytea NOT NULL
);
CREATE INDEX requests_by_action ON requests (action_key, idx);
CREATE INDEX requests_by_session ON requests (session_key, idx);
CREATE INDEX requests_due ON requests (due_at) WHERE due_at IS NOT NULL;

-- Answers kept for Idempotency-Key. They hold no input: a replay rebuilds that from the caller's.
CREATE TABLE replays (
    key        uuid PRIMARY KEY,
    body_hash  uuid NOT NULL,
    created_at timestamptz NOT NULL,
    answer     bytea NOT NULL
);
CREATE INDEX replays_by_age ON replays (created_at);
