//go:build conformance

// Package conformance checks Countersign against published vectors and recorded agent calls.
// The data belongs to others and is not in this repository: $COUNTERSIGN_CONFORMANCE_DATA names its folder.
package conformance

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// dataPath finds a file or folder of the data. A relative setting starts at the root of the repository.
func dataPath(t testing.TB, name string) string {
	t.Helper()
	dir := cmp.Or(os.Getenv("COUNTERSIGN_CONFORMANCE_DATA"), "../shared/data")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join("..", "..", "..", dir)
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("set COUNTERSIGN_CONFORMANCE_DATA to the folder that holds %s: %v", name, err)
	}
	return path
}

func readData(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(dataPath(t, name))
	testkit.Check(t, err)
	return content
}
