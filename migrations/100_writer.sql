-- +goose Up

-- db_clock() is the machine's clock. db_now(), which every rule reads, never goes back: after the
-- machine's has, it runs on from the last commit at nine tenths of the speed, until the two meet.
ALTER TABLE ledger_head ADD clock_at timestamptz NOT NULL DEFAULT 'infinity'; -- db_clock() at recorded_at

CREATE FUNCTION steady_time(recorded_at timestamptz, clock_at timestamptz, clock timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE AS 'SELECT greatest(clock, recorded_at + 0.9 * (clock - least(clock, clock_at)))';

-- +goose StatementBegin
DO $$ BEGIN
    ALTER FUNCTION db_now RENAME TO db_clock;
    CREATE FUNCTION db_now() RETURNS timestamptz LANGUAGE plpgsql VOLATILE AS $body$
    DECLARE clock timestamptz := db_clock();
    BEGIN
        RETURN (SELECT steady_time(recorded_at, clock_at, clock) FROM ledger_head WHERE only_row);
    END $body$;
END $$;
-- +goose StatementEnd

CREATE OR REPLACE VIEW live_browser_sessions AS SELECT * FROM browser_sessions
WHERE (SELECT db_now()) < least(ends_at, active_at + idle_seconds * interval '1 second');

DROP FUNCTION refuse_stale_head;

-- Work that one server does at a time. A lease needs no connection held, so it works through a pooler.
CREATE TABLE leases (
    name    text PRIMARY KEY,
    holder  text NOT NULL,
    ends_at timestamptz NOT NULL
) WITH (fillfactor = 30);

ALTER TABLE destinations DROP holder, DROP lease_until;
ALTER TABLE exports RENAME lease_until TO retry_at;

-- The job queue that ran simulations. Those that it had yet to finish are found by their own rows.
-- +goose StatementBegin
DO $$ DECLARE its_table text; BEGIN
    FOR its_table IN SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename LIKE 'river\_%' LOOP
        EXECUTE format('DROP TABLE IF EXISTS %I CASCADE', its_table);
    END LOOP;
    DROP TYPE IF EXISTS river_job_state CASCADE;
END $$;
-- +goose StatementEnd
