-- +goose Up

-- One more search column. No entry of the first release has any marks.
ALTER TABLE entries ADD marks text[] COLLATE "C";
CREATE TRIGGER purge_only_marks BEFORE UPDATE ON entries FOR EACH ROW WHEN (NEW.marks IS NOT NULL) EXECUTE FUNCTION refuse_change();

-- The readings that have been recorded within the last hour.
CREATE TABLE readings (
    -- A keyed digest of the reader and the target.
    key     uuid PRIMARY KEY,
    idx     bigint NOT NULL,
    ends_at timestamptz NOT NULL
);

-- The dashboard counts again from the start, by quarters of an hour, so that it can show any time zone.
DELETE FROM tallies;
UPDATE cursors SET next_idx = 0 WHERE name = 'dashboard';
