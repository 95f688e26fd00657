package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestSmallJSONThatWouldSwellInMemoryIsRefused(t *testing.T) {
	t.Parallel()
	agent := testkit.Start(t, testkit.NoJobs).Agent("support", "gate", "ingest")
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n) + item + "]" }
	call := func(value string) string {
		return `{"session_id":"s","input":{"tool_name":"t","arguments":{"v":` + value + `}}}`
	}
	for _, c := range []struct{ path, body, limit string }{
		{"/v1/gate", call(list("{}", 400_000)), "400,000 JSON objects"},
		{"/v1/gate", call(list("1e20", 400_000)), "8 MiB"},
		{"/v1/records", logLine("r", `,"v":`+list("1e20", 400_000)), "8 MiB"},
		{"/v1/records", strings.Repeat(logLine("r", `,"v":`+list("1e20", 100_000)), 24), "48 MiB"},
	} {
		agent.Do(http.MethodPost, c.path, []byte(c.body)).Want(http.StatusRequestEntityTooLarge).WantWords(c.limit)
	}
}

func TestCallsInALongSessionAllGetTheirTurn(t *testing.T) {
	t.Parallel()
	agent := testkit.Start(t, testkit.NoJobs).Agent("support")
	for i := range 6 {
		agent.Ask("s", "note", fmt.Sprintf(`{"text":"%d%s"}`, i, strings.Repeat("x ", 30_000)))
	}
	var asking sync.WaitGroup
	for i := range 8 {
		asking.Go(func() {
			id := agent.Ask("s", "refund", fmt.Sprintf(`{"amount":%d}`, i)).Request.ID
			if searched := gateEvidence(t, agent, id).Session.Entries; searched == nil || searched.Count < 6 {
				t.Errorf("the evidence names %+v, too few for the session so far", searched)
			}
		})
	}
	asking.Wait()
}
