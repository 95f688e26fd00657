package exports

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// Life is how long a finished export can be downloaded.
const Life = 7 * 24 * time.Hour

// The states of an export.
const (
	Running = "running"
	Done    = "done"
	Failed  = "failed"
	expired = "expired"
)

var errExportExpired = fault.New(http.StatusGone, "export_expired", "An export is kept for 7 days, and this one is older. Export again.")

// Export is an export and how far it has come.
type Export struct {
	ID        string
	Format    export.Format
	Filter    url.Values
	CreatedBy identity.Actor
	CreatedAt time.Time
	TreeSize  int64
	Status    string
	Error     string // why it failed or, while it runs, why it is being tried again
	Reached   int64  // the entries below this index have been searched
	Entries   int64
	Purged    int64 // entries that it could give only as a leaf or in a summary
	Bytes     int64
	Digest    string // of the file
	EndedAt   time.Time
	Location  string // where a schedule delivered it
}

// FileName is the name under which the export is saved.
func (e Export) FileName() string {
	return "countersign-" + e.CreatedAt.UTC().Format("20060102-150405") + e.Format.Extension()
}

// ExpiresAt is when a finished export's file goes.
func (e Export) ExpiresAt() time.Time { return e.EndedAt.Add(Life) }

// Warning says what may surprise whoever opens the file, if anything.
func (e Export) Warning() string {
	if e.Format == export.CSV && e.Entries > export.SpreadsheetRows {
		return fmt.Sprintf("The file has %d rows, and Excel shows only the first %d. Narrow the filter, or use jsonl.", e.Entries, export.SpreadsheetRows)
	}
	return ""
}

func exportOf(row db.Export) Export {
	e := Export{
		ID: row.ID, Format: export.Format(row.Format), CreatedAt: row.CreatedAt, TreeSize: row.Size, Status: row.Status, Error: row.Error,
		Reached: row.Reached, Entries: row.Entries, Purged: row.Purged, Bytes: row.Bytes, Digest: row.Digest, Location: row.Location,
	}
	// Both were encoded by startExport.
	e.Filter, _ = url.ParseQuery(row.Filter)
	_ = json.Unmarshal(row.CreatedBy, &e.CreatedBy)
	if row.EndedAt != nil {
		e.EndedAt = *row.EndedAt
	}
	return e
}

func exportsOf(rows []db.Export) []Export {
	exports := make([]Export, len(rows))
	for i, row := range rows {
		exports[i] = exportOf(row)
	}
	return exports
}

// Export returns an export that has not expired, whether or not its file has been swept away yet.
func (s *Store) Export(ctx context.Context, id string) (Export, error) {
	row, err := s.db.Q.GetExport(ctx, id)
	if err != nil {
		return Export{}, database.OrNotFound(err, "export")
	}
	e := exportOf(row.Export)
	if e.Status == expired || e.Status != Running && !row.Now.Before(e.ExpiresAt()) {
		return Export{}, errExportExpired
	}
	return e, nil
}

// Exports lists the latest exports that have not expired, newest first.
func (s *Store) Exports(ctx context.Context) ([]Export, error) {
	now, err := s.db.Now(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := s.db.Q.ListExports(ctx, now.Add(-Life))
	return exportsOf(rows), err
}

// OpenExport returns a finished export's file, which can be read for as long as ctx lasts.
func (s *Store) OpenExport(ctx context.Context, id string) (Export, io.ReadSeeker, error) {
	e, err := s.Export(ctx, id)
	switch {
	case err != nil:
		return e, nil, err
	case e.Status == Running:
		return e, nil, fault.Conflict("export_running", "The export has not finished yet.")
	case e.Status == Failed:
		return e, nil, fault.Conflict("export_failed", "The export failed. %s", e.Error)
	}
	return e, s.exportFile(ctx, e.ID, e.Bytes), nil
}

// RecordDownload records who is about to be given an export's file.
func (s *Store) RecordDownload(ctx context.Context, by identity.Actor, e Export) error {
	_, err := s.writer.Record(ctx, ledger.KindExport, by, exportStep{Step: "downloaded", ExportID: e.ID, Digest: e.Digest})
	return err
}

// SweepExports deletes the files that have expired, failed or been delivered.
func (s *Store) SweepExports(ctx context.Context) error {
	now, err := s.db.Now(ctx)
	if err == nil {
		err = s.db.Q.ExpireExports(ctx, now.Add(-Life))
	}
	for deleted := int64(1); err == nil && deleted > 0; {
		deleted, err = s.db.Q.DropSpentExportChunks(ctx)
	}
	return err
}
