-- +goose Up

-- A removed passkey keeps its row, so that the signatures that added and removed it cannot be used again.
CREATE TABLE passkeys (
    id    text COLLATE "C" PRIMARY KEY,
    state bytea NOT NULL
);
