package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

// Process is the real program, running until the test ends.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Spawn starts cmd. Its output is shown if the test fails.
func Spawn(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	Check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	Check(t, cmd.Start())
	p := &Process{t: t, cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Signal reports the status
		close(p.exited)
	}()
	t.Cleanup(func() {
		if p.Signal(syscall.SIGTERM); t.Failed() {
			t.Logf("output of %s:\n%s", cmd.Args, p.Output())
		}
	})
	return p
}

// Output is all that the process has printed.
func (p *Process) Output() string {
	output, err := os.ReadFile(p.log)
	Check(p.t, err)
	return string(output)
}

// Await returns the first group of pattern, once the output matches it.
func (p *Process) Await(pattern string) string {
	p.t.Helper()
	var match []string
	Eventually(p.t, "the output matches "+pattern, func() bool {
		var gone bool
		select {
		case <-p.exited:
			gone = true
		default:
		}
		if match = regexp.MustCompile(pattern).FindStringSubmatch(p.Output()); match == nil && gone {
			p.t.Fatalf("the process ended without printing %s", pattern)
		}
		return match != nil
	})
	return match[1]
}

// Signal sends sig, waits for the process to end and returns its exit status.
func (p *Process) Signal(sig syscall.Signal) int {
	_ = p.cmd.Process.Signal(sig) // it may have ended already
	return p.Wait()
}

// Wait waits for the process to end and returns its exit status.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Freeze stops the process where it is, with its connections open, until thaw is called.
func (p *Process) Freeze() (thaw func()) {
	Check(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(p.cmd.Process.Pid, nil, syscall.WUNTRACED, nil) // until all its threads have stopped
	Check(p.t, err)
	thaw = func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) } // it may have been killed meanwhile
	p.t.Cleanup(thaw)
	return thaw
}

// Kill is kill -9.
func (p *Process) Kill() { p.Signal(syscall.SIGKILL) }

// Spawn replaces the server inside the test by the real program, at the same
// address and on the same data, so that it can be killed. Callers carry on; Store
// stays usable. It may be called again once the process has gone.
func (s *Server) Spawn(flags ...string) *Process {
	s.t.Helper()
	if s.App != nil {
		s.Stop()
		storage := s.Config.Storage
		storage.DataDir = s.copyKeys()
		database, err := storage.Open(s.t.Context())
		Check(s.t, err)
		s.t.Cleanup(func() { Check(s.t, database.Close()) })
		s.Store = database.Store
	}
	c := s.Config
	args := []string{
		"serve", "--listen", c.Listen, "--data-dir", c.DataDir, "--database-url", c.DatabaseURL,
		"--oidc-issuer", c.OIDC.Issuer, "--oidc-client-id", c.OIDC.ClientID, "--oidc-client-secret", c.OIDC.ClientSecret,
	}
	for _, grant := range c.Grants {
		args = append(args, "--grant", grant.String())
	}
	p := Spawn(s.t, s.Command(append(args, flags...)...))
	p.Await(`(listening)`)
	return p
}
