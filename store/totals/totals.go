// Package totals keeps what has been counted against the policy's limits.
package totals

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/limit"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

var byKey = writer.Table[keyring.Tag, limit.Total]{Select: `SELECT key, state FROM totals WHERE key = ANY($1)`, Scan: scan}

func scan(row pgx.Row, key *keyring.Tag, total *limit.Total) error {
	var state []byte
	if err := row.Scan(key, &state); err != nil {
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
func (c Charges) LastCommitted(ctx context.Context, conn db.DBTX, now time.Time) (map[policy.Account]limit.Amount, error) {
	used := map[policy.Account]limit.Amount{}
	for i, charge := range c.charges {
		var total limit.Total
		if err := scan(conn.QueryRow(ctx, byKey.Select, c.keys[i:i+1]), new(keyring.Tag), &total); err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return nil, fmt.Errorf("read a limit's total: %w", err)
		}
		used[charge.Account] = total.Within(charge.Within(), now).Sum
	}
	return used, nil
}

// Add counts the call, which has gone ahead.
func (c Charges) Add(tx *writer.Tx) {
	for i, charge := range c.charges {
		rows, expiries := byKey.In(tx), changed.In(tx)
		if *expiries == nil {
			*expiries = map[keyring.Tag]time.Time{}
		}
		rows[c.keys[i]] = rows[c.keys[i]].Add(charge.Amount, charge.Within(), tx.Now)
		(*expiries)[c.keys[i]] = tx.Now.Add(charge.Within())
	}
}

var changed = writer.Buffer[map[keyring.Tag]time.Time]{Save: func(ctx context.Context, tx *writer.Tx, expiries map[keyring.Tag]time.Time) {
	var (
		keys   []keyring.Tag
		times  []time.Time
		states [][]byte
	)
	for key, expiry := range expiries {
		keys, times, states = append(keys, key), append(times, expiry), append(states, tx.Encode(byKey.In(tx)[key]))
	}
	_ = tx.Later.SaveTotals(ctx, keys, times, states)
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
