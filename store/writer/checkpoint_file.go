package writer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/countersign-desk/countersign/internal/durable"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// checkpointFile is the latest checkpoint that this server has verified. Its copy in the data
// folder is out of the database's reach, which is what makes a rollback visible.
type checkpointFile struct {
	path string

	saving sync.Mutex
	saved  []byte

	mu     sync.Mutex
	signed []byte
	parsed ledger.Checkpoint
	moved  chan struct{}
}

func loadCheckpointFile(dataDir string) (*checkpointFile, error) {
	h := &checkpointFile{path: filepath.Join(dataDir, "checkpoint"), moved: make(chan struct{})}
	signed, err := os.ReadFile(h.path)
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil
	}
	if err == nil {
		signed, h.parsed, err = ledger.ReadCheckpoint(signed) // it may have been put there by hand
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", h.path, err)
	}
	h.signed, h.saved = signed, signed
	return h, nil
}

func (h *checkpointFile) set(signed []byte) {
	parsed, _ := ledger.ParseCheckpoint(signed) // it has been verified
	h.mu.Lock()
	defer h.mu.Unlock()
	h.signed, h.parsed = signed, parsed
	close(h.moved)
	h.moved = make(chan struct{})
}

func (h *checkpointFile) get() ledger.Checkpoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.parsed
}

func (h *checkpointFile) note() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.signed
}

// AwaitSize waits until the ledger has at least size entries, and returns how many it has.
// This server's writes count at once, and other replicas' within a quarter of a second.
func (w *Writer) AwaitSize(ctx context.Context, size int64) (int64, error) {
	for {
		w.seen.mu.Lock()
		have, moved := w.seen.parsed.Size, w.seen.moved
		w.seen.mu.Unlock()
		if have >= size {
			return have, nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return have, ctx.Err()
		}
	}
}

func (w *Writer) saveCheckpoint() {
	w.seen.saving.Lock()
	defer w.seen.saving.Unlock()
	signed := w.seen.note()
	if bytes.Equal(signed, w.seen.saved) {
		return
	}
	if err := durable.Replace(w.seen.path, signed); err != nil {
		w.db.Log.Error("cannot save the checkpoint", "error", err)
		return
	}
	w.seen.saved = signed
}

// Seen returns the latest checkpoint that this server has verified.
func (w *Writer) Seen() ledger.Checkpoint { return w.seen.get() }
