package integrity

import (
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
)

// tableCheck compares the tables that the server works from with the entries, which have been found sound.
// Seals show a row that was forged. Only the ledger shows one that was deleted or put back.
type tableCheck struct {
	*Store
	scan  *ledgerScan
	found []ledger.Damage
}

func (s *Store) checkTables(ctx context.Context, scan *ledgerScan) ([]ledger.Damage, error) {
	c := &tableCheck{Store: s, scan: scan}
	found := func(t ledger.Tampering) { c.add(t.Table, t.Row, t.Problem) }
	if err := errors.Join(s.writer.FindForged(ctx, found), s.sessions.FindAlteredFacts(ctx, found)); err != nil {
		return nil, err
	}
	for _, check := range []func(context.Context) error{c.requests, c.agentSessions, c.people, c.signIns, c.lineage, c.totals} {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	return c.found, nil
}

// add keeps the first finding about each row.
func (c *tableCheck) add(table, row, problem string) {
	if len(c.found) < maxRecordedDamage && !slices.ContainsFunc(c.found, func(d ledger.Damage) bool { return d.Table == table && d.Row == row }) {
		c.found = append(c.found, ledger.Damage{Table: table, Row: row, Problem: problem})
	}
}

func (c *tableCheck) requests(ctx context.Context) error {
	for after := ""; ; {
		rows, err := c.db.Q.RequestsInLedger(ctx, after)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			r, unreadable := approvals.Decode(row.State)
			switch {
			case row.State == nil && canon.Text(canon.Member(row.FirstBody, "record", "what")) == approval.Opened: // else it is being purged
				c.add("requests", row.ID, ledger.Deleted)
			case unreadable == nil && (row.LastIdx > approvals.LastEntry(r) || c.hasForgottenUses(r)):
				c.add("requests", row.ID, ledger.PutBack)
			case unreadable == nil && (row.Idx != r.Index || slices.Contains(row.Terms, index.TermPassedUp) != (r.EscalatedTo != "")):
				c.add("requests", row.ID, ledger.Forged) // the gate finds it by these, and the seal does not cover them
			}
			after = row.ID
		}
	}
}

// agentSessions holds each session to the last entry that used it. A session goes when that entry is purged.
func (c *tableCheck) agentSessions(ctx context.Context) error {
	const step = 1 << 16
	for from := int64(0); from < c.scan.size; from += step {
		used, err := c.lastUses(ctx, from, min(from+step, c.scan.size))
		if err != nil {
			return err
		}
		rows, err := c.db.Q.SessionsByKey(ctx, slices.Collect(maps.Keys(used)))
		if err != nil {
			return err
		}
		for _, row := range rows {
			if row.LastIdx < used[row.Key] {
				c.add("sessions", hex.EncodeToString(row.Key[:]), ledger.PutBack)
			}
			delete(used, row.Key)
		}
		for key, index := range used {
			if index <= c.scan.lastPurgedCall {
				continue
			}
			// A purge may have taken it since the scan.
			if entry, err := c.writer.Entry(ctx, index); err != nil {
				return err
			} else if entry.Body != nil {
				c.add("sessions", hex.EncodeToString(key[:]), ledger.Deleted)
			}
		}
	}
	return nil
}

func (c *tableCheck) lastUses(ctx context.Context, from, to int64) (map[keyring.Tag]int64, error) {
	used := map[keyring.Tag]int64{}
	own, ownErr := c.db.Q.SessionsUsed(ctx, from, to)
	for _, row := range own {
		used[c.sessions.Key(row.AgentID, row.SessionID)] = row.LastIdx
	}
	callees, calleesErr := c.db.Q.SessionsDelegatedTo(ctx, from, to)
	for _, row := range callees {
		used[row.Key] = max(used[row.Key], row.LastIdx)
	}
	return used, errors.Join(ownErr, calleesErr)
}

func (c *tableCheck) people(ctx context.Context) error {
	rows, err := c.db.Q.PeopleBehindTheLedger(ctx)
	for _, row := range rows {
		if row.Present {
			c.add("people", row.ID, ledger.PutBack)
		} else {
			c.add("people", row.ID, ledger.Deleted)
		}
	}
	return err
}

// signIns replays the sign-ins and sign-outs. Its findings name the person.
func (c *tableCheck) signIns(ctx context.Context) error {
	return database.ReadSnapshot(ctx, c.db.Quick, func(tx pgx.Tx) error {
		q := db.New(tx)
		open, err := q.OpenSignIns(ctx)
		if err != nil {
			return err
		}
		present := map[int64]bool{}
		for _, row := range open {
			if present[row.Idx] = true; row.Ended {
				c.add("browser_sessions", row.PersonID, ledger.PutBack)
			}
		}
		recorded, err := q.SignInsInForce(ctx)
		for _, row := range recorded {
			if !present[row.Idx] {
				c.add("browser_sessions", row.PersonID, ledger.Deleted)
			}
		}
		return err
	})
}
