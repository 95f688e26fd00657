-- +goose Up

-- What has been counted against a policy's limits.
CREATE TABLE totals (
    -- A keyed digest of the limit's id and of whose total it is.
    key        uuid PRIMARY KEY,
    -- When the last amount leaves the window.
    expires_at timestamptz NOT NULL,
    -- JSON: the amounts and their times.
    state      bytea NOT NULL,
    -- The last entry that added to it.
    last_idx   bigint NOT NULL,
    seal       uuid
) WITH (fillfactor = 70);

-- When the standing approval that a request gave runs out. Null once it has ended otherwise.
ALTER TABLE requests ADD standing_until timestamptz;
CREATE INDEX requests_standing ON requests (standing_until, session_key) WHERE standing_until IS NOT NULL;
CREATE INDEX requests_open ON requests (subject_key, idx) WHERE claimed_at IS NULL AND (status = 'pending' OR decision = 'approved');
