// Package totals keeps what has been counted against the policy's limits.
package totals

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/limit"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

var sealed = writer.DeclareSealed(writer.Sealed{Table: "totals", Columns: []string{"key", "state", "last_idx", "expires_at"}})

var byKey = writer.Table[keyring.Tag, limit.Total]{Select: "SELECT " + sealed.List() + " FROM totals WHERE key = ANY($1)", Scan: scan, Sealed: sealed}

func scan(row pgx.Row, key *keyring.Tag, total *limit.Total) error {
	var state []byte
	if err := row.Scan(key, &state, nil, nil, nil); err != nil {
		return err
	}
	return json.Unmarshal(state, total)
}

// Charges is what one call adds to totals. The zero value adds nothing.
type Charges struct {
	charges []policy.Charge
	keys    []keyring.Tag
}

// Of names the totals of a verdict without revealing whose they are.
func Of(digests *keyring.Key, v policy.Verdict) Charges {
	c := Charges{charges: v.Charges}
	for _, charge := range v.Charges {
		c.keys = append(c.keys, digests.Tag("total", []byte(charge.Limit), []byte(charge.Per)))
	}
	return c
}

// Read is what an op that calls Used or Add must read.
func (c Charges) Read() writer.Read { return byKey.Read(c.keys...) }

// Used returns the totals as they stand under the lock, and whether they bear out the verdict on each limit.
func (c Charges) Used(tx *writer.Tx) (used map[policy.Account]limit.Amount, agree bool) {
	if len(c.charges) == 0 {
		return nil, true
	}
	used, agree = map[policy.Account]limit.Amount{}, true
	for i, charge := range c.charges {
		used[charge.Account] = byKey.In(tx)[c.keys[i]].Within(charge.Within(), tx.Now).Sum
		agree = agree && charge.Exceeds(used[charge.Account]) == charge.Exceeded
	}
	return used, agree
}

// LastCommitted is Used for a preview, outside the lock.
func (c Charges) LastCommitted(ctx context.Context, w *writer.Writer, now time.Time) (map[policy.Account]limit.Amount, error) {
	used := map[policy.Account]limit.Amount{}
	for i, charge := range c.charges {
		total, _, err := byKey.Get(ctx, w, c.keys[i])
		if err != nil {
			return nil, fmt.Errorf("read a limit's total: %w", err)
		}
		used[charge.Account] = total.Within(charge.Within(), now).Sum
	}
	return used, nil
}

// Counted is what the record of a call or a claim says of a total that it added to.
type Counted struct {
	Limit string      `json:"limit"`
	Total keyring.Tag `json:"total"`
	Until canon.Time  `json:"until"`
}

// Counted returns what Add will do.
func (c Charges) Counted(tx *writer.Tx) (counted []Counted) {
	for i, charge := range c.charges {
		counted = append(counted, Counted{charge.Limit, c.keys[i], canon.At(tx.Now.Add(charge.Within()))})
	}
	return counted
}

// Add counts the call that is recorded at index, and has gone ahead.
func (c Charges) Add(tx *writer.Tx, index int64) {
	for i, charge := range c.charges {
		rows, changes := byKey.In(tx), changed.In(tx)
		if *changes == nil {
			*changes = map[keyring.Tag]change{}
		}
		rows[c.keys[i]] = rows[c.keys[i]].Add(charge.Amount, charge.Within(), tx.Now)
		(*changes)[c.keys[i]] = change{index, tx.Now.Add(charge.Within())}
	}
}

type change struct {
	index  int64
	expiry time.Time
}

var changed = writer.Buffer[map[keyring.Tag]change]{Save: func(ctx context.Context, tx *writer.Tx, changes map[keyring.Tag]change) {
	var rows db.SaveTotalsParams
	for key, c := range changes {
		state := tx.Encode(byKey.In(tx)[key])
		rows.Keys = append(rows.Keys, key)
		rows.ExpiresAts = append(rows.ExpiresAts, c.expiry)
		rows.States = append(rows.States, state)
		rows.LastIdxs = append(rows.LastIdxs, c.index)
		rows.Seals = append(rows.Seals, tx.Seal(sealed, key, state, c.index, c.expiry))
	}
	_ = tx.Later.SaveTotals(ctx, rows)
}}

// Forget deletes the totals of which nothing is left in the window.
func Forget(ctx context.Context, q *db.Queries) error {
	for {
		deleted, err := q.ForgetTotals(ctx)
		if deleted == 0 || err != nil {
			return err
		}
	}
}
