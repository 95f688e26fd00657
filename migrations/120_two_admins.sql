-- +goose Up

ALTER TABLE switches
    -- Set once two admins have signed in. Only a command on the server clears it.
    ADD two_admins boolean NOT NULL DEFAULT false,
    -- Here and of an agent: the id of the one person who stopped it; empty for anything else.
    ADD stopped_by text NOT NULL DEFAULT '';
ALTER TABLE agents ADD stopped_by text NOT NULL DEFAULT '';

ALTER TABLE people
    ADD deactivated boolean NOT NULL DEFAULT false,
    -- Their issuer is no longer the server's.
    ADD superseded boolean NOT NULL DEFAULT false;

-- The removals of admins that take effect at their deadline, unless their request ends otherwise.
CREATE TABLE removals (
    request_id text COLLATE "C" PRIMARY KEY,
    due_at     timestamptz NOT NULL
);

INSERT INTO alert_rules (name, condition, threshold, window_seconds, group_by, mandatory) VALUES (
    'An admin is being removed',
    'kind == "change" && has(record.change) && record.change in ["admin_removal_proposed", "admin_removed"]',
    1, 1, '{request}', true
), (
    'The two-admin rule was lifted',
    'kind == "change" && has(record.change) && record.change == "two_admin_rule_lifted"',
    1, 1, '{}', true
) ON CONFLICT DO NOTHING;
