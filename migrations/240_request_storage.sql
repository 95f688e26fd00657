-- +goose Up

-- A request is saved under the ledger's lock at each of its steps. One of the usual size
-- now stays whole in its row, and a larger one gets a quicker compression.
ALTER TABLE requests SET (toast_tuple_target = 4000);
-- +goose StatementBegin
DO $$ BEGIN
    EXECUTE 'ALTER TABLE requests ALTER state SET COMPRESSION lz4';
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;
-- +goose StatementEnd
