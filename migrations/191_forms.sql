-- +goose Up

-- What a page's form was answered, so that sending it again acts once. The answer is NULL while
-- the form is being handled, and is encrypted with a key that only the form itself gives.
CREATE TABLE form_answers (
    key        uuid PRIMARY KEY,
    created_at timestamptz NOT NULL,
    answer     bytea
);
CREATE INDEX form_answers_by_age ON form_answers (created_at);
