package store

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/db"
)

var errKeyReused = fault.Conflict("idempotency_key_reused", "This Idempotency-Key was used with another body in the last 24 hours.")

// replay identifies a call that came with an Idempotency-Key. Its methods do nothing on nil.
type replay struct{ key, body keyring.Tag }

type storedReplay struct {
	body   keyring.Tag
	answer []byte
}

const readReplays = `SELECT key, body_hash, answer FROM replays
	WHERE key = ANY($1) AND created_at > (SELECT db_now()) - interval '24 hours'`

func scanReplay(row pgx.Row, key *keyring.Tag, stored *storedReplay) error {
	return row.Scan(key, &stored.body, &stored.answer)
}

// newReplay returns nil when the caller gave no Idempotency-Key.
func (s *Store) newReplay(key identity.Key, route, idempotencyKey string, body ...[]byte) *replay {
	if idempotencyKey == "" {
		return nil
	}
	return &replay{
		key:  s.digestKey.Tag("replay key", []byte(key.Agent), []byte(route), []byte(idempotencyKey)),
		body: s.digestKey.Tag("replay body", body...),
	}
}

func (r *replay) keys() []keyring.Tag {
	if r == nil {
		return nil
	}
	return []keyring.Tag{r.key}
}

// recall reads the answer that the same call was given before, if it was.
func (r *replay) recall(tx *Tx, answer any) (bool, error) {
	if r == nil {
		return false, nil
	}
	stored, found := tx.replays[r.key]
	if !found {
		return false, nil
	}
	if stored.body != r.body {
		return false, errKeyReused
	}
	return true, json.Unmarshal(stored.answer, answer)
}

func (r *replay) remember(ctx context.Context, tx *Tx, answer any) {
	if r == nil {
		return
	}
	encoded := tx.encode(answer)
	tx.replays[r.key] = storedReplay{body: r.body, answer: encoded}
	_ = tx.Later.SaveReplay(ctx, db.SaveReplayParams{Key: r.key, BodyHash: r.body, CreatedAt: tx.Now, Answer: encoded})
}

// forgetReplays deletes the answers that are past their 24 hours.
func (s *Store) forgetReplays(ctx context.Context) error {
	for {
		deleted, err := s.q.ForgetReplays(ctx)
		if deleted == 0 || err != nil {
			return err
		}
	}
}
