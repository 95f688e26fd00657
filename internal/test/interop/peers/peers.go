// Package peers installs and runs other people's programs for the interop tests.
// They are kept in the user's cache folder, so only the first run downloads.
package peers

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// NPM installs packages ("name@version") and returns the folder that holds their node_modules.
// A script must lie in that folder to import them: see Script.
func NPM(t testing.TB, packages ...string) string {
	t.Helper()
	return install(t, "npm", packages, func(dir string) []string {
		return []string{"install", "--prefix", dir, "--no-audit", "--no-fund", "--ignore-scripts", "--save-exact"}
	})
}

// Conda installs packages ("name=version") from conda-forge and returns their prefix. Programs are in its bin.
func Conda(t testing.TB, packages ...string) string {
	t.Helper()
	return install(t, "micromamba", packages, func(dir string) []string {
		return []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
	})
}

func install(t testing.TB, installer string, packages []string, arguments func(dir string) []string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	check(t, err)
	sum := sha256.Sum256([]byte(strings.Join(packages, " ")))
	dir := filepath.Join(cache, "countersign", "peers", fmt.Sprintf("%s-%x", installer, sum[:6]))
	check(t, os.MkdirAll(filepath.Dir(dir), 0o750))

	// The file is both the lock and, once it has content, the mark of a finished install.
	mark, err := os.OpenFile(dir+".installed", os.O_CREATE|os.O_RDWR, 0o600)
	check(t, err)
	defer mark.Close()
	check(t, syscall.Flock(int(mark.Fd()), syscall.LOCK_EX))
	if info, err := mark.Stat(); err == nil && info.Size() > 0 {
		return dir
	}
	check(t, os.RemoveAll(dir))
	if out, err := exec.CommandContext(t.Context(), installer, append(arguments(dir), packages...)...).CombinedOutput(); err != nil {
		t.Fatalf("this test needs %s to install %s: %v\n%s", installer, strings.Join(packages, ", "), err, out)
	}
	_, err = fmt.Fprintln(mark, packages)
	check(t, err)
	return dir
}

// Script copies the file at path to where it can import what NPM put in dir, and returns the copy's path.
func Script(t testing.TB, dir, path string) string {
	t.Helper()
	source, err := os.ReadFile(path)
	check(t, err)
	scratch, err := os.MkdirTemp(dir, "script-") //nolint:usetesting // it must lie beside node_modules
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(scratch)) })
	script := filepath.Join(scratch, filepath.Base(path))
	check(t, os.WriteFile(script, source, 0o600))
	return script
}

// Serve starts cmd and waits until it listens on address. It is killed when the
// test ends, and its output is shown if the test failed.
func Serve(t testing.TB, cmd *exec.Cmd, address string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // killed, as a rule
		close(exited)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have gone already
		<-exited
		if out, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("output of %s:\n%s", cmd.Path, out[max(0, len(out)-8000):])
		}
	})
	for deadline := time.After(2 * time.Minute); ; {
		if conn, err := net.Dial("tcp", address); err == nil {
			check(t, conn.Close())
			return
		}
		select {
		case <-exited:
			t.Fatalf("%s exited before it listened on %s", cmd.Path, address)
		case <-deadline:
			t.Fatalf("%s does not listen on %s", cmd.Path, address)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
