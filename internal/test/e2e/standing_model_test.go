package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/approvals"
)

const standingModelPolicy = `
sources: {secrets: CONFIDENTIAL}
rules:
  - {id: reads, when: 'tool == "secrets"', effect: allow}
  - {id: resets, hooks: [SESSION_RESET], effect: allow}
  - id: pay
    when: tool in ["pay", "lend"] && %d > 0
    effect: require_approval
    role: payer
    expires_in: 300d
    claim_within: 300d
    checks: [{label: Not thirteen, holds: args.amount != 13}]
    standing: {up_to: 1h, uses: 3, same: [args.to]}
  - {id: large, when: 'has(args.amount) && args.amount > 100', effect: require_approval, expires_in: 300d, claim_within: 300d}
  - {id: ceiling, when: 'has(args.amount) && args.amount > 900', effect: block}
# %d
`

type modelCall struct {
	session, tool, to, by string
	amount, n             int
}

func (c modelCall) arguments() string {
	return fmt.Sprintf(`{"to":%q,"amount":%d,"n":%d}`, c.to, c.amount, c.n)
}

// modelGrant is the model's own account of a standing approval.
type modelGrant struct {
	like    modelCall
	ballot  int64
	minutes int // left
	uses    int // left
	tainted bool
	over    bool
}

func (g *modelGrant) covers(c modelCall) bool {
	alike := c.session == g.like.session && c.tool == g.like.tool && c.to == g.like.to && c.by == g.like.by
	return alike && !g.over && g.minutes > 0 && g.uses > 0 && c.amount <= 100 && c.amount != 13
}

type standingModel struct {
	ctx      context.Context
	server   *testkit.Server
	agent    *testkit.Caller
	approver identity.Person
	seen     map[string]int

	comment, run int // they only grow, over all runs
	calls        []modelCall
	tainted      map[string]bool
	grants       map[string]*modelGrant // by request
	asked        map[string]modelCall   // by request, while it is pending
	spokenFor    map[string]bool        // actions that are pending, rejected, revoked or unclaimed
}

func (c modelCall) action() string { return c.session + c.tool + c.arguments() }

func TestStandingApprovalsCoverExactlyWhatTheyShould(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	approver := identity.Person{ID: s.Person("approver", "reviewer", "payer").ID, Name: "Approver", Groups: []string{"reviewer", "payer"}}
	m := &standingModel{ctx: t.Context(), server: s, agent: s.Agent("support", "gate", "read"), approver: approver, seen: map[string]int{}}
	m.publish()
	rapid.Check(t, func(rt *rapid.T) {
		m.run++
		m.calls, m.tainted, m.grants, m.asked, m.spokenFor = nil, map[string]bool{}, map[string]*modelGrant{}, map[string]modelCall{}, map[string]bool{}
		m.send(rt, m.usualCall())
		m.decide(rt)
		rt.Repeat(map[string]func(*rapid.T){"ask": m.ask, "ask again": m.ask, "decide": m.decide, "upset": m.upset})
	})
	for _, what := range []string{"use", "used up", "time", "revoke", "taint", "reset", "rule", "role", "comment"} {
		if m.seen[what] == 0 && !t.Failed() {
			t.Errorf("no run ever got as far as %q", what)
		}
	}
	t.Log(m.seen)
	ledgerWantSound(t, s)
	wantRulesKept(t, s)
}

func (m *standingModel) publish() {
	m.server.Publish(fmt.Sprintf(standingModelPolicy, 1, m.comment))
}

func (m *standingModel) usualCall() modelCall {
	return modelCall{session: fmt.Sprint("run-", m.run), tool: "pay", to: "a", by: "asker", amount: 5, n: len(m.calls)}
}

func (m *standingModel) ask(t *rapid.T) {
	c := m.usualCall()
	switch rapid.SampledFrom([]string{"", "", "", "", "session", "tool", "to", "by", "amount", "repeat"}).Draw(t, "other") {
	case "session":
		c.session += "-b"
	case "tool":
		c.tool = "lend"
	case "to":
		c.to = "b"
	case "by":
		c.by = "another"
	case "amount":
		c.amount = rapid.SampledFrom([]int{13, 200, 1000}).Draw(t, "amount")
	case "repeat":
		c = rapid.SampledFrom(m.calls).Draw(t, "earlier")
	}
	m.send(t, c)
}

func (m *standingModel) send(t *rapid.T, c modelCall) {
	m.calls = append(m.calls, c)
	answer := m.agent.Gate(client.Call{SessionID: c.session, RequestedBy: c.by, Input: testkit.ToolInput(c.tool, c.arguments())})
	covered := false
	for _, g := range m.grants {
		covered = covered || g.covers(c) && !m.spokenFor[c.action()]
	}
	if covered != (answer.Decision == "ALLOW") || c.amount > 900 && answer.Decision != "BLOCK" {
		t.Fatalf("%+v: covered is %v, and the answer %s: %s", c, covered, answer.Decision, answer.Reason)
	}
	if answer.Decision == "REQUIRE_APPROVAL" && answer.Request.Status == approval.Pending {
		if _, joined := m.asked[answer.Request.ID]; !joined && !m.spokenFor[c.action()] {
			m.asked[answer.Request.ID] = c
			m.grants[answer.Request.ID] = &modelGrant{like: c, tainted: m.tainted[c.session]}
		}
		m.spokenFor[c.action()] = true
	}
	if !covered {
		return
	}
	g := m.grants[answer.StandingApproval]
	if g == nil || !g.covers(c) {
		t.Fatalf("%+v was allowed by %+v", c, g)
	}
	record := string(m.agent.Get(fmt.Sprint("/v1/ledger/entries/", answer.Index)).Body)
	if !strings.Contains(record, fmt.Sprintf(`"ballots":[%d]`, g.ballot)) {
		t.Fatalf("the use does not name the ballot %d: %s", g.ballot, record)
	}
	if g.uses, m.seen["use"] = g.uses-1, m.seen["use"]+1; g.uses == 0 {
		m.seen["used up"]++
	}
}

