package writer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/countersign-desk/countersign/internal/durable"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
)

// sealedMark is a file beside the keys that says that the database has been sealed. While it is
// there, a database without seals is one that has been tampered with, and is not taken over again.
const sealedMark = "sealed"

// AllowTakeOver lets the next start seal a database that a restore has brought back without seals.
func AllowTakeOver(dataDir string) error {
	if err := os.Remove(filepath.Join(dataDir, sealedMark)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

var errTakenOver = errors.New("another server has taken the database over")

// takeOverOnce seals a database from before there were seals, as it finds it.
// The head is sealed last, so after a crash the next start goes on.
func (w *Writer) takeOverOnce(ctx context.Context) error {
	mark := filepath.Join(w.DataDir(), sealedMark)
	if _, err := os.Stat(mark); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	head, err := w.db.Q.GetBinding(ctx)
	if err == nil && head.Seal == nil {
		w.db.Log.Info("sealing the database, once; this takes a while if it is large")
		err = w.takeOver(ctx)
	}
	if err != nil && !errors.Is(err, errTakenOver) && !errors.Is(err, ErrHalted) {
		return fmt.Errorf("seal the database: %w", err)
	}
	return durable.Replace(mark, []byte("The database has been sealed with the keys in this folder. Keep this file with them.\n"))
}

func (w *Writer) takeOver(ctx context.Context) error {
	for _, s := range allSealed {
		update := fmt.Sprintf(`UPDATE %[1]s t SET %[2]s = new.seal FROM unnest($1::tid[], $2::uuid[]) new (place, seal)
			WHERE t.ctid = ANY($1) AND t.ctid = new.place AND t.%[2]s IS NULL AND (SELECT h.seal IS NULL FROM ledger_head h)`, s.Table, s.In)
		unsealed := *s
		unsealed.Where += " AND " + s.In + " IS NULL"
		err := w.eachSealed(ctx, &unsealed, func(places []pgtype.TID, rows [][]any) error {
			_, err := w.db.Quick.Exec(ctx, update, places, database.ColumnOf(rows, func(row *[]any) keyring.Tag {
				values, _ := s.cutSeal(*row)
				return w.Seal(s, values...)
			}))
			return err
		})
		if err != nil {
			return err
		}
	}
	return w.await(ctx, &job{
		adopt: func(tx *SQLTx) error { return w.sealHead(ctx, tx) },
		change: func(tx *SQLTx) error {
			tx.Record(ledger.KindChange, identity.Command(), map[string]string{"change": "database_sealed"})
			return nil
		},
		keepsSettings: true,
	})
}

// sealHead commits by itself if the ledger is halted, so that it can be read and acknowledged.
func (w *Writer) sealHead(ctx context.Context, tx *SQLTx) error {
	if tx.binding.seal != nil {
		return errTakenOver
	}
	rows, err := readSettingRows(ctx, tx.Q)
	if err != nil {
		return err
	}
	tx.binding.digests = w.digestsOf(rows)
	tx.binding.seal = new(w.sealOf(tx.Head.Checkpoint, tx.binding))
	if err := tx.Q.SealHead(ctx, tx.binding.digests, tx.binding.seal); err != nil {
		return err
	}
	if tx.Head.Halted != "" {
		if _, err := tx.Conn.Exec(ctx, "COMMIT"); err != nil {
			return err
		}
	}
	return w.verifyHead(ctx, tx)
}
