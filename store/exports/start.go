package exports

import (
	"context"
	"net/http"
	"net/url"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

const maxRunningExports = 100

// NewExport is what someone asks to have exported.
type NewExport struct {
	Format    string
	Filter    url.Values
	SinceSize int64 // of an earlier checkpoint, which a bundle must be able to prove that it extends

	schedule *string
}

// exportStep is the record of an export entry.
type exportStep struct {
	Step     string     `json:"action"` // started, done, failed or downloaded
	ExportID string     `json:"export_id"`
	Schedule *string    `json:"schedule,omitzero"`
	Format   string     `json:"format,omitempty"`
	Filter   url.Values `json:"filter,omitempty"`
	TreeSize int64      `json:"tree_size,omitzero"`
	Entries  *int64     `json:"entries,omitzero"`
	Digest   string     `json:"digest,omitempty"` // of the file
	Location string     `json:"location,omitempty"`
	Reason   string     `json:"reason,omitempty"`
}

// StartExport records the request and fixes the tree at which the export stops. RunExport does the work.
func (s *Store) StartExport(ctx context.Context, by identity.Actor, n NewExport) (id string, err error) {
	format, err := export.ParseFormat(n.Format)
	if err != nil {
		return "", err
	}
	n.Format, n.Filter = string(format), export.Tidy(n.Filter)
	selection, err := export.ParseSelection(n.Filter)
	if err != nil {
		return "", err
	}
	if err := s.checkSelection(ctx, selection); err != nil {
		return "", err
	}
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		running, err := tx.Q.CountRunningExports(ctx)
		switch size := tx.Head.Size; {
		case err != nil:
			return err
		case running >= maxRunningExports:
			return fault.New(http.StatusTooManyRequests, "limit_exceeded", "%d exports are waiting, which is the limit. Try again when some have finished.", running)
		case selection.Span.From >= size:
			return fault.Invalid("invalid_filter", "first_index: the ledger ends at %d.", size-1).At("/first_index")
		case n.SinceSize < 0 || n.SinceSize > size:
			return fault.Invalid("invalid_size", "There is no tree of size %d: the ledger has %d entries.", n.SinceSize, size).At("/since_size")
		}
		id, err = startExport(ctx, tx, by, n)
		return err
	})
	return id, err
}

func startExport(ctx context.Context, tx *writer.SQLTx, by identity.Actor, n NewExport) (string, error) {
	id := database.NewID("exp")
	actor, err := canon.Marshal(by)
	if err != nil {
		return "", err
	}
	tx.Record(ledger.KindExport, by, exportStep{
		Step: "started", ExportID: id, Schedule: n.schedule, Format: n.Format, Filter: n.Filter, TreeSize: tx.Head.Size,
	})
	return id, tx.Q.AddExport(ctx, db.AddExportParams{
		ID: id, Format: n.Format, Filter: n.Filter.Encode(), CreatedBy: actor, CreatedAt: tx.Now, Schedule: n.schedule,
		Size: tx.Head.Size, Checkpoint: tx.Head.Checkpoint, SinceSize: n.SinceSize,
	})
}
