package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/approvals"
)

const modelPolicy = `
rules:
  - {id: any, when: 'true', effect: require_approval, escalate_to: senior, escalate_after: 10m, editable: [/amount], override: true}
  - {id: large, when: 'args.amount > 100', effect: require_approval, approvals: 2, editable: [/amount], override: true}
  - {id: huge, when: 'args.amount > 400', effect: require_approval, role: legal, editable: [/amount]}
  - {id: ceiling, when: 'args.amount > 900', effect: block}
`

var (
	modelRoles   = []string{"reviewer", "senior", "legal", "override", "admin"}
	modelAmounts = rapid.SampledFrom([]int{50, 60, 200, 500, 1000})
)

// approvalModel keeps its own account of one action, from what the store accepted and nothing else.
type approvalModel struct {
	ctx    context.Context
	server *testkit.Server
	agent  *testkit.Caller
	key    identity.Key
	people []identity.Person // the first two are makers
	seen   map[string]int    // how often each thing happened, over all runs

	requests  []string // the last is the one in play
	asked     int
	amount    int               // as last shown to an approver
	approvers []identity.Person // since the last edit
	acted     []string
	barred    []string
	escalated []string // roles
	glass     bool
	revoked   bool
	claims    int
}

func TestApprovalsFollowTheRulesWhateverPeopleDo(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Publish(modelPolicy)
	var people []identity.Person
	for bits := range 1 << len(modelRoles) {
		p := identity.Person{Name: "Person"}
		for i, role := range modelRoles {
			if bits>>i&1 == 1 {
				p.Groups = append(p.Groups, role)
			}
		}
		people = append(people, p)
	}
	assignee := s.Person("assignee", modelRoles...).ID
	agent := s.Agent("support")
	key, err := s.Store.Writer.Authenticate(t.Context(), agent.Key)
	testkit.Check(t, err)

	seen, runs := map[string]int{}, 0
	rapid.Check(t, func(rt *rapid.T) {
		runs++
		m := &approvalModel{ctx: t.Context(), server: s, agent: agent, key: key, seen: seen}
		for i, handle := range []string{"maker@example.com", "requester", "c", "d", "e", "f"} {
			p := people[rapid.IntRange(0, len(people)-1).Draw(rt, "roles")|min(i/3, 1)] // half surely review
			p.ID, p.Subject, p.Handles = "person-"+strconv.Itoa(i), handle, []string{handle}
			m.people = append(m.people, p)
		}
		m.asked = modelAmounts.Filter(func(n int) bool { return n < 900 }).Draw(rt, "amount")
		m.amount = m.asked
		call := gateCall("pay", modelArguments(m.asked))
		call.SessionID, call.RequestedBy, call.AcceptsEdits = fmt.Sprint("run-", runs), " Requester ", true
		m.requests = []string{agent.Gate(call).Request.ID}

		rt.Repeat(map[string]func(*rapid.T){
			"approve": m.approve, "approve again": m.approve, "edit": m.edit, "other ballot": m.otherBallot,
			"claim": m.claim, "appeal": m.appeal, "": m.check,
			"other": func(t *rapid.T) { m.other(t, assignee) },
		})
	})

	s.Advance(time.Hour)
	testkit.Check(t, s.Store.Approvals.RunTimers(t.Context()))
	events, requests := gateCount(t, s, "kind = 'event'"), gateCount(t, s, "kind = 'request' AND position('\"opened\"' IN body) > 0")
	if ended := gateCount(t, s, "idx IN (SELECT min(idx) FROM entries WHERE kind = 'event' GROUP BY request_id)"); events != requests || ended != requests {
		t.Errorf("%d requests have %d events, of %d requests", requests, events, ended)
	}
	wantRulesKept(t, s)
	for _, what := range []string{"approve", "edit", "claim", "escalate"} {
		if seen[what] == 0 && !t.Failed() {
			t.Errorf("no run ever got as far as %q", what)
		}
	}
	t.Log(seen)
	ledgerWantSound(t, s)
}

func modelArguments(amount int) string { return fmt.Sprintf(`{"amount":%d}`, amount) }

