-- +goose Up

-- A seal is a digest under a key that the database does not have. The first server to start seals the rows that are there.
ALTER TABLE ledger_head
    -- JSON: a digest of each kind of setting.
    ADD settings bytea NOT NULL DEFAULT '',
    -- Binds those to the checkpoint.
    ADD seal uuid;
-- A server that knows no seals can now neither write nor let anyone in.
ALTER TABLE ledger_head RENAME settings_version TO settings_id;

ALTER TABLE requests ADD seal uuid;
ALTER TABLE sessions ADD seal uuid;
ALTER TABLE session_steps ADD call_seal uuid, ADD response_seal uuid;
ALTER TABLE replays ADD seal uuid;
ALTER TABLE people ADD seal uuid;
ALTER TABLE browser_sessions ADD seal uuid, ADD idx bigint; -- of its sign_in entry
CREATE OR REPLACE VIEW live_browser_sessions AS SELECT * FROM browser_sessions
WHERE (SELECT db_now()) < least(ends_at, active_at + idle_seconds * interval '1 second');

INSERT INTO alert_rules (name, condition, threshold, window_seconds, group_by, mandatory)
VALUES ('The database has been tampered with', 'kind == "tamper"', 1, 300, '{}', true) ON CONFLICT DO NOTHING;

-- A request's last step, by which an older row of it is known.
CREATE INDEX entries_of_steps ON entries (request_id, idx) WHERE kind IN ('request', 'ballot', 'event', 'claim', 'outcome');

-- Whether the ledger has ended a person's sign-in.
CREATE FUNCTION signed_out(person text, sign_in bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM entries WHERE kind = 'sign_out' AND idx > sign_in AND CASE WHEN coalesce(user_id, person) = person
            THEN coalesce((convert_from(body, 'UTF8')::json #>> '{record,sign_in_index}')::bigint, sign_in) = sign_in END
    )
$$;
