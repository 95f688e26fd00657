package testkit

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Root returns the top folder of this checkout.
func Root(t testing.TB) string {
	t.Helper()
	module, err := exec.Command("go", "env", "GOMOD").Output()
	Check(t, err)
	return filepath.Dir(string(module))
}

// DataPath finds a file or folder of the conformance data. A relative setting starts at the root of the repository.
func DataPath(t testing.TB, name string) string {
	t.Helper()
	dir := cmp.Or(os.Getenv("COUNTERSIGN_CONFORMANCE_DATA"), "../shared/data")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(Root(t), dir)
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("set COUNTERSIGN_CONFORMANCE_DATA to the folder that holds %s: %v", name, err)
	}
	return path
}

// ReadData reads a file of the conformance data.
func ReadData(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(DataPath(t, name))
	Check(t, err)
	return content
}
