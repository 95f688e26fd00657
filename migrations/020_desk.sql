-- +goose Up

-- The queue, in the order in which the desk shows it, and by age.
CREATE INDEX requests_waiting ON requests (expires_at, idx) WHERE status = 'pending';
CREATE INDEX requests_waiting_since ON requests (requested_at) INCLUDE (number) WHERE status = 'pending';
CREATE INDEX requests_waiting_controls ON requests (idx) WHERE status = 'pending' AND kind = 'control';

-- Which requests have a term: a bit for each request's number, in blocks of 2,048. Lists
-- combine and count these, and read only the requests that they show.
CREATE TABLE request_sets (
    term     text COLLATE "C" NOT NULL,
    block    bigint NOT NULL,
    -- Never all zero, so a purged request leaves no name here.
    members  bytea NOT NULL,
    -- No member got the term outside these times.
    earliest timestamptz NOT NULL,
    latest   timestamptz NOT NULL,
    PRIMARY KEY (term, block)
) WITH (fillfactor = 50);

-- Requests change only under the ledger's lock, so these rows are never contended.
-- +goose StatementBegin
CREATE FUNCTION keep_request_sets() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    its_block bigint := coalesce(NEW.number, OLD.number) / 2048;
    its_bit bigint := coalesce(NEW.number, OLD.number) % 2048;
    alone bytea := set_bit(decode(repeat('00', 256), 'hex'), its_bit, 1);
    its_time timestamptz := coalesce(NEW.decided_at, NEW.requested_at);
    lost text[];
BEGIN
    IF NOT OLD.terms <@ coalesce(NEW.terms, '{}') THEN
        lost := ARRAY(SELECT t FROM unnest(OLD.terms) t WHERE t <> ALL (coalesce(NEW.terms, '{}')));
        DELETE FROM request_sets WHERE term = ANY (lost) AND block = its_block AND members = alone;
        UPDATE request_sets SET members = set_bit(members, its_bit, 0) WHERE term = ANY (lost) AND block = its_block;
    END IF;
    INSERT INTO request_sets AS s
    SELECT t, its_block, alone, its_time, its_time FROM unnest(NEW.terms) t WHERE t <> ALL (coalesce(OLD.terms, '{}'))
    ON CONFLICT (term, block) DO UPDATE
    SET members = set_bit(s.members, its_bit, 1), earliest = least(s.earliest, its_time), latest = greatest(s.latest, its_time);
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER keep_sets AFTER INSERT OR UPDATE OR DELETE ON requests FOR EACH ROW EXECUTE FUNCTION keep_request_sets();
