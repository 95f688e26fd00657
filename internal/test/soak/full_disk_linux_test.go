//go:build soak

package soak

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestFullDisk(t *testing.T) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=160m"); err != nil {
		t.Fatalf("this test needs root, to make a small disk: %v", err)
	}
	t.Cleanup(func() { testkit.Check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	s, l := startServer(t, startDatabase(t, disk), func(c *app.Config) { c.DataDir = disk })
	s.Spawn()
	stop := l.start()
	time.Sleep(time.Second)

	ballast, err := os.Create(filepath.Join(disk, "ballast"))
	testkit.Check(t, err)
	agent, call := s.WithKey(l.key), `{"session_id": "s", "input": {"tool_name": "read", "arguments": {"a": "`+strings.Repeat("x", 100)+`"}}}`
	for refused := 0; refused < 50; time.Sleep(50 * time.Millisecond) {
		for err = nil; err == nil; {
			_, err = ballast.Write(make([]byte, 4096))
		}
		switch answer := agent.Post("/v1/gate", call); {
		case answer.Status == http.StatusOK:
			l.calls.Add(1)
		case answer.Status == http.StatusServiceUnavailable && answer.Header.Get("Retry-After") != "":
			refused++
		default:
			t.Fatalf("on a full disk: %d %s", answer.Status, answer.Body)
		}
	}
	testkit.Check(t, ballast.Truncate(0))
	testkit.Check(t, ballast.Close())
	awaitReady(t, s)
	time.Sleep(time.Second)
	stop()
	l.verify(s)
}
