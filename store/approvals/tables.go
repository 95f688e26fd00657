package approvals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

// sealed covers the state, and the columns by which the gate and the timers find it.
var sealed = writer.DeclareSealed(writer.Sealed{Table: "requests", Columns: []string{
	"id", "state", "status", "decision", "revoked", "appeal", "action_key", "subject_key", "expires_at", "due_at", "claim_by", "claimed_at",
}})

// stored is what scanRequest reads after the key: the request's last step in the ledger, and its row.
var stored = `(SELECT max(e.idx) FROM entries e WHERE e.request_id = r.id
	AND e.kind IN ('request', 'ballot', 'event', 'claim', 'outcome')), ` + sealed.List()

// What an op can read with the lock.
var (
	// ByID is the requests. An op that calls Put for one that exists has read it here.
	ByID = requestsBy[string](`SELECT id, ` + stored + ` FROM requests r WHERE id = ANY($1)`)
	// LatestOfAction is the last request that was opened for each action.
	LatestOfAction = latestWhere(`action_key = key`)
	// RefusalOfSubject is the last request for each SubjectKey that was rejected or revoked, or whose appeal was approved.
	// Its Rebuffs says whether a repeat is blocked.
	RefusalOfSubject = latestWhere(`subject_key = key AND (decision = 'rejected' OR revoked OR (appeal AND decision = 'approved'))`)
	// EscalatedOfSubject is the last request for each SubjectKey that a person escalated, or that kept such an escalation.
	EscalatedOfSubject = latestWhere(`subject_key = key AND '` + index.TermPassedUp + `' = ANY (terms)`)
	// OpenOfSubject is the last request for each SubjectKey that is pending, or approved and unclaimed.
	OpenOfSubject = latestWhere(`subject_key = key AND claimed_at IS NULL AND (status = 'pending' OR decision = 'approved')`)
	// PendingOfAgent is how many requests each agent has pending.
	PendingOfAgent = writer.Table[string, int64]{Select: `SELECT id, pending FROM agents WHERE id = ANY($1)`, Scan: writer.ScanPair[string, int64]}
)

// withClock is ByID with the database's time.
var withClock = writer.Table[string, timedRequest]{
	Select: `SELECT id, db_now(), ` + stored + ` FROM requests r WHERE id = ANY($1)`, Sealed: sealed,
	Scan: func(row pgx.Row, id *string, r *timedRequest) error { return scanRequest(row, &r.Request, id, &r.now) },
}

type timedRequest struct {
	approval.Request
	now time.Time
}

func latestWhere(condition string) writer.Table[keyring.Tag, approval.Request] {
	return requestsBy[keyring.Tag](`SELECT key, ` + stored + ` FROM unnest($1::uuid[]) key,
		LATERAL (SELECT * FROM requests WHERE ` + condition + ` ORDER BY idx DESC LIMIT 1) r`)
}

func requestsBy[K comparable](query string) writer.Table[K, approval.Request] {
	scan := func(row pgx.Row, key *K, r *approval.Request) error { return scanRequest(row, r, key) }
	return writer.Table[K, approval.Request]{Select: query, Scan: scan, Sealed: sealed}
}

func scanRequest(row pgx.Row, r *approval.Request, first ...any) (err error) {
	var lastStep pgtype.Int8
	var state pgtype.DriverBytes
	unread := make([]any, len(sealed.Columns)-1) // the rest, and the seal
	if err := row.Scan(slices.Concat(first, []any{&lastStep, nil, &state}, unread)...); err != nil {
		return err
	}
	if *r, err = Decode(state); err != nil {
		return err
	}
	if lastStep.Int64 > LastEntry(*r) {
		return ledger.Tampering{Table: sealed.Table, Row: r.ID, Problem: ledger.PutBack}
	}
	return nil
}

// LastEntry is the index of the last step or event that r knows of. The ledger has no later one, unless r is an older copy.
func LastEntry(r approval.Request) int64 {
	last := r.EventIndex
	for _, step := range r.History {
		last = max(last, step.Index)
	}
	return last
}

// readTrusted returns the requests that meet a condition, but for those that have been tampered with.
func (s *Store) readTrusted(ctx context.Context, conn db.DBTX, condition string, args ...any) (trusted []approval.Request, err error) {
	rows, _ := conn.Query(ctx, `SELECT `+stored+` FROM requests r WHERE `+condition, args...)
	defer rows.Close()
	for rows.Next() {
		var r approval.Request
		if s.writer.CheckRow(sealed, rows) != nil {
			continue
		}
		err := scanRequest(rows, &r)
		if tampering, tampered := errors.AsType[ledger.Tampering](err); tampered {
			_ = s.writer.Refuse(tampering)
			continue
		} else if err != nil {
			return nil, err
		}
		trusted = append(trusted, r)
	}
	if err := rows.Err(); err != nil {
		return nil, fmt.Errorf("read requests: %w", err)
	}
	return trusted, nil
}

// load is readTrusted for a Change that may go on to Put them. Those that it has changed already come as it has them.
func (s *Store) load(ctx context.Context, tx *writer.SQLTx, condition string, args ...any) ([]approval.Request, error) {
	requests, err := s.readTrusted(ctx, tx.Conn, condition, args...)
	inTx := ByID.In(tx.Tx)
	for i, r := range requests {
		if _, read := inTx[r.ID]; !read {
			inTx[r.ID] = r
		}
		requests[i] = inTx[r.ID]
	}
	return requests, err
}

// LoadLive returns the requests that could still be decided or claimed at a time, or can be used now, for a Change to Put.
func (s *Store) LoadLive(ctx context.Context, tx *writer.SQLTx, at time.Time) ([]approval.Request, error) {
	return s.load(ctx, tx, `due_at IS NOT NULL OR (claim_by > $1 AND claimed_at IS NULL AND NOT revoked) OR `+inForce, at)
}
