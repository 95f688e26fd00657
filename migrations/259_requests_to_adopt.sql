-- +goose Up

-- The first release's requests. Each start looks here for those that still bear on a repeat of their action.
CREATE INDEX requests_to_adopt ON requests (expires_at) WHERE subject_key IS NULL;
