-- +goose Up

-- The requests that were sent back, and whose agent has been told the question.
CREATE TABLE questions_told (
    request_idx bigint PRIMARY KEY REFERENCES requests (idx) ON DELETE CASCADE
);
