-- +goose Up

-- As identity.Handle: an accent is the same whether it is part of its letter or follows it.
CREATE OR REPLACE FUNCTION handle(name text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN octet_length(name) = length(name) THEN lower(btrim(name) COLLATE "C") COLLATE "default"
                ELSE replace(lower(replace(normalize(btrim(name)), 'İ', 'i') COLLATE any_script), 'ς', 'σ') COLLATE "default" END
$$;

-- The index and the holds have gone by the old handles.
-- +goose StatementBegin
DO $$ BEGIN
    IF EXISTS (SELECT FROM entries, concat(user_id, ' ', owner) names
               WHERE CASE WHEN octet_length(names) > length(names) THEN names IS NOT NORMALIZED END) THEN
        TRUNCATE search_runs, search_blocks;
        UPDATE holds SET reached_idx = 0;
    END IF;
END $$;
-- +goose StatementEnd
