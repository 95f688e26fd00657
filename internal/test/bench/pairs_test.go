//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/demo"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// pair is a tool call and what the tool returned.
type pair struct {
	tool     string
	call     []byte // the members of the call's body, without its session
	response []byte // JSON
}

// traffic is a kind of agent: its policy, and its next pair.
type traffic struct {
	name   string
	policy string
	next   func(*generator) pair
}

func comparePairs(b *testing.B, t traffic, where string, share float64, options ...testkit.Option) {
	r, released := newRig(b, options...), newReleasedRig(b, t.policy, options...)
	r.Publish(t.policy)
	compare("Pairs of call and response, "+t.name+", 32 clients"+where,
		r.side(r.pairClients(32, t)), released.side(released.pairClients(32, t)).called("the last release").atLeast(share))
}

// pairClients each keep to one session, however long it gets.
func (r *rig) pairClients(n int, t traffic) []load {
	return r.clients(n, func(c *connection, g *generator) (int, error) {
		session, p := fmt.Sprint("pairs_", g.seed), t.next(g)
		answer, err := c.allowed(p.asked(g, session))
		if err == nil {
			_, err = c.allowed(p.reported(g, session, answer))
		}
		return 1, err
	})
}

// asked is the body of the call. It is good until g's next use.
func (p pair) asked(g *generator, session string) []byte {
	g.buffer = fmt.Appendf(g.buffer[:0], `{"session_id": %q, %s}`, session, p.call)
	return g.buffer
}

// reported is the body that reports the response to the call that was given answer.
func (p pair) reported(g *generator, session string, answer []byte) []byte {
	_, rest, _ := bytes.Cut(answer, []byte(`"action_id":"`))
	action, _, _ := bytes.Cut(rest, []byte(`"`))
	g.buffer = fmt.Appendf(g.buffer[:0], `{"hook_type": "POST_TOOL_RESPONSE", "session_id": %q, "input": {"tool_name": %q, "action_id": "%s", "response": %s}}`,
		session, p.tool, action, p.response)
	return g.buffer
}

// airlineReads are the recorded calls that look something up, with the customer's words and the airline's answers.
func airlineReads(b *testing.B) traffic {
	calls, err := demo.ReadCalls(bytes.NewReader(testkit.ReadData(b, "agent-calls/calls.jsonl")))
	testkit.Check(b, err)
	var pairs []pair
	for _, recorded := range calls {
		if verb, _, _ := strings.Cut(recorded.Tool, "_"); verb == "get" || verb == "search" || verb == "list" {
			call := recorded.Call()
			pairs = append(pairs, pair{recorded.Tool, fmt.Appendf(nil, `"input": %s, "evidence": %s`, call.Input, encode(b, call.Evidence)), recorded.Result})
		}
	}
	return traffic{"the airline's reads", string(testkit.ReadData(b, "airline-policy.yaml")), func(g *generator) pair { return pairs[g.IntN(len(pairs))] }}
}

// sourceReads return size bytes of source code each.
func sourceReads(b *testing.B, size int) traffic {
	code := readSourceCode(b)
	return traffic{fmt.Sprintf("%d kB of source code", size/1000), benchPolicy(), func(g *generator) pair {
		call := fmt.Appendf(nil, `"input": {"tool_name": "get_file", "arguments": {"path": "/src/project/file_%d.go"}}`, g.IntN(5000))
		return pair{"get_file", call, code.excerpt(g, size)}
	}}
}

// sourceCode is some megabytes of Go's own source, so that hardly any two excerpts are the same.
type sourceCode struct {
	escaped []byte // as in a JSON string
	lines   []int  // where each begins
}

func readSourceCode(b *testing.B) (code sourceCode) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	testkit.Check(b, err)
	for _, pkg := range []string{"net/http", "go/types", "database/sql", "crypto/tls"} {
		files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src", pkg, "*.go"))
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			text, err := os.ReadFile(file)
			testkit.Check(b, err)
			for line := range strings.Lines(string(text)) {
				quoted := encode(b, line)
				code.lines, code.escaped = append(code.lines, len(code.escaped)), append(code.escaped, quoted[1:len(quoted)-1]...)
			}
		}
	}
	if len(code.escaped) < 1<<20 {
		b.Fatalf("Go's source is not in %s", root)
	}
	return code
}

// excerpt returns whole lines from anywhere, as a JSON string of at least size bytes.
func (code sourceCode) excerpt(g *generator, size int) []byte {
	starts, _ := slices.BinarySearch(code.lines, code.lines[len(code.lines)-1]-size)
	start := code.lines[g.IntN(starts)]
	end, _ := slices.BinarySearch(code.lines, start+size)
	return slices.Concat([]byte(`"`), code.escaped[start:code.lines[end]], []byte(`"`))
}

func encode(b *testing.B, value any) []byte {
	encoded, err := json.Marshal(value, json.Deterministic(true))
	testkit.Check(b, err)
	return encoded
}
