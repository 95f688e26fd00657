package witnesses

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/witness"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	askInterval  = 10 * time.Second
	idleInterval = 5 * time.Minute // while the ledger does not grow
	longSilence  = 15 * time.Minute
)

// witnessRecord is the record of a witness entry.
type witnessRecord struct {
	Witness string `json:"witness"`
	State   string `json:"state"`
	Error   string `json:"error,omitempty"`
}

// round is a witness and the ledger at one moment.
type round struct {
	db.GetWitnessRow
	head  writer.Head
	known int64 // the size that the witness last cosigned under the present origin
}

// Cosign asks a witness for a cosignature, if that is due and no other server is asking.
// It takes the ledger's lock only to record that trouble has begun or ended.
func (s *Store) Cosign(ctx context.Context, w witness.Witness) error {
	if r, err := s.look(ctx, w); err != nil || !r.due() {
		return err
	}
	_, err := s.db.Lease(ctx, "witness "+w.String(), func(ctx context.Context, _ string) error {
		r, err := s.look(ctx, w) // another server may just have finished
		if err != nil || !r.due() {
			return err
		}
		cosigned, err := w.Cosign(ctx, r.head.Checkpoint, r.known, s.writer.ConsistencyProof)
		if ctx.Err() != nil {
			return nil
		}
		return s.save(ctx, w, r.Witness.State, r.after(cosigned, err))
	})
	return err
}

func (s *Store) look(ctx context.Context, w witness.Witness) (r round, err error) {
	r.GetWitnessRow, err = s.db.Q.GetWitness(ctx, w.String())
	if errors.Is(err, pgx.ErrNoRows) { // only this server's flags say whom it asks
		if err = s.db.Q.AddWitnesses(ctx, []string{w.String()}); err == nil {
			r.GetWitnessRow, err = s.db.Q.GetWitness(ctx, w.String())
		}
	}
	if err != nil {
		return r, err
	}
	if r.head, err = s.writer.Head(ctx); err != nil {
		return r, err
	}
	head, _ := ledger.ParseCheckpoint(r.head.Checkpoint) // a malformed one halts the ledger
	if latest, err := ledger.ParseCheckpoint(r.Witness.Cosigned); err == nil && latest.Origin == head.Origin {
		r.known = latest.Size
	}
	return r, nil
}

func (r round) due() bool {
	since, working := r.Now.Sub(r.Witness.AskedAt).Abs(), r.Witness.State == Cosigning
	switch {
	case r.head.Halted != "":
		return false
	case working && bytes.HasPrefix(r.Witness.Cosigned, r.head.Checkpoint):
		return since >= idleInterval
	case working && r.known < min(r.AwaitedSize, r.head.Size): // a bundle is waiting
		return true
	}
	return since >= askInterval
}

// after returns how the witness stands once it has been asked.
func (r round) after(cosigned []byte, err error) db.Witness {
	w := r.Witness
	w.AskedAt = r.Now
	if err == nil {
		w.State, w.Error, w.FailingSince, w.Cosigned = Cosigning, "", nil, cosigned
		return w
	}
	w.FailingSince = cmp.Or(w.FailingSince, &r.Now)
	switch {
	case errors.Is(err, witness.ErrContradicted):
		w.State = Contradicted
	case errors.Is(err, witness.ErrRefused):
		w.State = Refusing
	case w.State == Contradicted || w.State == Refusing:
		return w // an outage does not take that back
	case r.Now.Sub(*w.FailingSince) >= longSilence:
		w.State = Silent
	default:
		w.State = Unreachable
	}
	w.Error = err.Error()
	return w
}

func (s *Store) save(ctx context.Context, w witness.Witness, before string, now db.Witness) error {
	if now.State == before || !alarming(now.State) && !alarming(before) {
		return s.db.Q.SaveWitness(ctx, db.SaveWitnessParams(now))
	}
	if alarming(now.State) {
		s.db.Log.Error("a witness does not cosign", "witness", w.Name(), "error", now.Error)
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		tx.Record(ledger.KindWitness, identity.System(), witnessRecord{Witness: w.Name(), State: now.State, Error: now.Error})
		return tx.Q.SaveWitness(ctx, db.SaveWitnessParams(now))
	})
}
