//go:build bench

package bench

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func init() { pages = append(pages, searchPages) }

// searchPages asks for as much at both sizes wherever it can: a page that
// fills up as the ledger grows would measure its rows, not the search.
func searchPages(*large) []page {
	minute := "from=" + generatorEpoch.Add(time.Minute).Format(time.RFC3339) + "&to=" + generatorEpoch.Add(2*time.Minute).Format(time.RFC3339)
	var list []page
	for _, search := range [][2]string{
		{"no filter", ""},
		{"a common value", "decision=BLOCK"},
		{"three common values", "decision=BLOCK&agent_id=agent_1&rule=rule_1"},
		{"one session", "session_id=sess_1_40"},
		{"an absent value", "record_id=cust_none"},
		{"common values that never meet", "hook_type=PRE_OUTPUT&tool=tool_0"},
		{"one minute", minute},
	} {
		list = append(list,
			page{name: "Records API, " + search[0], path: "/v1/records?" + search[1]},
			page{name: "Records page, " + search[0], as: "compliance", path: "/compliance/records?" + search[1]})
	}
	for _, search := range [][2]string{
		{"no filter", ""},
		{"a reviewer's approvals", "reviewer=reviewer&ballot=approved"},
		{"a reviewer's approvals in a period", "reviewer=reviewer&ballot=approved&from=2026-01-01"},
		{"common values that never meet", "outcome=approved&claimed=false"},
		{"slow decisions", "took_at_least=5m"},
		{"break-glass", "override=true"},
		{"an absent tool", "tool=none"},
		{"an empty period", minute},
	} {
		list = append(list, page{name: "Requests page, " + search[0], as: "compliance", path: "/compliance/requests?" + search[1]})
	}
	return append(list,
		page{name: "Records API, absent text", path: "/v1/records?q=nowhere", limit: time.Second},
		page{name: "Records page, absent text", as: "compliance", path: "/compliance/records?q=nowhere", limit: time.Second},
		page{name: "Record page", as: "compliance", path: "/compliance/records/777"},
		page{name: "Session page", as: "compliance", path: "/compliance/sessions?session_id=sess_1_40"},
	)
}

// BenchmarkImport sends 2 GB through the import command, while an agent and a reviewer go on working.
func BenchmarkImport(b *testing.B) {
	r := newRig(b)
	command := testkit.Command(b, "import", "-", "--url", r.URL, "--api-key", r.agent.Key)
	// A pipe, so that the command is still there to be measured when it has read everything.
	file, err := command.StdinPipe()
	testkit.Check(b, err)
	importing, start := testkit.Spawn(b, command), time.Now()

	lines, written := 0, make(chan error, 1)
	go func() {
		var err error
		lines, err = writeRecords(file, newGenerator(1000), scaled(2000)*1e6)
		written <- err
	}()
	approve := r.approvalClients(1)[0]
	var approvals []time.Duration
	for len(approvals) == 0 || len(written) == 0 {
		begun := time.Now()
		_, err := approve()
		testkit.Check(b, err)
		approvals = append(approvals, time.Since(begun))
		time.Sleep(100 * time.Millisecond)
	}
	testkit.Check(b, <-written)
	peak := importing.PeakMemory()
	testkit.Check(b, file.Close())
	if importing.Wait() != 0 || !strings.Contains(importing.Output(), fmt.Sprint(lines, " accepted, 0 duplicates")) {
		b.Fatalf("%d records were not all accepted", lines)
	}

	work := fmt.Sprintf("Import of %d MB", scaled(2000))
	note(work, "%.0f/s", float64(lines)/time.Since(start).Seconds())
	memoryAtMost(work+", the command", peak, 200)
	if r.process != nil {
		memoryAtMost(work+", the server", r.process.PeakMemory(), 200)
	}
	note("Ask, open, approve and claim during it, p95", "%s", short(quantile(approvals, 0.95)))
}

func writeRecords(file io.Writer, g *generator, bytes int) (lines int, err error) {
	const atOnce = 500
	for n := 0; bytes > 0 && err == nil; bytes -= n {
		n, err = file.Write(g.records(atOnce))
		lines += atOnce
	}
	return lines, err
}
