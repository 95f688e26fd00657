-- +goose Up

-- The one clock that every rule reads.
CREATE FUNCTION db_now() RETURNS timestamptz LANGUAGE sql VOLATILE AS 'SELECT clock_timestamp()';

-- Every recorded write locks this row first, and needs no other lock.
CREATE TABLE ledger_head (
    only_row         boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    size             bigint NOT NULL DEFAULT 0,
    checkpoint       bytea NOT NULL DEFAULT '',
    recorded_at      timestamptz NOT NULL DEFAULT 'epoch',
    -- Takes a new random value with each change to policy, agents, keys, grants or stops.
    -- A counter could repeat after a restore.
    settings_version bigint NOT NULL DEFAULT 1,
    -- Why no server may write; empty while they may.
    halted           text NOT NULL DEFAULT ''
) WITH (fillfactor = 10);
INSERT INTO ledger_head DEFAULT VALUES;

-- Fails the commit of a writer that has not found the head as it believed it to be.
-- +goose StatementBegin
CREATE FUNCTION refuse_stale_head() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the ledger has moved on; the server will write again' USING ERRCODE = 'serialization_failure';
END $$;
-- +goose StatementEnd

CREATE TABLE entries (
    idx            bigint PRIMARY KEY,
    recorded_at    timestamptz NOT NULL,
    -- The purge entry that removed the body.
    purged_by      bigint,
    -- Keyed digests of the source's own id for the record, and of its content.
    -- They outlive a purge, so importing the same file again brings nothing back.
    once_check     bigint,
    once_key       uuid,
    kind           text COLLATE "C" NOT NULL,

    -- Search columns, derived from the body by ledger.ColumnsOf and blanked with it.
    occurred_at    timestamptz,
    source_type    text COLLATE "C",
    source_id      text COLLATE "C",
    session_id     text COLLATE "C",
    agent_id       text COLLATE "C",
    user_id        text COLLATE "C",
    owner          text COLLATE "C",
    tool           text COLLATE "C",
    hook_type      text COLLATE "C",
    decision       text COLLATE "C",
    taint_before   text COLLATE "C",
    taint_after    text COLLATE "C",
    decided_by     text COLLATE "C",
    channel        text COLLATE "C",
    correlation_id text COLLATE "C",
    execution_id   text COLLATE "C",
    request_id     text COLLATE "C",
    lineage_id     text COLLATE "C",
    rules          text[] COLLATE "C",
    record_ids     text[] COLLATE "C",

    -- The exact bytes that were hashed.
    leaf           bytea NOT NULL,
    body           bytea
);

-- Each index here slows every write. A query uses the first only if it says kind <> 'audit' or names a kind.
CREATE INDEX entries_by_kind ON entries (kind, idx) WHERE kind <> 'audit';
CREATE INDEX entries_by_request ON entries (request_id, idx) WHERE request_id IS NOT NULL;
CREATE INDEX entries_by_lineage ON entries (lineage_id) WHERE kind = 'lineage';
CREATE UNIQUE INDEX entries_once ON entries (once_key) WHERE once_key IS NOT NULL;

-- Large bodies are compressed under the ledger lock, where the default method is too slow.
-- +goose StatementBegin
DO $$ BEGIN
    EXECUTE 'ALTER TABLE entries ALTER body SET COMPRESSION lz4';
EXCEPTION WHEN feature_not_supported THEN
    EXECUTE 'ALTER TABLE entries ALTER body SET STORAGE EXTERNAL';
END $$;
-- +goose StatementEnd

-- Full tiles of 256 hashes. A tile that is not yet full is read from the level below.
CREATE TABLE tiles (
    level  smallint NOT NULL,
    n      bigint NOT NULL,
    root   bytea NOT NULL,
    hashes bytea NOT NULL,
    PRIMARY KEY (level, n)
);
ALTER TABLE tiles ALTER hashes SET STORAGE EXTERNAL;

-- Which key files belong to this database. The highest generation of each purpose is in use.
CREATE TABLE server_keys (
    purpose    text NOT NULL,
    generation integer NOT NULL,
    id         text NOT NULL UNIQUE,
    public_key bytea,
    added_at   timestamptz NOT NULL,
    PRIMARY KEY (purpose, generation)
);

-- How far each follower of the ledger has read.
CREATE TABLE cursors (
    name     text PRIMARY KEY,
    next_idx bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 10);

-- The latest ledger check. It is here as well as in the ledger, which it may find unwritable.
CREATE TABLE ledger_check (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    due_at   timestamptz NOT NULL DEFAULT 'epoch',
    result   bytea
);
INSERT INTO ledger_check DEFAULT VALUES;

-- +goose StatementBegin
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% on % is refused: the ledger is append-only', TG_OP, TG_TABLE_NAME
        USING ERRCODE = 'insufficient_privilege';
END $$;
-- +goose StatementEnd

CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON entries EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON tiles EXECUTE FUNCTION refuse_change();
-- Acknowledging a cut tail removes the tiles that were over it.
CREATE FUNCTION ledger_halted() RETURNS boolean LANGUAGE sql AS 'SELECT length(halted) > 0 FROM ledger_head';
CREATE TRIGGER kept_unless_halted BEFORE DELETE ON tiles FOR EACH STATEMENT WHEN (NOT ledger_halted())
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON server_keys EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON ledger_head EXECUTE FUNCTION refuse_change();

-- The one update that entries allow: a purge, which blanks all but the leaf ...
CREATE TRIGGER purge_only BEFORE UPDATE ON entries FOR EACH ROW WHEN (
    OLD.body IS NULL OR OLD.kind IN ('purge', 'key', 'rollback')
    OR NEW.purged_by IS NULL OR NEW.purged_by <= OLD.idx
    OR (NEW.idx, NEW.kind, NEW.recorded_at, NEW.leaf, NEW.once_key, NEW.once_check)
        IS DISTINCT FROM (OLD.idx, OLD.kind, OLD.recorded_at, OLD.leaf, OLD.once_key, OLD.once_check)
    OR num_nonnulls(NEW.body, NEW.occurred_at, NEW.source_type, NEW.source_id, NEW.session_id, NEW.agent_id,
        NEW.user_id, NEW.owner, NEW.tool, NEW.hook_type, NEW.decision, NEW.taint_before, NEW.taint_after,
        NEW.decided_by, NEW.channel, NEW.correlation_id, NEW.execution_id, NEW.request_id, NEW.lineage_id,
        NEW.rules, NEW.record_ids) > 0
) EXECUTE FUNCTION refuse_change();

-- ... and names a purge entry that is already there.
-- +goose StatementBegin
CREATE FUNCTION require_purge_entry() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM (SELECT DISTINCT purged_by FROM purged) p
               WHERE NOT EXISTS (SELECT FROM entries e WHERE e.idx = p.purged_by AND e.kind = 'purge')) THEN
        RAISE EXCEPTION 'an entry can be purged only by a purge entry' USING ERRCODE = 'insufficient_privilege';
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER purge_recorded AFTER UPDATE ON entries REFERENCING NEW TABLE AS purged
    FOR EACH STATEMENT EXECUTE FUNCTION require_purge_entry();
