package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/migrations"
)

// logged is a line of another system's log, at a minute of one morning. where is AGENT/SESSION.
func logged(minute int, where, hook, decision, input string) string {
	agent, session, _ := strings.Cut(where, "/")
	return fmt.Sprintf(`{"timestamp":"2025-03-04T09:%02d:00Z","agent_id":%q,"session_id":%q,"hook_type":%q,"decision":%q,"reason":"r","input":%s}`+"\n",
		minute, agent, session, hook, decision, input)
}

func loggedRead(minute int, where, tool, record string) string {
	return logged(minute, where, "POST_TOOL_RESPONSE", "ALLOW", fmt.Sprintf(`{"tool_name":%q},"record_ids":%q`, tool, record))
}

func loggedSend(minute int, where, channel string) string {
	return logged(minute, where, "PRE_OUTPUT", "ALLOW", fmt.Sprintf(`{"target_channel":%q}`, channel))
}

// loggedCallee is an invocation or its response.
func loggedCallee(minute int, where, hook, decision, callee string) string {
	agent, session, _ := strings.Cut(callee, "/")
	return logged(minute, where, hook, decision, fmt.Sprintf(`{"tool_name":%q,"callee_agent_id":%q,"callee_session_id":%q}`, agent, agent, session))
}

// wantNodes checks the channel, or else the name, of each node of a kind.
func wantNodes(t *testing.T, trace lineage.Trace, kind lineage.Kind, want ...string) {
	t.Helper()
	var got []string
	for _, n := range trace.Nodes {
		if n.Kind == kind && n.Channel != "" {
			got = append(got, n.Channel)
		} else if n.Kind == kind {
			got = append(got, n.Name)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) || trace.Truncated {
		t.Errorf("the nodes of kind %s are %v (truncated: %t), want %v", kind, got, trace.Truncated, want)
	}
}

func TestATraceFollowsTheHandOversOfAnImportedLog(t *testing.T) {
	r := startReaching(t, 0)
	r.holdRecord("c-1")
	r.importLines(loggedRead(2, "front/a", "crm", "c-1") + loggedSend(3, "clerk/b", "before-the-task"))
	testkit.Check(t, r.Store.Purge.ReachHolds(t.Context()))
	last := ledgerCheckpoint(t, r.Server).Size
	r.importLines(loggedSend(9, "mailer/b", "email") +
		loggedCallee(7, "clerk/b", "AGENT_INVOCATION", "ALLOW", "mailer") + // in a session of the same id
		loggedSend(6, "clerk/b", "sms") + loggedRead(5, "clerk/b", "ledger", "c-2") +
		loggedCallee(4, "front/a", "AGENT_INVOCATION", "ALLOW", "clerk/b") +
		loggedCallee(4, "front/a", "AGENT_INVOCATION", "BLOCK", "outsider/c") + loggedSend(5, "outsider/c", "never-handed") +
		loggedSend(8, "namesake/b", "another-agent") +
		loggedSend(10, "front/a", "before-the-answer") + loggedCallee(11, "front/a", "POST_TOOL_RESPONSE", "ALLOW", "clerk/b") + loggedSend(12, "front/a", "chat") +
		logged(13, "clerk/b", "SESSION_RESET", "ALLOW", "{}") + loggedSend(14, "clerk/b", "after-the-reset"))

	wantStory := func() {
		t.Helper()
		forward := r.support.trace("forward?record_id=c-1")
		wantNodes(t, forward, lineage.Output, "before-the-answer", "chat", "email", "sms")
		wantEdge(t, forward, lineage.EntryID(last+1), lineage.EntryID(last), true)
		wantNodes(t, r.support.trace("forward?record_id=c-2"), lineage.Output, "chat", "email", "sms")
		wantNodes(t, r.support.trace(fmt.Sprint("backward?index=", last)), lineage.Read, "crm", "ledger")
		wantCounts(t, strings.Join(r.exported("of", "custody", "record_id", "c-1"), ""), map[string]int{`"email"`: 1, "never-handed": 0})
	}
	wantStory()
	if short := r.support.trace("forward?record_id=c-1&limit=4"); len(short.Nodes) != 4 || !short.Truncated {
		t.Errorf("a trace of at most 4 nodes has %d (truncated: %t)", len(short.Nodes), short.Truncated)
	}
	r.days(400)
	r.purgeAndCompare()
	wantStory()
	r.wantKept(0, "agent_id = 'outsider'")

	r.release("/compliance/holds/" + r.holds["c-1"])
	r.expireAll()
	r.purge()
	if left := r.number("SELECT count(*) FROM handovers"); left != 0 {
		t.Errorf("%d hand-overs have outlived their records", left)
	}
}

func TestTheUpgradeFindsTheHandOversOfStoredImports(t *testing.T) {
	t.Parallel()
	address := releasedStorage(t).DatabaseURL
	conn := connect(t, address)
	const body = `{"record":{"decision":"ALLOW","hook_type":"AGENT_INVOCATION","input":{"callee_agent_id":"clerk","callee_session_id":"b"},` +
		`"reason":"\u0000","session_id":"a"},"salt":"s","source":{"id":"log","type":"ingest"}}`
	_, err := conn.Exec(t.Context(), `INSERT INTO entries (idx, recorded_at, kind, source_type, hook_type, leaf, body)
		VALUES (1e9, now(), 'audit', 'ingest', 'AGENT_INVOCATION', '', $1)`, []byte(body))
	testkit.Check(t, err)
	testkit.Check(t, migrations.Apply(t.Context(), address))
	var row string
	testkit.Check(t, conn.QueryRow(t.Context(), "SELECT h::text FROM handovers h").Scan(&row))
	if row != `(1000000000,"",a,clerk,b)` {
		t.Errorf("the hand-over is %s", row)
	}
}

func TestATraceFollowsTheGatesHandOverIntoAnImportedLog(t *testing.T) {
	t.Parallel()
	_, a := startLineage(t)
	a.read("crm", `{"customer":"c-1"}`)
	a.invoke("helper")
	early := loggedSend(1, "helper/s-1", "before-the-task")
	a.Post("/v1/records", early+strings.Replace(loggedSend(1, "helper/s-1", "sms"), "2025", "2125", 1)).Want(http.StatusOK)
	wantNodes(t, a.trace("forward?record_id=c-1"), lineage.Output, "sms")
}

func TestATraceFollowsAHandOverThatRanWithoutPermission(t *testing.T) {
	for _, effect := range []string{"block", "require_approval"} {
		t.Run(effect, func(t *testing.T) {
			r := startReaching(t, 0)
			r.Publish(lineagePolicy + "  - {id: tasks, hooks: [AGENT_INVOCATION], effect: " + effect + "}\n")
			r.holdRecord("c-1")
			customer := r.support.read("crm", customerArguments("c-1")).LineageID
			obeyed := r.support.hook("AGENT_INVOCATION", `{"callee_agent_id":"helper","task":"other","callee_session_id":"s-2"}`)
			r.helper.in("s-2").send("console")
			task := r.support.invoke("helper")
			if task.Request != nil {
				r.SignIn("reviewer").Reject(task.Request.ID, "No.").Want(http.StatusSeeOther)
			}
			leak := r.helper.send("console").LineageID
			r.support.addLineage(lineageLine("copy", "INTERNAL", leak)).Want(http.StatusOK)
			wantLineage(t, r.support.trace("forward?record_id=c-1"), customer, obeyed.LineageID, task.LineageID)
			testkit.Check(t, r.Store.Purge.ReachHolds(t.Context()))

			answer := r.support.respond("helper", task).LineageID
			forward := r.support.trace("forward?record_id=c-1")
			wantEdge(t, forward, task.LineageID, leak, true)
			forward.Nodes = slices.DeleteFunc(forward.Nodes, func(n *lineage.Node) bool { return n.ID == answer })
			wantLineage(t, forward, customer, obeyed.LineageID, task.LineageID, leak, "copy")
			wantLineage(t, r.support.trace("backward?lineage_id="+leak), leak, task.LineageID, customer)
			r.days(400)
			r.purgeAndCompare()
			r.wantKept(0, "session_id = 's-2'")
		})
	}
}
