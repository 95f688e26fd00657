package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestTraceAnswersTheThreeQuestions(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	early := a.send("blog").LineageID
	web := a.read("web", `{}`).LineageID
	customer := a.read("crm", `{"customer":"c-1"}`).LineageID
	blocked := wantGate(t, a.send("blog"), "BLOCK", "CONFIDENTIAL")
	named := a.send("console", web).LineageID
	held := a.Ask(a.session, "mail", `{"to":"a@corp.example"}`)
	s.SignIn("reviewer").Approve(held.Request.ID).Want(http.StatusSeeOther)
	claimed := a.Claim(held.Request.ID, "mail", `{"to":"a@corp.example"}`).Want(http.StatusOK).Text("lineage_id")
	reset := a.hook("SESSION_RESET", `{}`).LineageID
	clean := wantGate(t, a.send("blog"), "ALLOW", "PUBLIC").LineageID
	a.in("asked-only").Ask("asked-only", "crm", `{"customer":"c-1"}`)
	unreported := a.in("asked-only").send("console").LineageID
	a.in("other").read("crm", `{"customer":"c-2"}`)

	forward := a.trace("forward?record_id=c-1")
	wantLineage(t, forward, customer, blocked.LineageID, held.LineageID, claimed, unreported)
	wantEdge(t, forward, customer, blocked.LineageID, true)
	if len(forward.Sessions) != 2 || !tracedNode(t, forward, claimed).Left() || tracedNode(t, forward, held.LineageID).Left() ||
		tracedNode(t, forward, blocked.LineageID).Decision != audit.Block {
		t.Fatalf("got %+v", forward)
	}

	wantLineage(t, a.trace(fmt.Sprint("backward?index=", blocked.Index)), blocked.LineageID, web, customer)
	wantLineage(t, a.trace("backward?lineage_id="+clean), clean)
	backward := a.trace("backward?lineage_id=" + named)
	wantLineage(t, backward, named, web)
	wantEdge(t, backward, web, named, false)
	wantLineage(t, a.trace("backward?agent_id=support&session_id=s-1"),
		early, web, customer, blocked.LineageID, named, held.LineageID, claimed, reset, clean)

	s.Publish(lineagePolicy + "# a later version\n")
	why := a.trace("classification?lineage_id=" + claimed)
	wantLineage(t, why, claimed, customer)
	if j := why.Justification; j.Level != audit.Confidential || j.RaisedBy != customer || j.Rule != "sources: crm" ||
		j.PolicyVersion != 1 || !strings.Contains(j.PublishedBy, "--policy") || j.PublishedAt.IsZero() {
		t.Fatalf("got %+v", j)
	}
	note := a.in("cited").hook("PRE_CONTEXT_INJECTION", `{"source":"payroll","content":"x"}`).LineageID
	why = a.trace("classification?lineage_id=" + a.in("cited").send("console", web).LineageID)
	if j := why.Justification; j.RaisedBy != note || j.Rule != "sources: payroll" {
		t.Fatalf("an output that names only a lower input: got %+v", j)
	}
	why = a.trace("classification?lineage_id=" + unreported)
	call := tracedNode(t, why, why.Justification.RaisedBy)
	if j := why.Justification; call.Name != "crm" || j.Rule != "sources: crm" || j.PolicyVersion != 1 {
		t.Fatalf("got %+v", j)
	}
	a.Get(fmt.Sprint("/v1/trace/classification?index=", call.Index)).WantProblem(http.StatusBadRequest, "invalid_filter")
}

func TestTraceCrossesAgents(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	helper := hooked{s.Agent("helper"), a.session}
	customer := a.read("crm", `{"customer":"c-1"}`).LineageID
	task := a.invoke("helper")
	leak := wantGate(t, helper.send("blog"), "BLOCK", "CONFIDENTIAL").LineageID
	salary := helper.read("payroll", `{}`).LineageID
	answer := wantGate(t, a.respond("helper", task), "ALLOW", "RESTRICTED").LineageID
	sent := a.send("console").LineageID

	forward := a.trace("forward?record_id=c-1")
	wantLineage(t, forward, customer, task.LineageID, leak, answer, sent)
	if len(forward.Sessions) != 2 {
		t.Fatalf("got %v", forward.Sessions)
	}
	wantLineage(t, a.trace("backward?lineage_id="+sent), sent, answer, salary, task.LineageID, customer)
	wantLineage(t, a.trace("classification?lineage_id="+sent), sent, answer, salary)
}

