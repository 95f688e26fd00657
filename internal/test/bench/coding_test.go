//go:build bench

package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// codingCall is one that Claude Code was recorded making.
type codingCall struct {
	Project   string         `json:"project"`
	Folder    string         `json:"cwd"`
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
}

// members is the call as the hook sends it, with prefix before the tool's name.
func (c codingCall) members(prefix string) []byte {
	home := strings.Join(strings.SplitN(c.Project, "/", 4)[:3], "/")
	return fmt.Appendf(nil, `"summary": %q, "input": {"tool_name": %q, "arguments": %s, `+
		`"context": {"project": %q, "folder": %q, "home": %q, "temp": "/tmp", "branch": "work", "main_branch": "main"}}`,
		"Claude Code, working in "+c.Folder, prefix+c.Tool, c.Arguments, c.Project, c.Folder, home)
}

// claim is the body that claims the call's approval.
func (c codingCall) claim() []byte {
	_, input, _ := bytes.Cut(c.members(""), []byte(`"input": `))
	return fmt.Appendf(nil, `{"input": %s}`, input)
}

// newCodingRig is a server under the coding starter, with those of every fifth recorded call that it allows.
func newCodingRig(b *testing.B) (*rig, []codingCall) {
	r := newRig(b)
	r.Publish(testkit.Exec(b, "policy", "init", "claude-code").Stdout)
	lines := slices.Collect(bytes.Lines(testkit.ReadData(b, "coding-calls/calls.jsonl")))
	untried, allowed := make(chan codingCall, len(lines)), []codingCall{}
	for five := range slices.Chunk(lines, 5) {
		var call codingCall
		testkit.Check(b, json.Unmarshal(five[0], &call))
		untried <- call
	}
	var mu sync.Mutex
	r.times(r.clients(16, func(c *connection, g *generator) (int, error) {
		call := <-untried
		answer, err := c.call(http.MethodPost, "/v1/gate", pair{call: call.members("")}.asked(g, g.session()), http.StatusOK)
		if bytes.Contains(answer, allowedAnswer) {
			mu.Lock()
			defer mu.Unlock()
			allowed = append(allowed, call)
		}
		return 1, err
	}), len(untried))
	if len(allowed) < len(lines)/5/2 {
		b.Fatalf("the starter allows only %d calls", len(allowed))
	}
	return r, allowed
}

// benchmarkStarter sends the same calls to both servers. Under the 50 rules nothing looks into them.
func benchmarkStarter(b *testing.B) {
	r, calls := newCodingRig(b)
	sending := func(r *rig, prefix string) side {
		pairs := make([]pair, len(calls))
		for i, call := range calls {
			pairs[i].call = call.members(prefix)
		}
		return r.side(r.clients(32, func(c *connection, g *generator) (int, error) {
			_, err := c.allowed(pairs[g.IntN(len(pairs))].asked(g, g.session()))
			return 1, err
		}))
	}
	compare("Recorded coding calls under the coding starter, 32 clients", sending(r, ""), sending(newRig(b), "get_").called("under the 50 rules").atLeast(0.6))
}

// The recording has no results. These stand in for them: source code, of sizes spread exponentially about a mean.
const (
	meanFileRead    = 8000
	meanOtherResult = 1500
)

// benchmarkDisk grows a database by a sample of coding work, and multiplies.
func benchmarkDisk(b *testing.B) {
	const (
		pairsAYear   = 56_000_000
		samplePairs  = 20_000
		sessionPairs = 72 // as in the recording
	)
	r, calls := newCodingRig(b)
	code, reviewer := readSourceCode(b), r.SignIn("reviewer")
	loads := make([]load, 8)
	for i := range loads {
		agent, desk, g, made := r.connect(r.agent), r.connect(reviewer), newGenerator(r.feeds.Add(1)), 0
		loads[i] = func() (int, error) {
			made++
			session, call, mean := fmt.Sprint("disk_", g.seed, "_", made/sessionPairs), calls[g.IntN(len(calls))], float64(meanOtherResult)
			held := made%100 == 0
			if held {
				call.Tool, call.Arguments = "Bash", fmt.Appendf(nil, `{"command": "git push --force origin release-%d"}`, made)
			}
			if call.Tool == "Read" {
				mean = meanFileRead
			}
			p := pair{call.Tool, fmt.Appendf(call.members(""), `, "evidence": %s`, conversation(g, code)), code.excerpt(g, int(min(g.ExpFloat64(), 10)*mean))}
			answer, err := agent.call(http.MethodPost, "/v1/gate", p.asked(g, session), http.StatusOK)
			report := p.reported(g, session, answer)
			if held && err == nil {
				err = approveAndClaim(agent, desk, answer, call.claim())
			}
			if err == nil {
				_, err = agent.allowed(report)
			}
			return 1, err
		}
	}
	r.leaveToServer()
	r.times(loads, samplePairs/10) // every table has its first pages
	before := r.tableSizes()
	r.times(loads, samplePairs)
	var written, kept float64
	var largest []string
	after, periods := r.tableSizes(), retention.Defaults
	days := map[string]int{"session_steps": periods.Sessions, "session_facts": periods.Sessions, lineageBodies: periods.Lineage}
	for _, part := range slices.Sorted(maps.Keys(after)) {
		growth := float64(after[part]-before[part]) / samplePairs
		written, kept = written+growth, kept+growth*float64(cmp.Or(days[part], 365))/365
		if growth >= 100 {
			largest = append(largest, fmt.Sprintf("%s %.0f", part, growth))
		}
	}
	const gigabytes = pairsAYear / 1e9
	add(figure{
		"Disk for a year of 200 developers, under the default retention", fmt.Sprintf("%.0f GB", kept*gigabytes),
		fmt.Sprintf("%.0f GB if nothing expired: %.0f bytes a pair (%s)", written*gigabytes, written, strings.Join(largest, ", ")),
		"≤ 250 GB", kept*gigabytes > 250,
	})
}

// lineageBodies is the part of entries that expires with lineage.
const lineageBodies = "lineage bodies"

// conversation is the evidence that goes with each call: a task, and the model's last words.
func conversation(g *generator, code sourceCode) []byte {
	return fmt.Appendf(nil, `[{"title": "User", "content": %s}, {"title": "Assistant", "content": %s}]`, code.excerpt(g, 500), code.excerpt(g, 1500))
}

// tableSizes includes indexes, once the followers have caught up and a plain VACUUM has run, as it would by itself.
func (r *rig) tableSizes() map[string]int64 {
	r.settle()
	conn := r.SQL()
	_, err := conn.Exec(r.b.Context(), "VACUUM")
	testkit.Check(r.b, err)
	var sizes map[string]int64
	testkit.Check(r.b, conn.QueryRow(r.b.Context(), "SELECT json_object_agg(relname, pg_total_relation_size(relid)) FROM pg_stat_user_tables").Scan(&sizes))
	var bodies int64
	testkit.Check(r.b, conn.QueryRow(r.b.Context(), "SELECT sum(pg_column_size(body)) FROM entries WHERE kind = 'lineage'").Scan(&bodies))
	sizes["entries"], sizes[lineageBodies] = sizes["entries"]-bodies, bodies
	return sizes
}
