package exports

import (
	"context"
	"fmt"
	"io"

	"github.com/countersign-desk/countersign/store/db"
)

// chunkBytes is the size of every chunk of a file but its last.
const chunkBytes = 1 << 20

// chunkWriter stores the file of one attempt at an export.
type chunkWriter struct {
	buffer []byte
	n      int64
	save   func(n int64, data []byte) error
}

func (s *Store) newChunkWriter(ctx context.Context, row db.Export) *chunkWriter {
	return &chunkWriter{buffer: make([]byte, 0, chunkBytes), save: func(n int64, data []byte) error {
		return stillHeld(s.db.Q.AddExportChunk(ctx, db.AddExportChunkParams{ID: row.ID, Attempt: row.Attempt, N: n, Data: data}))
	}}
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		taken := min(len(rest), chunkBytes-len(w.buffer))
		w.buffer, rest = append(w.buffer, rest[:taken]...), rest[taken:]
		if len(w.buffer) == chunkBytes {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *chunkWriter) flush() error {
	err := w.save(w.n, w.buffer)
	w.n, w.buffer = w.n+1, w.buffer[:0]
	return err
}

// chunkReader reads a stored file, and remembers the last chunk. It is for one goroutine.
type chunkReader struct {
	chunk []byte
	n     int64
	load  func(n int64) ([]byte, error)
}

func (s *Store) exportFile(ctx context.Context, id string, size int64) io.ReadSeeker {
	load := func(n int64) ([]byte, error) { return s.db.Q.GetExportChunk(ctx, id, n) }
	// The wrapper hides ReadAt, which callers would take to be safe for parallel use.
	return struct{ io.ReadSeeker }{io.NewSectionReader(&chunkReader{n: -1, load: load}, 0, size)}
}

func (r *chunkReader) ReadAt(p []byte, offset int64) (read int, err error) {
	for read < len(p) {
		at := offset + int64(read)
		if n := at / chunkBytes; n != r.n {
			chunk, err := r.load(n)
			if err != nil {
				return read, fmt.Errorf("read chunk %d of an export: %w", n, err)
			}
			r.chunk, r.n = chunk, n
		}
		if at%chunkBytes >= int64(len(r.chunk)) {
			return read, io.ErrUnexpectedEOF
		}
		read += copy(p[read:], r.chunk[at%chunkBytes:])
	}
	return read, nil
}
