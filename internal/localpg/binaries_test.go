package localpg

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnInitdbWithNoServerBesideItIsPassedOver(t *testing.T) {
	libpq := t.TempDir()
	for _, name := range []string{"initdb", "pg_dump"} {
		must(t, os.WriteFile(filepath.Join(libpq, name), []byte("#!/bin/sh\necho '"+name+" (PostgreSQL) 99.1 (Homebrew)'\n"), 0o700))
	}
	t.Setenv("PATH", libpq+string(os.PathListSeparator)+os.Getenv("PATH"))
	libpq, err := filepath.EvalSymlinks(libpq)
	must(t, err)

	for name, wantLibpq := range map[string]bool{"initdb": false, "pg_dump": true} {
		path, err := Program(t.Context(), name, 0)
		must(t, err)
		if (filepath.Dir(path) == libpq) != wantLibpq {
			t.Errorf("%s is %s", name, path)
		}
	}
}
