-- +goose Up

ALTER TABLE agents
    -- Whose members may log in to it.
    ADD groups text[] NOT NULL DEFAULT '{}',
    -- Whether keys that are nobody's own may use the gate.
    ADD plain_keys boolean NOT NULL DEFAULT true;

ALTER TABLE api_keys
    ADD label text NOT NULL DEFAULT '',
    -- A credential from a login, which created_by holds.
    ADD personal boolean NOT NULL DEFAULT false,
    -- Here and of a browser session: the identity provider's sid, by which it can end them.
    ADD provider_session text NOT NULL DEFAULT '';
ALTER TABLE browser_sessions ADD provider_session text NOT NULL DEFAULT '';

CREATE OR REPLACE VIEW live_browser_sessions AS
SELECT * FROM browser_sessions
WHERE db_now() < ends_at AND db_now() < active_at + idle_seconds * interval '1 second';

-- Apart from api_keys, because it is written without the ledger's lock.
CREATE TABLE key_uses (
    key_id  text PRIMARY KEY,
    used_at timestamptz NOT NULL
);

-- Device logins under way.
CREATE TABLE logins (
    id               text PRIMARY KEY,
    -- SHA-256 of the device code.
    hash             bytea NOT NULL UNIQUE,
    user_code        text NOT NULL,
    -- Empty until the person chooses, unless the terminal named one.
    agent_id         text NOT NULL,
    machine          text NOT NULL,
    address          text NOT NULL,
    expires_at       timestamptz NOT NULL,
    tries_left       integer NOT NULL,
    -- Who has confirmed it, and a keyed digest that shows that a server saw them do so.
    person_id        text NOT NULL DEFAULT '',
    provider_session text NOT NULL DEFAULT '',
    seal             uuid
);
CREATE INDEX ON logins (address);
CREATE INDEX ON logins (expires_at);

-- The logout tokens that have been honoured, until they expire.
CREATE TABLE logout_tokens (
    hash       bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