func (m *approvalModel) id() string { return m.requests[len(m.requests)-1] }

func (m *approvalModel) request(t *rapid.T) approval.Request {
	r, err := m.server.Store.Approvals.Request(m.ctx, m.id())
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// accepted fails on an error that is not a refusal.
func (m *approvalModel) accepted(t *rapid.T, what string, err error) bool {
	if err != nil && (fault.From(err) == nil || fault.From(err).Status >= 500) {
		t.Fatalf("%s: %v", what, err)
	}
	if err == nil {
		m.seen[what]++
	}
	return err == nil
}

// cast reports whether the ballot changed the request.
func (m *approvalModel) cast(t *rapid.T, what string, by identity.Person, d approvals.Decision) bool {
	before := m.request(t)
	if d.EvidenceDigest == "" {
		d.EvidenceDigest = before.EvidenceDigest
	}
	d.Confirmed, d.Comment, d.ReasonCode = true, "because", "other"
	after, err := m.server.Store.Approvals.Decide(m.ctx, by, m.id(), d)
	if !m.accepted(t, what, err) || !slices.ContainsFunc(after.History[len(before.History):], approval.Step.IsBallot) {
		return false
	}
	switch {
	case by.ID == m.people[0].ID || by.ID == m.people[1].ID:
		t.Fatal("a maker's ballot counted")
	case slices.Contains(m.barred, by.ID):
		t.Fatal("someone who had escalated, or had taken part before the appeal, voted")
	case before.Status != approval.Pending:
		t.Fatal("an ended request took a ballot")
	case !d.BreakGlass && !slices.Contains(by.Groups, "reviewer"):
		t.Fatal("someone who is no reviewer voted")
	}
	m.acted = append(m.acted, by.ID)
	return true
}

func (m *approvalModel) someone(t *rapid.T) identity.Person {
	return m.people[len(m.people)-1-rapid.IntRange(0, len(m.people)-1).Draw(t, "person")]
}

func (m *approvalModel) approve(t *rapid.T) {
	if by := m.someone(t); m.cast(t, "approve", by, approvals.Decision{Ballot: approval.Ballot{Action: approval.Approve}}) {
		m.approvers = append(m.approvers, by)
	}
}

func (m *approvalModel) edit(t *rapid.T) {
	by, amount := m.someone(t), modelAmounts.Draw(t, "new amount")
	values := map[string]jsontext.Value{"/amount": jsontext.Value(strconv.Itoa(amount))}
	preview, err := m.server.Store.Approvals.PreviewEdits(m.ctx, by.Under(m.server.Config.Grants), m.id(), values)
	if !m.accepted(t, "preview", err) || preview == nil {
		return
	}
	ballot := approval.Ballot{Action: approval.Approve, EvidenceDigest: preview.Digest}
	if m.cast(t, "edit", by.Under(m.server.Config.Grants), approvals.Decision{Ballot: ballot, Edits: values}) {
		m.amount, m.approvers = amount, []identity.Person{by}
	}
}

func (m *approvalModel) otherBallot(t *rapid.T) {
	by := m.someone(t)
	switch what := rapid.SampledFrom([]string{"reject", "senior", "reject", "legal", "break-glass", "stale"}).Draw(t, "ballot"); what {
	case "reject":
		m.cast(t, what, by, approvals.Decision{Ballot: approval.Ballot{Action: approval.Reject}})
	case "stale":
		if m.cast(t, what, by, approvals.Decision{Ballot: approval.Ballot{Action: approval.Approve, EvidenceDigest: canon.Digest(nil)}}) {
			t.Fatal("a ballot on other evidence counted")
		}
	case "break-glass":
		if m.cast(t, what, by, approvals.Decision{Ballot: approval.Ballot{Action: approval.Approve, BreakGlass: true, AuthorityReference: "INC-1"}}) {
			if m.glass = true; !slices.Contains(by.Groups, "override") || m.amount > 400 {
				t.Fatal("break-glass without the role, or against a rule")
			}
		}
	default:
		if m.cast(t, "escalate", by, approvals.Decision{Ballot: approval.Ballot{Action: approval.Escalate, Role: what}}) {
			m.barred, m.escalated = append(m.barred, by.ID), append(m.escalated, what)
			m.approvers = slices.DeleteFunc(m.approvers, func(p identity.Person) bool { return p.ID == by.ID })
		}
	}
}

func (m *approvalModel) other(t *rapid.T, assignee string) {
	s, by := m.server.Store, m.someone(t)
	var err error
	what := rapid.SampledFrom([]string{"assign", "wait", "revoke", "withdraw", "cancel"}).Draw(t, "what")
	switch what {
	case "assign":
		_, err = s.Approvals.Assign(m.ctx, by, m.id(), assignee, "")
	case "wait":
		m.server.Advance(time.Duration(rapid.SampledFrom([]int{6, 11, 31}).Draw(t, "minutes")) * time.Minute)
	case "revoke":
		_, err = s.Approvals.Revoke(m.ctx, by, m.id(), "on second thoughts")
		m.revoked = m.revoked || err == nil
	case "withdraw":
		_, err = s.Approvals.Withdraw(m.ctx, by, m.id(), "")
	case "cancel":
		_, err = s.Approvals.Cancel(m.ctx, m.key, m.id(), "")
	}
	m.accepted(t, what, err)
}

func (m *approvalModel) appeal(t *rapid.T) {
	rejected := m.request(t).Decision == approval.Rejected
	second, err := m.server.Store.Approvals.AppealAsAgent(m.ctx, m.key, m.id(), "look again")
	if !m.accepted(t, "appeal", err) {
		return
	}
	if !rejected || len(m.requests) > 1 {
		t.Fatal("appealed twice, or without a rejection")
	}
	m.requests, m.barred, m.approvers = append(m.requests, second.ID), m.acted, nil
}

func (m *approvalModel) claim(t *rapid.T) {
	sent := rapid.SampledFrom([]int{m.asked, m.asked, 77}).Draw(t, "claimed amount")
	input, _ := canon.Canonicalize(testkit.ToolInput("pay", modelArguments(sent)))
	claim, err := m.server.Store.Gate.Claim(m.ctx, m.key, m.id(), input, "")
	if !m.accepted(t, "claim", err) {
		return
	}
	if m.claims++; m.claims > 1 || m.revoked || sent != m.asked || m.request(t).Decision != approval.Approved {
		t.Fatal("a claim succeeded that should not have")
	}
	evidence, err := m.server.Store.Approvals.Evidence(m.ctx, m.request(t))
	if err != nil || string(claim.Input) != string(evidence.Action.Input) || string(canon.Member(claim.Input, "arguments")) != modelArguments(m.amount) ||
		evidence.Digest != m.request(t).Ending().EvidenceDigest {
		t.Fatalf("claimed %s, but the last approver saw %d: %v", claim.Input, m.amount, err)
	}
}

// check holds an approved request to the policy, by the model's own count.
func (m *approvalModel) check(t *rapid.T) {
	r := m.request(t)
	if r.Decision != approval.Approved {
		return
	}
	if event := m.agent.Get("/v1/requests/" + r.ID + "/event"); m.glass != (event.Text("override") != "") {
		t.Fatalf("break-glass: %v, yet the event is %s", m.glass, event.Body)
	}
	if m.glass {
		return
	}
	holders := func(role string) int {
		distinct := map[string]bool{}
		for _, p := range m.approvers {
			if slices.Contains(p.Groups, role) {
				distinct[p.ID] = true
			}
		}
		return len(distinct)
	}
	needed := map[string]int{"reviewer": 1}
	for _, role := range m.escalated {
		needed[role] = 1
	}
	if m.amount > 100 {
		needed["reviewer"] = 2
	}
	if m.amount > 400 {
		needed["legal"] = 1
	}
	for role, n := range needed {
		if holders(role) < n || m.amount > 900 {
			t.Fatalf("%d was approved by %d who hold %s; it needs %d", m.amount, holders(role), role, n)
		}
	}
}
