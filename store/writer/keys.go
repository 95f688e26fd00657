package writer

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
)

// PublicKey is the public half of a signing key, past or present.
type PublicKey struct {
	ID      string
	Purpose keyring.Purpose
	Key     ed25519.PublicKey
	AddedAt time.Time
}

// KeyRecord is the record of a key entry.
type KeyRecord struct {
	Keys []RecordedKey `json:"keys"`
}

// RecordedKey is one of them.
type RecordedKey struct {
	ID         string          `json:"key_id"`
	Purpose    keyring.Purpose `json:"purpose"`
	Generation int             `json:"generation"`
	PublicKey  []byte          `json:"public_key,omitempty"`
}

// PublicKeys returns every signing key that the ledger has had, oldest first.
func (w *Writer) PublicKeys(ctx context.Context) ([]PublicKey, error) {
	rows, err := w.db.Q.ServerKeys(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the keys: %w", err)
	}
	var keys []PublicKey
	for _, row := range rows {
		if len(row.PublicKey) == ed25519.PublicKeySize {
			keys = append(keys, PublicKey{row.ID, keyring.Purpose(row.Purpose), row.PublicKey, row.AddedAt})
		}
	}
	return keys, nil
}

// SigningKey returns the key now in use for purpose.
func (w *Writer) SigningKey(ctx context.Context, purpose keyring.Purpose) (*keyring.Key, error) {
	set, err := w.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	return set.Keys[purpose], nil
}

// keysInUse works whatever state the other settings are in.
func (w *Writer) keysInUse(ctx context.Context) (map[keyring.Purpose]*keyring.Key, error) {
	rows, err := w.db.Q.ServerKeys(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the keys: %w", err)
	}
	return w.loadKeys(rows)
}

// loadKeys reads the file of each key that the database says is in use.
func (w *Writer) loadKeys(rows []db.ServerKey) (_ map[keyring.Purpose]*keyring.Key, err error) {
	newest := map[keyring.Purpose]db.ServerKey{}
	for _, row := range rows {
		newest[keyring.Purpose(row.Purpose)] = row
	}
	keys := map[keyring.Purpose]*keyring.Key{}
	for _, purpose := range keyring.Purposes {
		row := newest[purpose]
		if keys[purpose], err = w.keyFolder.ReadMatching(purpose, int(row.Generation), row.ID); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// addKeys puts the next generation of each purpose to use, from this transaction's checkpoint on.
func (w *Writer) addKeys(ctx context.Context, tx *SQLTx, purposes []keyring.Purpose) error {
	var record KeyRecord
	for _, purpose := range purposes {
		key, err := w.keyFolder.Ensure(purpose, nextGeneration(tx.Settings, purpose))
		if err != nil {
			return err
		}
		if purpose == keyring.Digest {
			w.digestKey = key // of a new ledger, whose head it seals
		}
		record.Keys = append(record.Keys, RecordedKey{key.ID, purpose, key.Generation, key.Public})
		err = tx.Q.AddServerKey(ctx, db.AddServerKeyParams{
			Purpose: string(purpose), Generation: int32(key.Generation), ID: key.ID, PublicKey: key.Public, AddedAt: tx.Now, //nolint:gosec // small
		})
		if err != nil {
			return err
		}
	}
	tx.Record(ledger.KindKey, identity.Command(), record)
	return nil
}

func nextGeneration(set *Settings, purpose keyring.Purpose) int {
	if key := set.Keys[purpose]; key != nil {
		return key.Generation + 1
	}
	return 1
}

var errAlreadyStarted = errors.New("the ledger has been started")

// openLedger starts the ledger of a new database, loads the keys and verifies the head.
// A halted ledger opens, so that it can be read and acknowledged.
func (w *Writer) openLedger(ctx context.Context) error {
	keys, err := w.db.Q.ServerKeys(ctx)
	if err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	if len(keys) == 0 {
		if err := w.startLedger(ctx); err != nil && !errors.Is(err, errAlreadyStarted) {
			return err
		}
	}
	inUse, err := w.keysInUse(ctx)
	if err != nil {
		return err
	}
	w.digestKey, w.secretKey = inUse[keyring.Digest], inUse[keyring.Secrets]
	if err := w.takeOverOnce(ctx); err != nil {
		return err
	}
	if err := w.Submit(ctx, nothing); err != nil && !errors.Is(err, ErrHalted) {
		return err
	}
	w.saveCheckpoint()
	return nil
}

func (w *Writer) startLedger(ctx context.Context) error {
	if seen := w.seen.get(); seen.Size > 0 {
		return fmt.Errorf("the database is empty, but this server has seen a ledger of %d entries: "+
			"restore that database, or use another data folder (%s is the evidence)", seen.Size, w.seen.path)
	}
	return w.await(ctx, &job{
		adopt: func(tx *SQLTx) error {
			if tx.Head.Size > 0 {
				return errAlreadyStarted
			}
			tx.Settings, tx.origin = &Settings{}, ledger.NewOrigin(1)
			return nil
		},
		change: func(tx *SQLTx) error { return w.addKeys(ctx, tx, keyring.Purposes) },
	})
}

// CheckpointKeys returns the public halves of the checkpoint keys in the data folder, past ones too.
// Unlike PublicKeys, they are out of the database's reach.
func (w *Writer) CheckpointKeys(ctx context.Context) ([]ed25519.PublicKey, error) {
	inUse, err := w.keysInUse(ctx)
	if err != nil {
		return nil, err
	}
	current := inUse[keyring.Checkpoint]
	keys := []ed25519.PublicKey{current.Public}
	for generation := 1; generation < current.Generation; generation++ {
		if past, err := w.keyFolder.Read(keyring.Checkpoint, generation); err == nil {
			keys = append(keys, past.Public)
		}
	}
	return keys, nil
}

var signingPurposes = slices.DeleteFunc(slices.Clone(keyring.Purposes), func(p keyring.Purpose) bool { return !p.Signs() })

// PrepareKeys makes the files of the next signing keys without using them, so that
// they can be copied to every replica first. It returns their paths.
func (w *Writer) PrepareKeys(ctx context.Context) ([]string, error) {
	set, err := w.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, purpose := range signingPurposes {
		key, err := w.keyFolder.Ensure(purpose, nextGeneration(set, purpose))
		if err != nil {
			return nil, err
		}
		paths = append(paths, w.keyFolder.Path(purpose, key.Generation))
	}
	return paths, nil
}

// RotateKeys puts the next signing keys to use. What the old ones signed still verifies.
func (w *Writer) RotateKeys(ctx context.Context) error {
	return w.Change(ctx, func(tx *SQLTx) error { return w.addKeys(ctx, tx, signingPurposes) })
}
