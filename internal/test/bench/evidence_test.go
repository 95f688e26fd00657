//go:build bench

package bench

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/durable"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func init() {
	pages = append(pages, func(*large) []page {
		return []page{
			{name: "Exports page", as: "compliance", path: "/compliance/exports"},
			{name: "Quarantine", as: "compliance", path: "/compliance/quarantine"},
		}
	})
	largeJobs = append(largeJobs, largeJob{name: "export", order: 1, run: func(l *large) {
		copyRate := l.copyRate()
		l.timeBundle("all audit records", copyRate)
		l.timeBundle("the whole ledger", copyRate, "kind", "any")
	}})
}

func (l *large) timeBundle(of string, copyRate float64, filter ...string) {
	if l.process != nil {
		l.process.Signal(syscall.SIGTERM)
		l.process = l.Spawn() // so that its peak is the export's
	}
	agent := l.agent.For(l.b)
	start, path := time.Now(), agent.StartExport("bundle", filter...)
	var e client.Export
	for e.Status = "running"; e.Status == "running"; time.Sleep(50 * time.Millisecond) {
		agent.Get(path).Decode(&e)
	}
	rateAtLeast("Bundle of "+of, float64(e.Entries)/time.Since(start).Seconds(), copyRate, "COPY", 0.5)

	file := l.download(path + "/download")
	note("Bundle of "+of+", size", "%d bytes an entry", e.Bytes/e.Entries)
	if l.process != nil {
		memoryAtMost("Bundle of "+of+", server", l.process.PeakMemory(), 200)
	}

	command := testkit.Command(l.b, "verify", file, "--keys", agent.Save("/v1/keys"))
	// Linux starts a child's peak at its parent's, so ours is lowered first.
	debug.FreeOSMemory()
	testkit.Check(l.b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	start = time.Now()
	verifier := testkit.Spawn(l.b, command)
	peak := verifier.WatchMemory()
	if status := verifier.Wait(); status != 0 {
		l.b.Fatal(verifier.Output())
	}
	rateAtLeast("Verifying "+of, float64(e.Entries)/time.Since(start).Seconds(), copyRate, "COPY", 0.5)
	memoryAtMost("Verifying "+of, peak(), 200)
}

func (l *large) download(path string) string {
	server, err := client.New(l.URL, l.agent.Key)
	testkit.Check(l.b, err)
	answer, err := server.Do(l.b.Context(), client.Message{Path: path})
	testkit.Check(l.b, err)
	defer answer.Body.Close()
	file := filepath.Join(l.b.TempDir(), "bundle.zip")
	testkit.Check(l.b, durable.ReplaceFrom(file, answer.Body))
	return file
}