func TestTraceSurvivesCyclesDiamondsAndLateInputs(t *testing.T) {
	t.Parallel()
	_, a := startLineage(t)
	a.addLineage(lineageLine("A", "PUBLIC", "B", "late"), lineageLine("B", "INTERNAL", "A"), lineageLine("self", "PUBLIC", "self")).Want(http.StatusOK)
	for _, ask := range []string{"forward", "backward", "classification"} {
		wantLineage(t, a.trace(ask+"?lineage_id=self"), "self")
	}
	backward := a.trace("backward?lineage_id=B")
	wantLineage(t, backward, "A", "B", "late")
	if late := tracedNode(t, backward, "late"); late.Status != lineage.Unknown || late.Level != nil {
		t.Fatalf("got %+v", late)
	}
	if why := a.trace("classification?lineage_id=B"); why.Justification.RaisedBy != "B" || tracedNode(t, why, "late").Status != lineage.Unknown {
		t.Fatalf("got %+v", why)
	}
	wantGate(t, a.send("intranet", "B"), "ALLOW", "PUBLIC")

	a.addLineage(lineageLine("late", "RESTRICTED")).Want(http.StatusOK)
	if b := tracedNode(t, a.trace("forward?lineage_id=A"), "B"); *b.Level != audit.Restricted {
		t.Fatalf("B is %s after a restricted input arrived", b.Level)
	}
	if j := a.trace("classification?lineage_id=B").Justification; j.RaisedBy != "late" || j.Reason != "As declared." {
		t.Fatalf("got %+v", j)
	}
	wantGate(t, a.send("intranet", "B"), "BLOCK", "PUBLIC")

	diamonds := []string{lineageLine("d0", "PUBLIC")}
	for i := range 25 {
		top, left, right := fmt.Sprint("d", i), fmt.Sprint("l", i), fmt.Sprint("r", i)
		diamonds = append(diamonds, lineageLine(left, "PUBLIC", top), lineageLine(right, "PUBLIC", top), lineageLine(fmt.Sprint("d", i+1), "PUBLIC", left, right))
	}
	a.addLineage(diamonds...).Want(http.StatusOK)
	for _, question := range []string{"forward?lineage_id=d0", "backward?lineage_id=d25"} {
		if trace := a.trace(question); len(trace.Nodes) != 76 || len(trace.Edges) != 100 || trace.Truncated {
			t.Fatalf("%s: %d nodes and %d edges", question, len(trace.Nodes), len(trace.Edges))
		}
		if trace := a.trace(question + "&limit=10"); len(trace.Nodes) != 10 || !trace.Truncated {
			t.Fatalf("%s: %d nodes under a limit of 10", question, len(trace.Nodes))
		}
	}
}

func TestTraceShowsExpiredLineage(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	read := a.read("crm", `{"customer":"c-1"}`)
	a.addLineage(lineageLine("MARKER-summary", "PUBLIC", read.LineageID)).Want(http.StatusOK)
	s.Advance(91 * 24 * time.Hour)
	sent := a.send("console").LineageID
	testkit.Eventually(t, "the ledger's followers have let the purge through", func() bool {
		testkit.Check(t, s.Store.Purge.Purge(t.Context()))
		return a.trace("forward?lineage_id=MARKER-summary").Nodes[0].Status == lineage.Expired
	})

	for _, question := range []string{"forward?record_id=c-1", fmt.Sprint("backward?index=", read.Index), "forward?lineage_id=" + read.LineageID} {
		if n := tracedNode(t, a.trace(question), read.LineageID); n.Status != lineage.Expired || n.Name != "" {
			t.Fatalf("%s: got %+v", question, n)
		}
	}
	wantEdge(t, a.trace("forward?record_id=c-1"), read.LineageID, sent, true)
	if j := a.trace("classification?lineage_id=" + sent).Justification; !strings.Contains(j.Reason, "expired") {
		t.Fatalf("got %+v", j)
	}
	s.SignIn("compliance").Get("/compliance/trace?record_id=c-1").Want(http.StatusOK).WantWords("Some details are missing", "Expired")
	var copies int
	testkit.Check(t, s.SQL().QueryRow(t.Context(), `SELECT count(*) FROM lineage_nodes n WHERE n::text ~ 'MARKER|crm'`).Scan(&copies))
	if copies > 0 {
		t.Fatal("the graph still holds what was purged")
	}
	if got := a.addLineage(lineageLine("MARKER-summary", "PUBLIC", read.LineageID)).Want(http.StatusOK).Text("duplicates"); got != "1" {
		t.Fatalf("sending a purged record again gave %s duplicates", got)
	}
}

