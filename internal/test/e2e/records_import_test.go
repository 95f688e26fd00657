package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// importText runs the real command on a file, and wants its exit status and its summary.
func importText(t *testing.T, log *testkit.Caller, text string, status int, summary string, flags ...string) testkit.Result {
	t.Helper()
	file := filepath.Join(t.TempDir(), "log")
	testkit.Check(t, os.WriteFile(file, []byte(text), 0o600))
	result := log.Exec(append([]string{"import", file}, flags...)...)
	if result.Status != status || !strings.HasPrefix(result.Stdout, summary) {
		t.Fatalf("got %+v, want status %d and %q", result, status, summary)
	}
	return result
}

func TestImportingAgainAddsOnlyWhatIsMissing(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	log := s.Agent("log", "ingest", "read")
	twins, last := strings.Repeat(logLine("twin", ""), 600), logLine("last", `,"id":"X"`)
	broken := strings.Replace(logLine("twin", ""), "00Z", "00", 1)

	result := importText(t, log, twins+broken+twins+last, 1, "1201 accepted, 0 duplicates, 1 refused")
	if !strings.Contains(result.Stderr, "line 601: timestamp") || !strings.Contains(result.Stderr, "no time zone") {
		t.Errorf("the bad line was reported as %q", result.Stderr)
	}
	s.Advance(72 * time.Hour) // past any Idempotency-Key
	fixed := twins + logLine("twin", "") + twins + last
	importText(t, log, fixed, 0, "1 accepted, 1201 duplicates")

	respelled := strings.NewReplacer("\n", "\r\n\r\n", "ALLOW", "allow", "10:00:00Z", "11:00:00+01:00").Replace(fixed)
	importText(t, log, "\uFEFF"+respelled, 0, "0 accepted, 1202 duplicates")
	array := "[" + strings.ReplaceAll(strings.TrimSpace(fixed), "\n", ",") + "]"
	importText(t, log, string(gzipped(array)), 0, "0 accepted, 1202 duplicates")
	importText(t, log, fixed+logLine("twin", "")+logLine("grown", ""), 0, "2 accepted, 1202 duplicates")
	importText(t, log, logLine("twin", "")+last, 0, "1 accepted, 1 duplicates", "--series", "another host")

	result = importText(t, log, "\n"+logLine("new", "")+logLine("changed", `,"id":"X"`), 1, "1 accepted, 0 duplicates, 1 refused")
	if !strings.Contains(result.Stderr, "line 3: ") || !strings.Contains(result.Stderr, "id_conflict") {
		t.Errorf("the conflict was reported as %q", result.Stderr)
	}
	want := slices.Concat(slices.Repeat([]string{"twin"}, 1200), []string{"last", "twin", "twin", "grown", "twin", "new"})
	if got := reasonsOf(log, ""); !slices.Equal(got, want) {
		t.Errorf("the ledger has %d records, want %d", len(got), len(want))
	}
}

func TestAnImportSurvivesLostAnswersAndInterruption(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	log := s.Agent("log", "ingest", "read")
	var file strings.Builder
	var want []string
	for i := range 2000 {
		want = append(want, fmt.Sprint(i%300))
		file.WriteString(logLine(want[i], ""))
	}

	// The first answer is lost after the commit. From the third parcel on, the way is shut.
	var posts atomic.Int32
	target, _ := url.Parse(s.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch posts.Add(1) {
		case 1:
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case 2, 3:
			proxy.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer flaky.Close()
	importText(t, log, file.String(), 1, "1000 accepted, 0 duplicates", "--url", flaky.URL)

	command := testkit.Command(t, "import", "-", "--url", s.URL, "--api-key", log.Key)
	command.Stdin = strings.NewReader(file.String())
	if result := testkit.Finish(t, command); result.Status != 0 || !strings.HasPrefix(result.Stdout, "1000 accepted, 1000 duplicates") {
		t.Errorf("the second run gave %+v", result)
	}
	if got := reasonsOf(log, ""); !slices.Equal(got, want) {
		t.Errorf("the ledger has %d records, want the file's %d in its order", len(got), len(want))
	}
}

func TestACutFileImportsAsFarAsItGoes(t *testing.T) {
	t.Parallel()
	log := testkit.Start(t).Agent("log", "ingest")
	result := importText(t, log, "[\n"+logLine("a", "")+","+logLine("b", ""), 1, "2 accepted")
	if !strings.Contains(result.Stderr, "never closed") {
		t.Errorf("got %q", result.Stderr)
	}
}

func TestImportingAgainBringsNothingBackAfterAPurge(t *testing.T) {
	k := startKeeping(t)
	file := logLine("a", "") + logLine("a", "") + logLine("b", `,"id":"X"`)
	index := wantIngested(t, k.log.Post("/v1/records", logLine("c", "")), 1, 0).FirstIndex
	importText(t, k.log, file, 0, "3 accepted")
	k.days(366)
	k.purge()
	importText(t, k.log, file, 0, "0 accepted, 3 duplicates")
	if got := reasonsOf(k.log, ""); got != nil {
		t.Errorf("the ledger has %q", got)
	}
	k.SignIn("compliance").Get(fmt.Sprint("/compliance/records/", *index)).WantWords("has been purged", "See the purge", "In the signed ledger")
}

func TestOneFileMayMixRecordsLineageAndEvents(t *testing.T) {
	t.Parallel()
	log := testkit.Start(t).Agent("log", "ingest")
	example, err := os.ReadFile("../../../schemas/ai-agent-approval-event/v1/examples/approved.json")
	testkit.Check(t, err)
	event := string(example)
	file := logLine("a", "") + event + strings.Replace(event, `"1.0.0"`, `"9.0.0"`, 1) + `{"lineage_id":"l-1","content_hash":"sha256:` + strings.Repeat("a", 64) + `","origin":{"source_type":"crm","source_name":"crm","accessed_at":"2025-01-29T10:00:00Z"},"classification":{"level":"INTERNAL"}}`
	importText(t, log, file, 1, "3 accepted, 0 duplicates, 0 refused, 1 quarantined")
	importText(t, log, file, 0, "0 accepted, 4 duplicates")
}
