-- +goose Up
-- How each witness of --witness stands. A cosignature is worth only what its own signature shows.
CREATE TABLE witnesses (
    key         text PRIMARY KEY,
    state       text NOT NULL DEFAULT 'waiting',
    error       text NOT NULL DEFAULT '',
    asked_at    timestamptz NOT NULL DEFAULT 'epoch',
    -- Since when every try has failed.
    failing_since timestamptz,
    -- The latest checkpoint that it cosigned, with both signatures.
    cosigned    bytea NOT NULL DEFAULT ''
);

INSERT INTO alert_rules (name, condition, threshold, window_seconds, group_by, mandatory)
VALUES ('A witness does not cosign', 'kind == "witness" && record.state != "cosigning"', 1, 60, '{channel}', true) ON CONFLICT DO NOTHING;

CREATE OR REPLACE FUNCTION alert_title(rule text, storm boolean, kind text, channel text) RETURNS text LANGUAGE sql IMMUTABLE
    AS $$SELECT rule || coalesce(': ' || CASE WHEN kind IN ('stall', 'witness') AND NOT storm THEN channel END, '')$$;
