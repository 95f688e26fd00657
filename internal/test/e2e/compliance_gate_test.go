package e2e

import (
	"testing"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/views"
)

func TestABlockedOutputThatIsReportedRanWithoutPermission(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	a.read("crm", customerArguments("c-1"))
	blocked := wantGate(t, a.send("blog"), "BLOCK", "CONFIDENTIAL")
	response := a.respond("blog", blocked)
	a.respond("blog", blocked)
	if n := gateCount(t, s, "kind = 'unpermitted'"); n != 1 {
		t.Fatalf("%d entries say that it ran without permission, want 1", n)
	}
	if node := tracedNode(t, a.trace("forward?record_id=c-1"), blocked.LineageID); node.Kind != lineage.Output || !node.Left() {
		t.Errorf("the trace says %+v", node.Fate)
	}
	officer := s.SignIn("compliance")
	officer.Get("/compliance/records?kind=unpermitted&channel=blog").WantWords("Ran without permission: blog")
	officer.Get("/compliance/records?kind=unpermitted&decision=BLOCK").WantWords("Only audit records have")
	officer.Get("/compliance/sessions?session_id=" + a.session).WantWords("1 action ran without permission")
	officer.Get(views.RecordPath(blocked.Index)).WantWords("It ran without permission", "Channel blog")
	officer.Get(views.RecordPath(response.Index)).WantWords("Allow reading")
}

func TestABlockedHandOverThatIsReportedCarriesTaintBack(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	s.Publish(lineagePolicy + "  - {id: tasks, hooks: [AGENT_INVOCATION], effect: block}\n")
	task := wantGate(t, a.invoke("helper"), "BLOCK", "PUBLIC")
	hooked{s.Agent("helper"), a.session}.read("payroll", `{}`)
	wantGate(t, a.respond("helper", task), "ALLOW", "RESTRICTED")
}

func TestReportingABlockedHandOverLeavesAPermittedOneOpen(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	wantGate(t, a.invoke("helper"), "ALLOW", "PUBLIC")
	s.Publish(lineagePolicy + "  - {id: tasks, hooks: [AGENT_INVOCATION], effect: block}\n")
	a.respond("helper", wantGate(t, a.invoke("helper"), "BLOCK", "PUBLIC"))
	hooked{s.Agent("helper"), a.session}.read("payroll", `{}`)
	wantGate(t, a.respond("other", client.Answer{}), "ALLOW", "RESTRICTED")
}

func TestABlockedSecretThatIsReportedRanWithoutPermission(t *testing.T) {
	s, agent := gateStart(t)
	blocked := agent.Gate(`{"hook_type": "SECRET_ACCESS", "session_id": "s", "input": {"secret_name": "deploy"}}`)
	gateRespond(agent, blocked.ActionID, "vault", "")
	if n := gateCount(t, s, "kind = 'unpermitted'"); blocked.Decision != "BLOCK" || n != 1 {
		t.Fatalf("%s, and %d entries say that it ran without permission", blocked.Decision, n)
	}
}

func TestAnErrorReportedForABlockedCallIsShownAsOne(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	a.read("crm", customerArguments("c-1"))
	blocked := wantGate(t, a.send("blog"), "BLOCK", "CONFIDENTIAL")
	response := a.hook("POST_TOOL_RESPONSE", `{"tool_name":"blog","action_id":%q,"response":null,"error":"timed out"}`, blocked.ActionID)
	if node := tracedNode(t, a.trace("forward?record_id=c-1"), blocked.LineageID); !node.Fate.Failed {
		t.Errorf("the trace says %+v", node.Fate)
	}
	s.SignIn("compliance").Get(views.RecordPath(response.Index)).WantWords("Allow reading Error")
}

func TestAnOutputIsFoundByItsRecordsAndByItsChannelInAnySpelling(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	for _, channel := range []string{"email", "EMAIL"} {
		a.hook("PRE_OUTPUT", `{"target_channel":%q,"recipient":"a@corp.example","content":"text","records":["c-9"]}`, channel)
	}
	for _, filter := range []string{"channel=email", "record_id=c-9"} {
		s.SignIn("compliance").Get("/compliance/records?" + filter).WantWords("2 records")
	}
}
