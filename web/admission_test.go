package web

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
)

func TestLargeBodiesTakeTurnsAndSmallOnesPass(t *testing.T) {
	a := newAdmission()
	a.patience = time.Millisecond
	send := func(body io.Reader, limit int64, meanwhile func()) error {
		return a.withBody(httptest.NewRequestWithContext(t.Context(), POST, "/", body), "key", limit, func([]byte) error {
			meanwhile()
			return nil
		})
	}
	sized := func(n int) io.Reader { return bytes.NewReader(make([]byte, n)) }
	var zipped bytes.Buffer
	w, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
	_, _ = io.Copy(w, sized(8<<20))
	_ = w.Close()
	others := func(ifLarge error) {
		for name, c := range map[string]struct {
			body  io.Reader
			limit int64
			want  error
		}{
			"small":            {sized(500), audit.MaxRecordBytes, nil},
			"small, in chunks": {io.MultiReader(sized(500)), audit.MaxRecordBytes, nil},
			"medium":           {sized(1 << 20), audit.MaxRecordBytes, nil},
			"large":            {sized(2 << 20), audit.MaxRecordBytes, ifLarge},
			"large, in chunks": {io.MultiReader(sized(2 << 20)), audit.MaxRecordBytes, ifLarge},
			"large, as gzip":   {bytes.NewReader(zipped.Bytes()), audit.MaxBatchBytes, ifLarge},
		} {
			if err := send(c.body, c.limit, func() {}); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		}
	}
	if err := send(sized(audit.MaxRecordBytes), audit.MaxRecordBytes, func() { others(errNoRoom) }); err != nil {
		t.Fatal(err)
	}
	others(nil)
}
