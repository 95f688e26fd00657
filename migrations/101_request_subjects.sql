-- +goose Up

ALTER TABLE requests
    -- Equal for the same input in the same session, whoever it is asked for and whatever the rules.
    ADD subject_key uuid,
    ADD appeal boolean NOT NULL DEFAULT false;
-- What refuses a repeat, and the approved appeals that lift such a refusal.
CREATE INDEX requests_refused ON requests (subject_key, idx) WHERE decision = 'rejected' OR revoked OR (appeal AND decision = 'approved');
