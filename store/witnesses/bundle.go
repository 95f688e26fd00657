package witnesses

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/internal/witness"
	"github.com/countersign-desk/countersign/store/db"
)

// bundlePatience lets a witness be asked, and answer or be found unreachable.
const bundlePatience = 2 * witness.Timeout

// Cosignatures returns each witness's latest cosignature under the origin of a bundle's checkpoint, tied to
// that checkpoint. Witnesses that are at work get a moment to reach it; one that is in trouble is not waited for.
func (s *Store) Cosignatures(ctx context.Context, signed []byte) (all []bundle.Cosignature, err error) {
	head, err := ledger.ParseCheckpoint(signed)
	if err != nil {
		return nil, err
	}
	rows, err := s.await(ctx, head)
	if err != nil {
		return nil, fmt.Errorf("read the cosignatures: %w", err)
	}
	for _, row := range rows {
		latest, err := ledger.ParseCheckpoint(row.Cosigned)
		if err != nil || latest.Origin != head.Origin {
			continue
		}
		proof, err := s.writer.ConsistencyProof(ctx, min(latest.Size, head.Size), max(latest.Size, head.Size))
		// A ledger that is shorter than the witness saw has no proof. The cosignature goes along, to show that.
		if err != nil && fault.From(err) == nil {
			return nil, fmt.Errorf("tie a cosignature to the bundle: %w", err)
		}
		all = append(all, bundle.Cosignature{Checkpoint: string(row.Cosigned), Consistency: proof})
	}
	return all, nil
}

func (s *Store) await(ctx context.Context, head ledger.Checkpoint) ([]db.Witness, error) {
	expected := func(row db.Witness) bool {
		latest, _ := ledger.ParseCheckpoint(row.Cosigned) // there may be none yet
		return (row.State == Cosigning || row.State == Waiting) && (latest.Origin != head.Origin || latest.Size < head.Size)
	}
	for deadline := time.Now().Add(bundlePatience); ; sleep.For(ctx, 100*time.Millisecond) {
		rows, err := s.db.Q.ListWitnesses(ctx)
		if err != nil || !slices.ContainsFunc(rows, expected) || time.Now().After(deadline) {
			return rows, err
		}
	}
}
