package bundletest

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/event"
)

// WantSeries checks that each bundle verifies, extends the one before it and starts
// where that ended, the first at 0. It returns the lines of all their entries.
func WantSeries(t testing.TB, jwks []byte, bundles [][]byte) (entries string) {
	t.Helper()
	keys, err := event.ParseKeySet(jwks)
	if err != nil {
		t.Fatal(err)
	}
	against, next := bundle.Against{Keys: keys}, int64(0)
	for i, file := range bundles {
		if report := bundle.Verify(bytes.NewReader(file), int64(len(file)), against); !report.Valid {
			t.Fatalf("bundle %d: %+v", i, report.Failures)
		}
		files := Unzip(t, file)
		var manifest bundle.Manifest
		if err := json.Unmarshal(files["manifest.json"], &manifest); err != nil || manifest.Range == nil || manifest.Range.From != next {
			t.Fatalf("bundle %d covers %v (%v), want it to start at %d", i, manifest.Range, err, next)
		}
		against.Since, next = files["checkpoint.txt"], manifest.Range.To+1
		entries += string(files["entries.jsonl"])
	}
	return entries
}
