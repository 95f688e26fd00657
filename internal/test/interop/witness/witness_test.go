//go:build interop

// Package witness has checkpoints cosigned by litewitness, which testdata/litewitness pins in a module of its own.
package witness

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/interop/peers"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/internal/test/witnesstest"
)

func startLitewitness(t *testing.T) witnesstest.Peer {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Env = append(os.Environ(), "SSH_AUTH_SOCK="+in("agent"))
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	run("go", "build", "-C", "testdata/litewitness", "-o", dir, "tool")

	// It signs through an ssh-agent. This one is the test's own, and holds only a new key.
	run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", in("key"))
	testkit.Spawn(t, exec.Command("ssh-agent", "-D", "-a", in("agent"))).Await("(Agent pid)")
	run("ssh-add", in("key"))
	fingerprint := strings.Fields(run("ssh-keygen", "-l", "-f", in("key.pub")))[1]

	address := testkit.FreeAddress(t)
	peers.Serve(t, exec.Command(in("litewitness"),
		"-name", "litewitness.example", "-listen", address, "-db", in("db"), "-ssh-agent", in("agent"), "-key", fingerprint), address)
	home := testkit.NewCaller(t, "http://"+address).Get("/").Want(http.StatusOK)

	known := map[string]bool{}
	return witnesstest.Peer{
		URL: "http://" + address,
		Key: regexp.MustCompile(`litewitness\.example\+[\w+/=]+`).FindString(home.Words()),
		Register: func(origin, key string) {
			if !known[origin] {
				run(in("witnessctl"), "add-log", "-db", in("db"), "-origin", origin)
			}
			known[origin] = true
			run(in("witnessctl"), "add-key", "-db", in("db"), "-origin", origin, "-key", key)
		},
	}
}

func TestLitewitnessRefusesARewrittenHistory(t *testing.T) {
	witnesstest.Play(t, startLitewitness(t), func(bundle, keys, key string) testkit.Result {
		return testkit.Finish(t, exec.Command("node", "../evidence/testdata/verify-bundle.mjs", bundle, keys, "--witness", key))
	})
}