func TestLineageIntake(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	const record = `{"lineage_id":"x","classification":{"level":"CONFIDENTIAL"},"password":"hunter2","record_ids":["order-1"],
		"origin":{"source_name":"a\u0000b","record_id":"c-9","accessed_at":"2025-01-29T10:23:45.500Z"}}`
	index := a.addLineage(record).Want(http.StatusOK).Text("first_index")
	if body := string(a.Get("/v1/ledger/entries/" + index).Want(http.StatusOK).Body); strings.Contains(body, "hunter2") {
		t.Fatalf("stored %s", body)
	}
	respelled := "\uFEFF" + strings.NewReplacer("CONFIDENTIAL", "confidential", "10:23:45.500Z", "11:23:45.500+01:00", "\n", "\r\n").Replace(record)
	if got := a.addLineage(respelled).Want(http.StatusOK).Text("duplicates"); got != "1" {
		t.Fatalf("another spelling gave %s duplicates", got)
	}
	if n := tracedNode(t, a.trace("forward?record_id=c-9"), "x"); !n.Imported || *n.Level != audit.Confidential {
		t.Fatalf("got %+v", n)
	}

	other := hooked{Caller: s.Agent("other", "ingest")}
	other.addLineage(lineageLine("x", "PUBLIC")).WantProblem(http.StatusConflict, "id_conflict")
	other.addLineage(lineageLine(a.read("crm", `{}`).LineageID, "PUBLIC")).WantProblem(http.StatusConflict, "id_conflict")
	for line, pointer := range map[string]string{
		`{}`:                          "/lineage_id",
		lineageLine("#record", ""):    "/lineage_id",
		lineageLine("y", "SECRET"):    "/classification/level",
		lineageLine("y", "", "a", ""): "/transformations/0/input_lineage_ids/1",
		`{"lineage_id":"y","origin":{"accessed_at":"2025-01-29T10:00:00"}}`: "/origin/accessed_at",
		`{"lineage_id":"y","Classification":{"level":"RESTRICTED"}}`:        "/Classification",
		`{"lineage_id":"y","transformations":[{"inputLineageIds":["x"]}]}`:  "/transformations/0/inputLineageIds",
		`{"lineage_id":"y","transformations":{}}`:                           "/transformations",
	} {
		refusal := other.addLineage(lineageLine("good", "PUBLIC"), line).Want(http.StatusBadRequest)
		if refusal.Text("pointer") != pointer || refusal.Text("line") != "2" {
			t.Errorf("%s: got %s", line, refusal.Body)
		}
	}
	if n := a.trace("forward?lineage_id=good").Nodes[0]; n.Status != lineage.Unknown {
		t.Fatal("part of a refused batch was stored")
	}

	for _, question := range []string{"forward", "forward?index=1", "forward?record_id=a&lineage_id=b", "backward?index=x", "backward?session_id=s", "forward?record_id=a&colour=red", "forward?record_id=%00"} {
		a.Get("/v1/trace/" + question).Want(http.StatusBadRequest)
	}
	a.Get("/v1/trace/backward?index=999999").Want(http.StatusNotFound)
}

func TestTracePagesInABrowser(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	a.read("web", `{}`)
	a.read("crm", `{"customer":"c-1"}`)
	a.send("blog")
	a.invoke("helper")
	hooked{s.Agent("helper"), a.session}.send("console")
	a.in("<b>s-2</b>").read("crm", `{"customer":"c-1"}`)
	a.in("<b>s-2</b>").send("email")

	tab := s.Browser("compliance")
	tab.Open("/compliance/trace")
	tab.Screenshots("trace-empty")
	tab.Fill("record_id", "c-1")
	tab.Follow("form[role=search] button")
	for _, text := range []string{"Blocked output", "Delegated", "console to a@corp.example", "<b>s-2</b>", "(inferred)"} {
		tab.WaitText(text)
	}
	if drawn := testkit.Eval[int](tab, `document.querySelectorAll(".trace-graph rect").length`); drawn != 9 {
		t.Fatalf("%d boxes are drawn", drawn)
	}
	tab.Screenshots("trace-forward")
	tab.Follow(`a[aria-label="Sources of node 6"]`)
	tab.WaitText("web")
	tab.Screenshots("trace-backward")
	tab.Follow(`.tabs a:last-child`)
	tab.WaitText("Policy lists crm as CONFIDENTIAL.")
	tab.Screenshots("trace-classification")
	tab.Follow(`a[href="/admin/policy/versions/1"]`)
	tab.WaitText("What this version changed")

	officer := s.SignIn("compliance")
	officer.Get("/compliance/trace?agent_id=support&session_id=s-1").Want(http.StatusOK).WantWords("Blocked output")
	officer.Get("/compliance/trace?record_id=nobody").Want(http.StatusOK).WantWords("Nothing on file names this")
	officer.Get("/compliance/trace?ask=backward&index=x").Want(http.StatusBadRequest).WantWords("There is a problem")
	officer.Get("/compliance/trace?record_id=c-1&limit=3").Want(http.StatusOK).WantWords("This is not the whole trace")
}

func TestACallWhoseResponseWasNeverReportedIsStillASource(t *testing.T) {
	t.Parallel()
	_, agent := startLineage(t)
	agent.Ask(agent.session, "payroll", "{}")
	agent.hook("SESSION_RESET", "{}")
	agent.Ask(agent.session, "crm", "{}")
	agent.Ask(agent.session, "mail", `{"to":"a@corp.example"}`) // it waits, so it has not run
	agent.read("web", "{}")
	output := agent.send("console").LineageID

	var sources []string
	for _, n := range agent.trace("backward?lineage_id=" + output).Nodes[1:] {
		sources = append(sources, string(n.Kind)+" "+n.Name)
	}
	if want := []string{"call crm", "read web"}; !slices.Equal(sources, want) {
		t.Errorf("the sources are %v, want %v", sources, want)
	}
}