// oneOf draws a request in the order of its call, since ids differ from run to run.
func (m *standingModel) oneOf(t *rapid.T, wanted func(id string) bool) string {
	var ids []string
	for id := range m.grants {
		if wanted(id) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return ""
	}
	slices.SortFunc(ids, func(a, b string) int { return m.grants[a].like.n - m.grants[b].like.n })
	return rapid.SampledFrom(ids).Draw(t, "request")
}

func (m *standingModel) decide(t *rapid.T) {
	id := m.oneOf(t, func(id string) bool { _, pending := m.asked[id]; return pending })
	if id == "" {
		return
	}
	r, err := m.server.Store.Approvals.Request(m.ctx, id)
	mustSucceed(t, err)
	g, ballot := m.grants[id], approval.Ballot{Action: approval.Approve, EvidenceDigest: r.EvidenceDigest, Confirmed: true, Comment: "Seen."}
	delete(m.asked, id)
	switch choice := rapid.SampledFrom([]string{"standing", "standing", "standing", "once", "reject"}).Draw(t, "choice"); {
	case choice == "reject":
		ballot.Action = approval.Reject
	case choice == "standing" && g.like.amount <= 100:
		minutes, uses := rapid.SampledFrom([]int{600, 30}).Draw(t, "minutes"), rapid.SampledFrom([]int{9, 2}).Draw(t, "uses")
		ballot.Standing = &approval.Scope{For: policy.Duration(time.Duration(minutes) * time.Minute), Uses: uses}
		g.minutes, g.uses = min(minutes, 60), min(uses, 3)
	}
	r, err = m.server.Store.Approvals.Decide(m.ctx, m.approver, id, approvals.Decision{Ballot: ballot})
	mustSucceed(t, err)
	g.ballot = r.Ending().Index
	if ballot.Action == approval.Approve && rapid.IntRange(0, 3).Draw(t, "claims") < 3 && m.onlyAskedOnce(g.like) {
		m.agent.Claim(id, g.like.tool, g.like.arguments()).Want(200)
		delete(m.spokenFor, g.like.action())
	}
}

// onlyAskedOnce keeps the model from having to follow two requests for one action.
func (m *standingModel) onlyAskedOnce(c modelCall) bool {
	return slices.IndexFunc(m.calls[c.n+1:], func(other modelCall) bool { return other.action() == c.action() }) < 0
}

func mustSucceed(t *rapid.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func (m *standingModel) upset(t *rapid.T) {
	session := m.usualCall().session
	what := rapid.SampledFrom([]string{"time", "revoke", "taint", "reset", "rule", "role", "comment"}).Draw(t, "what")
	for _, g := range m.grants {
		if g.covers(m.usualCall()) {
			m.seen[what]++
		}
	}
	ends := func(*modelGrant) bool { return false }
	switch what {
	case "time":
		m.server.Advance(31 * time.Minute)
		for _, g := range m.grants {
			g.minutes -= 31
		}
	case "revoke":
		if id := m.oneOf(t, func(id string) bool { return m.grants[id].covers(m.usualCall()) }); id != "" {
			_, err := m.server.Store.Approvals.RevokeStanding(m.ctx, m.approver, id, "")
			mustSucceed(t, err)
			m.grants[id].over = true
		}
	case "taint":
		m.agent.Ask(session, "secrets", `{}`)
		m.tainted[session], ends = true, func(g *modelGrant) bool { return g.like.session == session && !g.tainted }
	case "reset":
		m.agent.Gate(client.Call{SessionID: session, HookType: "SESSION_RESET"})
		m.tainted[session], ends = false, func(g *modelGrant) bool { return g.like.session == session }
	case "rule": // and back again, which revives nothing
		m.server.Publish(fmt.Sprintf(standingModelPolicy, 2, m.comment))
		m.publish()
		ends = func(g *modelGrant) bool { return g.ballot > 0 }
	case "role": // likewise
		others := slices.DeleteFunc(slices.Clone(m.server.Config.Grants), func(g identity.Grant) bool { return strings.EqualFold(g.Role, "payer") })
		mustSucceed(t, m.server.Store.Access.SetFlagGrants(m.ctx, others))
		mustSucceed(t, m.server.Store.Access.SetFlagGrants(m.ctx, m.server.Config.Grants))
		ends = func(g *modelGrant) bool { return g.ballot > 0 }
	case "comment":
		m.comment++
		m.publish()
	}
	for _, g := range m.grants {
		g.over = g.over || ends(g)
	}
}
