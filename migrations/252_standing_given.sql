-- +goose Up
UPDATE requests SET terms = ARRAY(SELECT DISTINCT t COLLATE "C" FROM unnest(terms || '{mark:standing_given}') t ORDER BY 1)
WHERE standing_used IS NOT NULL;
