// Package replays gives a call that is repeated with its Idempotency-Key the answer that it got the first time.
package replays

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

var errKeyReused = fault.Conflict("idempotency_key_reused", "This Idempotency-Key was used with another body in the last 24 hours.")

// Replay identifies a call that came with an Idempotency-Key. Its methods do nothing on nil.
type Replay struct{ key, body keyring.Tag }

type stored struct {
	body   keyring.Tag
	answer []byte
}

var sealed = writer.DeclareSealed(writer.Sealed{Table: "replays", Columns: []string{"key", "body_hash", "created_at", "answer"}})

var byKey = writer.Table[keyring.Tag, stored]{
	Select: `SELECT ` + sealed.List() + ` FROM replays WHERE key = ANY($1) AND created_at > (SELECT db_now()) - interval '24 hours'`,
	Scan: func(row pgx.Row, key *keyring.Tag, s *stored) error {
		return row.Scan(key, &s.body, nil, &s.answer, nil)
	},
	Sealed: sealed,
}

// New returns nil when the caller gave no Idempotency-Key.
func New(digests *keyring.Key, key identity.Key, route, idempotencyKey string, body ...[]byte) *Replay {
	if idempotencyKey == "" {
		return nil
	}
	route += key.HolderID() // people who share an agent do not share its answers
	return &Replay{
		key:  digests.Tag("replay key", []byte(key.Agent), []byte(route), []byte(idempotencyKey)),
		body: digests.Tag("replay body", body...),
	}
}

// Read is what an op that calls Recall must read.
func (r *Replay) Read() writer.Read {
	if r == nil {
		return writer.Read{}
	}
	return byKey.Read(r.key)
}

// Recall reads the answer that the same call was given before, if it was.
func (r *Replay) Recall(tx *writer.Tx, answer any) (bool, error) {
	if r == nil {
		return false, nil
	}
	first, found := byKey.In(tx)[r.key]
	if !found {
		return false, nil
	}
	if first.body != r.body {
		return false, errKeyReused
	}
	return true, json.Unmarshal(first.answer, answer)
}

// Remember keeps the answer for 24 hours.
func (r *Replay) Remember(tx *writer.Tx, answer any) {
	if r == nil {
		return
	}
	encoded := tx.Encode(answer)
	byKey.In(tx)[r.key] = stored{body: r.body, answer: encoded}
	rows := unsaved.In(tx)
	rows.Keys, rows.BodyHashes, rows.Answers = append(rows.Keys, r.key), append(rows.BodyHashes, r.body), append(rows.Answers, encoded)
	rows.Seals = append(rows.Seals, tx.Seal(sealed, r.key, r.body, tx.Now, encoded))
}

var unsaved = writer.Buffer[db.SaveReplaysParams]{Save: func(ctx context.Context, tx *writer.Tx, rows db.SaveReplaysParams) {
	rows.CreatedAt = tx.Now
	_ = tx.Later.SaveReplays(ctx, rows)
}}

// Forget deletes the answers that are past their 24 hours.
func Forget(ctx context.Context, q *db.Queries) error {
	for {
		deleted, err := q.ForgetReplays(ctx)
		if deleted == 0 || err != nil {
			return err
		}
	}
}
