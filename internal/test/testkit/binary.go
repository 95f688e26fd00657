package testkit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// The binary has a fixed place for each checkout, so that an unchanged one is not linked again.
var build = sync.OnceValues(func() (string, error) {
	module, moduleErr := exec.Command("go", "env", "GOMOD").Output()
	cache, cacheErr := os.UserCacheDir()
	dir := filepath.Join(cache, "countersign", fmt.Sprintf("build-%.6x", sha256.Sum256(module)))
	if err := errors.Join(moduleErr, cacheErr, os.MkdirAll(dir, 0o750)); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "countersign")
	if out, err := exec.Command("go", "build", "-o", binary, "github.com/countersign-desk/countersign/cmd/countersign").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build countersign: %w\n%s", err, out)
	}
	return binary, nil
})

// Binary returns the path of the real program, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	Check(t, err)
	return binary
}

// Command prepares the real program, with none of the developer's COUNTERSIGN_ variables.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), Binary(t), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "COUNTERSIGN_") })
	return cmd
}

// Result is how a program ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Finish runs cmd to its end.
func Finish(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Exec runs the real program to its end.
func Exec(t testing.TB, args ...string) Result {
	t.Helper()
	return Finish(t, Command(t, args...))
}

// Exec runs a command that works on this server's database and data folder.
func (s *Server) Exec(args ...string) Result {
	s.t.Helper()
	cmd := s.Command(args...)
	cmd.Env = append(cmd.Env, "COUNTERSIGN_DATABASE_URL="+s.Config.DatabaseURL, "COUNTERSIGN_DATA_DIR="+s.Config.DataDir)
	return Finish(s.t, cmd)
}

// Exec runs a client command against this caller's server, with its key.
func (c *Caller) Exec(args ...string) Result {
	c.t.Helper()
	cmd := Command(c.t, args...)
	cmd.Env = append(cmd.Env, c.Env()...)
	return Finish(c.t, cmd)
}
