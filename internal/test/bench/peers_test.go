//go:build bench

package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/test/testdb"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// buildPeer builds a program of the peers' module. It has a fixed place, so that an unchanged one is not linked again.
func buildPeer(b *testing.B, pkg string) string {
	cache, err := os.UserCacheDir()
	testkit.Check(b, err)
	binary := filepath.Join(cache, "countersign", "peers", filepath.Base(pkg))
	if result := testkit.Finish(b, exec.Command("go", "build", "-C", "peers", "-buildvcs=false", "-o", binary, pkg)); result.Status != 0 {
		b.Fatal(result.Stderr)
	}
	return binary
}

// regoPolicy is benchPolicy's rules, written so that OPA can index them. Like the gate, it answers with those that matched.
func regoPolicy() string {
	var p strings.Builder
	p.WriteString(`package gate
answer := {"decision": decision, "rules_evaluated": blocks | holds | allows}
default decision := "REQUIRE_APPROVAL"
decision := "BLOCK" if count(blocks) > 0
else := "REQUIRE_APPROVAL" if count(holds) > 0
else := "ALLOW" if count(allows) > 0
holds contains "refunds" if input.input.tool_name == "refund"
allows contains "reads" if startswith(input.input.tool_name, "get_")
allows contains "reads" if startswith(input.input.tool_name, "search_")
`)
	for i := range blockingRules {
		for _, condition := range conditions[i%len(conditions)].rego {
			fmt.Fprintf(&p, "blocks contains \"rule-%d\" if { %s }\n", i, fmt.Sprintf(condition, i))
		}
	}
	return p.String()
}

// opa is Open Policy Agent under the same rules and calls. It logs each decision to a file, and nothing else.
func (r *rig) opa(clients int) side {
	address, log := testkit.FreeAddress(r.b), filepath.Join(r.b.TempDir(), "decisions.log")
	testkit.Spawn(r.b, exec.Command("sh", "-c", `exec "$@" 2>"$0"`, log, buildPeer(r.b, "github.com/open-policy-agent/opa"),
		"run", "--server", "--skip-version-check", "--addr", address, "--log-level", "error", "--set", "decision_logs.console=true",
		writeFile(r.b, "gate.rego", regoPolicy())))
	decide := func(c *connection, call []byte, want string) error {
		body := slices.Concat([]byte(`{"input": {"agent": "bench", `), call[1:], []byte("}"))
		answer, err := c.call(http.MethodPost, "/v1/data/gate/answer", body, http.StatusOK)
		if err == nil && !bytes.Contains(answer, []byte(`"decision":"`+want+`"`)) {
			err = fmt.Errorf("OPA answers %s to %s, want %s", answer, call, want)
		}
		return err
	}

	c := connectTo(r.b, "http://"+address, nil)
	testkit.Eventually(r.b, "OPA listens", func() bool { return c.dial() == nil })
	samples := [][2]string{
		{"get_order", `{}`}, {"refund", `{}`}, {"unknown", `{}`}, {"transfer_4", `{"amount": 5}`}, {"transfer_4", `{"amount": 4}`},
		{"admin_5_users", `{}`}, {"get_order", `{"region": "embargoed-6"}`}, {"wipe_47", `{}`},
	}
	for _, sample := range samples {
		call := fmt.Appendf(nil, `{"session_id": "same rules", "input": %s}`, testkit.ToolInput(sample[0], sample[1]))
		testkit.Check(r.b, decide(c, call, r.agent.Gate(call).Decision))
	}
	testkit.Eventually(r.b, "OPA has logged its decisions", func() bool {
		logged, _ := os.ReadFile(log)
		return bytes.Count(logged, []byte(`"decision_id"`)) == len(samples)
	})

	loads := make([]load, clients)
	for i := range loads {
		c, g := connectTo(r.b, "http://"+address, nil), newGenerator(uint64(i))
		loads[i] = func() (int, error) { return 1, decide(c, g.allowedCall(), "ALLOW") }
	}
	return r.side(loads).called("OPA")
}

// dbos is DBOS Transact on the same PostgreSQL, behind four calls that stand for asking, looking, deciding and claiming.
func (r *rig) dbos(clients int, options ...testkit.Option) side {
	config := app.Config{Listen: testkit.FreeAddress(r.b), Storage: app.Storage{DatabaseURL: testdb.Empty(r.b)}}
	for _, option := range options {
		option(&config)
	}
	testkit.Spawn(r.b, exec.Command(buildPeer(r.b, "./dbos"), config.Listen, config.DatabaseURL)).Await(`(listening)`)
	loads := make([]load, clients)
	for i := range loads {
		agent, reviewer, g := connectTo(r.b, "http://"+config.Listen, nil), connectTo(r.b, "http://"+config.Listen, nil), newGenerator(uint64(i))
		loads[i] = func() (int, error) {
			call, _ := g.refund()
			id, err := agent.call(http.MethodPost, "/requests", call, http.StatusOK)
			if err != nil {
				return 0, err
			}
			path := "/requests/" + string(id)
			if status, err := reviewer.call(http.MethodGet, path, nil, http.StatusOK); string(status) != "PENDING" {
				return 0, cmp.Or(err, fmt.Errorf("the workflow is %s", status))
			}
			if _, err := reviewer.call(http.MethodPost, path+"/decision", []byte("approved"), http.StatusOK); err != nil {
				return 0, err
			}
			if result, err := agent.call(http.MethodGet, path+"/result", nil, http.StatusOK); !bytes.HasPrefix(result, []byte("approved")) {
				return 0, cmp.Or(err, fmt.Errorf("the workflow gave %s", result))
			}
			return 1, nil
		}
	}
	return r.side(loads).called("DBOS")
}
