package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestAPolicyFromCITakesEffectOnlyWhenAnAdminApproves(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Publish("default: require_approval\n")
	agent, ci, admin := s.Agent("support"), s.Agent("ci", "propose"), s.SignIn("admin")
	agent.Ask("s", "read", "{}")
	propose := func(as *testkit.Caller, source string) testkit.Result {
		file := filepath.Join(t.TempDir(), "policy.yaml")
		testkit.Check(t, os.WriteFile(file, []byte(source), 0o600))
		return as.Exec("policy", "propose", file, "--reason", "Commit 4f2a")
	}
	requestOf := func(result testkit.Result) string {
		wantExit(t, result, 0, "Proposed")
		return regexp.MustCompile(`req_\w+`).FindString(result.Stdout)
	}
	const looser = "default: require_approval\nrules: [{id: reads, when: 'tool == \"read\"', effect: allow}]\ntests: [{tool: read, expect: allow}]\n"

	replaced := requestOf(propose(ci, "default: allow\n"))
	id := requestOf(propose(ci, looser))
	if again := requestOf(propose(ci, "\uFEFF"+strings.ReplaceAll(looser, "\n", "\r\n"))); again != id || s.AwaitPending(2)[1] != id {
		t.Errorf("the same file opened %s beside %s", again, id)
	}
	admin.Get("/requests/" + replaced).WantWords("has proposed another")
	admin.Get("/requests").WantWords("Publish policy version 2 from ci")
	admin.Get("/requests/"+id).WantWords("id: reads", "Commit 4f2a", "Tests: 1 of 1 pass", "1 from REQUIRE_APPROVAL to ALLOW, by the rule reads")
	ci.Get("/v1/requests/"+id).WantProblem(http.StatusForbidden, "scope_required")
	tab := s.Browser("admin")
	tab.Open("/requests/" + id)
	tab.WaitText("Simulation of the latest")
	tab.Screenshots("request-policy-from-ci")
	before := agent.Ask("before", "read", "{}").Decision
	admin.Approve(id).Want(http.StatusSeeOther)
	if after := agent.Ask("after", "read", "{}").Decision; before != "REQUIRE_APPROVAL" || after != "ALLOW" {
		t.Errorf("a read was %s, and is now %s", before, after)
	}
	wantExit(t, propose(ci, looser), 0, "in force already")
	wantExit(t, propose(ci, "rules: [{effect: maybe}]"), 1, "not a valid policy")
	ci.Post("/v1/policy/proposals", `{"source": "tests: [{tool: read, expect: allow}]"}`).WantWords("expected ALLOW")
	wantExit(t, propose(agent, "default: allow"), 1, "scope propose")
	ci.Post("/v1/policy/proposals", `{}`).WantProblem(http.StatusBadRequest, "missing_field")
	wantExit(t, s.Exec("keys", "create", "--agent", "ci", "--scope", "propose,read"), 2, "has no other")

	made := admin.Submit("/admin/agents/ci/keys", "scope", "propose")
	id = requestOf(propose(s.WithKey(shown(t, made, `csk_\w+`)), "default: allow\n"))
	second := s.Person("second", "admin")
	digest := second.EvidenceDigest(id)
	admin.ApproveEvidence(id, digest).Want(http.StatusForbidden)
	admin.Submit("/admin/agents/ci/keys/" + shown(t, made, `key_\w+`) + "/revoke").Want(http.StatusSeeOther)
	second.ApproveEvidence(id, digest).Want(http.StatusConflict).WantWords("has lost the right")
	ledgerWantSound(t, s)
}

func TestObservingHidesNoLooseningFromASimulation(t *testing.T) {
	s, agent := gateStart(t)
	observe := "observe: {agents: [support], until: " + time.Now().AddDate(0, 0, 2).Format(time.DateOnly) + "}\n"
	agent.Ask("s", "wipe", `{}`)
	s.Publish(gatePolicy + observe)
	agent.Ask("s", "wire", `{}`)
	draft := gatePolicy + "  - {id: wires, when: 'tool == \"wire\"', effect: allow}\n" + observe
	proposed := s.Agent("ci", "propose").Post("/v1/policy/proposals", client.PolicyProposal{Source: draft}).Words()
	s.SignIn("admin").Get("/requests/"+regexp.MustCompile(`req_\w+`).FindString(proposed)).
		WantWords("1 from REQUIRE_APPROVAL to ALLOW, by the rule wires", "1 from BLOCK to ALLOW, by the rule observe")
}
