package testkit

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testdb"
)

// releasedCommit is the last release.
const releasedCommit = "2198f981bcbd2d6a4c18e17a64999da74f0f1005"

// ReleasedBinary returns the path of the last release's program. It is built from git's history once, and kept.
func ReleasedBinary(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	Check(t, err)
	binary := filepath.Join(cache, "countersign", "released-"+releasedCommit[:12], "countersign")
	if _, err := os.Stat(binary); err == nil {
		return binary
	}
	run := func(dir string, input []byte, program string, args ...string) []byte {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Stdin, cmd.Env = dir, bytes.NewReader(input), append(os.Environ(), "CGO_ENABLED=0")
		result := Finish(t, cmd)
		if result.Status != 0 {
			t.Fatalf("building the last release needs this repository's history: %s: %s", cmd.Args, result.Stderr)
		}
		return []byte(result.Stdout)
	}
	Check(t, os.MkdirAll(filepath.Dir(binary), 0o750))
	source, err := os.MkdirTemp(filepath.Dir(binary), "source-") //nolint:usetesting // beside its final place, so that it arrives whole
	Check(t, err)
	defer os.RemoveAll(source)
	run(source, run(Root(t), nil, "git", "archive", releasedCommit), "tar", "-x")
	run(source, nil, "go", "build", "-buildvcs=false", "./cmd/countersign")
	Check(t, os.Rename(filepath.Join(source, "countersign"), binary))
	return binary
}

// Released prepares the last release on an empty database. Spawn starts it, and Exec runs its commands. It has no Store.
func Released(t testing.TB, options ...Option) *Server {
	t.Helper()
	s := prepareOn(t, testdb.Empty(t))
	s.program, s.URL = ReleasedBinary(t), "http://"+s.Config.Listen
	for _, option := range options {
		option(&s.Config)
	}
	return s
}

// Command prepares the program that this server runs.
func (s *Server) Command(args ...string) *exec.Cmd {
	s.t.Helper()
	cmd := Command(s.t, args...)
	cmd.Path = cmp.Or(s.program, cmd.Path)
	return cmd
}
