-- +goose Up

-- refusing: the receiver answers, and has refused the last thing sent, or some mailbox's last mail.
ALTER TABLE destinations
    DROP CONSTRAINT destinations_state_check,
    ADD CHECK (state IN ('healthy', 'refusing', 'failing', 'paused', 'disabled')),
    -- When a test last arrived.
    ADD COLUMN tested_at timestamptz,
    ADD COLUMN refusals_reported_at timestamptz NOT NULL DEFAULT 'epoch';

-- A row with idx -1 is now a mailbox whose last mail did not arrive. While something is owed to it,
-- it has a place of its own in the ledger and among the reminders.
ALTER TABLE set_aside
    ADD COLUMN owed_from bigint,
    ADD COLUMN reminded_through timestamptz NOT NULL DEFAULT 'epoch',
    -- When to record it as a stall; NULL once that is done.
    ADD COLUMN report_at timestamptz;
CREATE INDEX set_aside_unreported ON set_aside (destination_id, report_at) WHERE report_at IS NOT NULL;

-- The entries on which this revision's condition could not be evaluated.
CREATE TABLE alert_rule_failures (
    rule_id    bigint NOT NULL,
    revision   integer NOT NULL,
    failures   bigint NOT NULL,
    latest_idx bigint NOT NULL,
    PRIMARY KEY (rule_id, revision)
);

-- An alert about a stall names the destination, from the entry that raised it.
CREATE FUNCTION alert_title(rule text, storm boolean, kind text, channel text) RETURNS text LANGUAGE sql IMMUTABLE
    AS $$SELECT rule || coalesce(': ' || CASE WHEN kind = 'stall' AND NOT storm THEN channel END, '')$$;
