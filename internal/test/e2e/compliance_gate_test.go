package e2e

import (
	"testing"

	"github.com/countersign-desk/countersign/internal/lineage"
)

func TestABlockedOutputThatIsReportedRanWithoutPermission(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	a.read("crm", customerArguments("c-1"))
	blocked := wantGate(t, a.send("blog"), "BLOCK", "CONFIDENTIAL")
	a.respond("blog", blocked)
	a.respond("blog", blocked)
	if n := gateCount(t, s, "kind = 'unpermitted'"); n != 1 {
		t.Fatalf("%d entries say that it ran without permission, want 1", n)
	}
	if node := tracedNode(t, a.trace("forward?record_id=c-1"), blocked.LineageID); node.Kind != lineage.Output || !node.Left() {
		t.Errorf("the trace says %+v", node.Fate)
	}
}

func TestABlockedHandOverThatIsReportedCarriesTaintBack(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	s.Publish(lineagePolicy + "  - {id: tasks, hooks: [AGENT_INVOCATION], effect: block}\n")
	task := wantGate(t, a.invoke("helper"), "BLOCK", "PUBLIC")
	hooked{s.Agent("helper"), a.session}.read("payroll", `{}`)
	wantGate(t, a.respond("helper", task), "ALLOW", "RESTRICTED")
}
