package integrity

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/writer"
)

// CheckInterval is how often the servers, between them, check the whole ledger.
const CheckInterval = 6 * time.Hour

const maxRecordedDamage = 1000

// Check is the result of a ledger check, and the record of a check entry.
type Check struct {
	OK         bool            `json:"ok"`
	At         canon.Time      `json:"at"`
	Size       int64           `json:"size"`
	Purged     int64           `json:"purged"`
	Checkpoint string          `json:"checkpoint"`
	Damage     []ledger.Damage `json:"damage,omitempty"`
}

// CheckLedger rebuilds the tree from the entries, and names every range that is not as it was
// signed. It holds no lock and no long snapshot. progress may be nil.
func (s *Store) CheckLedger(ctx context.Context, progress func(done, total int64)) (Check, error) {
	seen := s.writer.Seen() // before the head is read, so that a sound head is never behind it
	head, err := s.writer.Head(ctx)
	if err != nil {
		return Check{}, err
	}
	scan := &ledgerScan{store: s, size: head.Size, found: ledger.Findings{}, roots: map[int64]ledger.Hash{}, keys: map[string]writer.RecordedKey{}}
	if scan.counts.since, err = s.db.Now(ctx); err != nil {
		return Check{}, err
	}
	scan.counts.totals, scan.counts.uses = map[keyring.Tag]int64{}, map[string]int{}
	if err := scan.trust(ctx, head, seen); err != nil {
		return Check{}, fmt.Errorf("read the checkpoints: %w", err)
	}
	for scan.tree.Size() < scan.size {
		if err := scan.step(ctx); err != nil {
			return Check{}, fmt.Errorf("check the entries from %d: %w", scan.tree.Size(), err)
		}
		if progress != nil {
			progress(scan.tree.Size(), scan.size)
		}
	}
	if err := errors.Join(scan.findStrays(ctx), scan.checkKeys(ctx), scan.checkSearchIndex(ctx)); err != nil {
		return Check{}, err
	}
	damage := scan.found.List()
	if damage == nil { // else the entries are no measure of anything
		if damage, err = s.checkTables(ctx, scan); err != nil {
			return Check{}, fmt.Errorf("check the working tables: %w", err)
		}
	}
	now, err := s.db.Now(ctx)
	return Check{
		OK: damage == nil, At: canon.At(now), Size: head.Size, Purged: scan.purged,
		Checkpoint: string(head.Checkpoint), Damage: damage,
	}, err
}

// trust gathers the roots that the rebuilt tree must have: the head's, the one in the data
// folder, and those of earlier checks, which narrow down where a rebuilt tree departs.
func (scan *ledgerScan) trust(ctx context.Context, head writer.Head, seen ledger.Checkpoint) error {
	s := scan.store
	keys, err := s.writer.CheckpointKeys(ctx)
	if err != nil {
		return err
	}
	signed, err := ledger.OpenCheckpoint(head.Checkpoint, keys...)
	if err != nil {
		scan.found.Add(ledger.NotSigned, 0, max(head.Size-1, 0))
	} else {
		scan.size, scan.roots[signed.Size] = signed.Size, signed.Root
	}
	if signed.Size != head.Size && err == nil {
		scan.found.Add(ledger.NotSigned, min(signed.Size, head.Size), max(signed.Size, head.Size)-1)
	}
	switch {
	case signed.Generation() > seen.Generation():
	case seen.Size > scan.size:
		scan.found.Add(ledger.RolledBack, scan.size, seen.Size-1)
	case seen.Size == signed.Size && seen.Root != signed.Root:
		scan.found.Add(ledger.RolledBack, 0, seen.Size-1)
	default:
		scan.roots[seen.Size] = seen.Root
	}

	bodies, err := s.db.Q.RecentChecks(ctx)
	for _, body := range bodies {
		earlier, err := ledger.OpenCheckpoint([]byte(canon.Text(canon.Member(body, "record", "checkpoint"))), keys...)
		if _, have := scan.roots[earlier.Size]; err == nil && !have && earlier.Origin == signed.Origin {
			scan.roots[earlier.Size] = earlier.Root
		}
	}
	return err
}

func (scan *ledgerScan) findStrays(ctx context.Context) error {
	strays, err := scan.store.db.Q.StrayEntries(ctx)
	for _, index := range strays {
		scan.found.Add(ledger.Inserted, index, index)
	}
	return err
}

// checkKeys finds a public key that the service would publish although no entry introduced it.
func (scan *ledgerScan) checkKeys(ctx context.Context) error {
	rows, err := scan.store.db.Q.ServerKeys(ctx)
	if err != nil || len(scan.found[ledger.Missing]) > 0 {
		return err
	}
	later, err := scan.store.db.Q.KeyEntriesFrom(ctx, scan.size) // a rotation while we were checking
	for _, body := range later {
		scan.noteKeys(ledger.RecordOf(body))
	}
	for _, row := range rows {
		if key, known := scan.keys[row.ID]; !known || string(key.PublicKey) != string(row.PublicKey) || string(key.Purpose) != row.Purpose {
			scan.found.Add(ledger.KeysChanged, 0, scan.size-1)
		}
	}
	return err
}

func (scan *ledgerScan) checkSearchIndex(ctx context.Context) error {
	if len(scan.found) > 0 {
		return nil // it is built from the columns, so it would only repeat what has been found
	}
	damaged, err := scan.store.index.CheckSearchIndex(ctx)
	for _, r := range damaged {
		scan.found.Add(ledger.IndexChanged, r.From, r.To)
	}
	return err
}

// RecordCheck keeps a result for the dashboard, and in the ledger.
func (s *Store) RecordCheck(ctx context.Context, by identity.Actor, check Check) error {
	check.Damage = check.Damage[:min(len(check.Damage), maxRecordedDamage)]
	result, err := canon.Marshal(check)
	if err == nil {
		err = s.db.Q.SaveCheck(ctx, result)
	}
	if err != nil {
		return fmt.Errorf("save the check: %w", err)
	}
	_, err = s.writer.Record(ctx, ledger.KindCheck, by, check)
	return err
}

// LastCheck returns the latest result, or nil if there has been no check.
func (s *Store) LastCheck(ctx context.Context) (check *Check, err error) {
	result, err := s.db.Q.LastCheck(ctx)
	if err == nil && result != nil {
		err = json.Unmarshal(result, &check)
	}
	return check, err
}

// CheckLedgerIfDue runs and records the scheduled check, unless a server is at it or has done so within CheckInterval.
func (s *Store) CheckLedgerIfDue(ctx context.Context) error {
	_, err := s.db.Lease(ctx, "ledger check", func(ctx context.Context, _ string) error {
		if due, err := s.db.Q.CheckIsDue(ctx); !due || err != nil {
			return err
		}
		check, err := s.CheckLedger(ctx, nil)
		if err != nil {
			return err
		}
		if !check.OK {
			s.db.Log.Error("the ledger check failed", "ranges", len(check.Damage), "first", check.Damage[0].String())
		}
		return errors.Join(s.db.Q.PostponeCheck(ctx, CheckInterval.Seconds()), s.RecordCheck(ctx, identity.System(), check))
	})
	return err
}
