package e2e

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/views"
)

const fatesPolicy = `
channels: {email: RESTRICTED, whatsapp: RESTRICTED}
recipients: {"*": RESTRICTED}
outputs: {mail: {channel: email}}
records: {customer: args.customer}
rules:
  - {id: free, when: 'args.how == "free"', effect: allow}
  - {id: never, when: 'args.how == "never"', effect: block}
  - {id: own, when: 'args.how == "own"', effect: confirm}
  - {id: held, when: 'args.how == "held"', effect: require_approval, editable: [/amount], expires_in: 24h, claim_within: 24h}
`

var fateZones = []string{"UTC", "Europe/Berlin", "Asia/Kathmandu", "America/St_Johns", "Pacific/Kiritimati", "Pacific/Pago_Pago"}

// mail is one attempt to send a customer's data, and what the model says became of it.
type mail struct {
	client.Answer
	session, arguments string
	want               approval.Fate
	claimsBlocked      int
	reported           bool
}

func (m *mail) permitted() bool {
	return m.want.Outcome == approval.Allowed || m.want.Outcome == approval.Asked || m.want.Claimed
}

// fateModel is one customer's mails, and the messages about them in an imported log.
type fateModel struct {
	*keeping
	random            *rand.Rand
	reviewer, officer *testkit.Caller
	customer          string
	mails             []*mail
	logged            map[string]int // the imported messages, by decision
	loggedReads       int
	stopped           bool
}

func TestEveryViewAgreesOnWhatBecameOfEachCall(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			k := startKeeping(t)
			k.Publish(fatesPolicy)
			random := rand.New(rand.NewPCG(seed, 20))
			old := k.playFates(random, "c-old")
			old.compare()
			wantRulesKept(t, k.Server)
			k.expireAll()
			recent := k.playFates(random, "c-new")
			recent.compareEach()
			recent.compareLinks()
			k.purge()
			recent.compare()
			(&fateModel{keeping: k, customer: old.customer}).compareTrace()
			ledgerWantSound(t, k.Server)
		})
	}
}

// expireAll ends the requests that are pending, and waits until all that is recorded has expired.
func (k *keeping) expireAll() {
	k.days(2)
	testkit.Check(k.t, k.Store.Approvals.RunTimers(k.t.Context()))
	k.days(366)
}

func (k *keeping) playFates(random *rand.Rand, customer string) *fateModel {
	m := &fateModel{keeping: k, random: random, customer: customer, logged: map[string]int{}}
	m.reviewer, m.officer = k.SignIn("reviewer"), k.SignIn("compliance")
	moves := []func(){m.ask, m.ask, m.ask, m.decide, m.decide, m.decide, m.revoke, m.claim, m.claim, m.claim, m.report, m.report, m.stop, m.importLog, m.count}
	for range 110 {
		moves[random.IntN(len(moves))]()
	}
	if m.stopped {
		m.stop()
	}
	return m
}

func (m *mail) ranAnyway() bool { return m.reported && !m.permitted() || m.want.RanEarly }

// pick returns an unclaimed mail whose outcome is one of outcomes or, with none, any that has not been reported.
func (m *fateModel) pick(outcomes ...string) *mail {
	fitting := slices.DeleteFunc(slices.Clone(m.mails), func(c *mail) bool {
		return outcomes == nil && c.reported || outcomes != nil && (c.want.Claimed || !slices.Contains(outcomes, c.want.Outcome))
	})
	if len(fitting) == 0 {
		return nil
	}
	return fitting[m.random.IntN(len(fitting))]
}

func (m *fateModel) ask() {
	how := []string{"free", "never", "own", "held", "held", "held", "held", "held"}[m.random.IntN(8)]
	c := &mail{session: fmt.Sprint(m.customer, "-", m.random.IntN(3))}
	c.arguments = fmt.Sprintf(`{"customer":%q,"how":%q,"amount":5,"n":%d}`, m.customer, how, len(m.mails))
	c.Answer = m.agent.Gate(client.Call{SessionID: c.session, Input: testkit.ToolInput("mail", c.arguments), CanConfirm: true, AcceptsEdits: true})
	c.want.Outcome = map[string]string{"free": approval.Allowed, "never": approval.Blocked, "own": approval.Asked, "held": approval.Pending}[how]
	if m.stopped {
		c.want.Outcome = approval.Blocked
	}
	m.mails = append(m.mails, c)
}

func (m *fateModel) decide() {
	c := m.pick(approval.Pending)
	if c == nil {
		return
	}
	id := c.Request.ID
	switch m.random.IntN(8) {
	case 0:
		m.reviewer.Reject(id, "No.").Want(http.StatusSeeOther)
		c.want.Outcome = approval.Rejected
	case 1:
		m.reviewer.Decide(id, "question", "comment", "Why?").Want(http.StatusSeeOther)
		c.want.Outcome = approval.SentBack
	case 2:
		m.agent.Post("/v1/requests/"+id+"/cancel", "{}").Want(http.StatusOK)
		c.want.Outcome = approval.Cancelled
	case 3, 4:
		edited := m.reviewer.Submit("/requests/"+id+"/edit", "edit:/amount", "4", "download", "yes").Want(http.StatusOK)
		m.reviewer.Submit("/requests/"+id+"/decision", "action", "approve", "confirm", "yes", "comment", "Less.",
			"edit:/amount", "4", "evidence_digest", canon.Digest(edited.Body)).Want(http.StatusSeeOther)
		c.want.Outcome, c.want.Edited = approval.Approved, true
	default:
		m.reviewer.Approve(id).Want(http.StatusSeeOther)
		c.want.Outcome = approval.Approved
	}
}

func (m *fateModel) revoke() {
	if c := m.pick(approval.Approved); c != nil {
		m.reviewer.Submit("/requests/"+c.Request.ID+"/revoke", "comment", "A mistake.").Want(http.StatusSeeOther)
		c.want.Outcome = approval.Revoked
	}
}

func (m *fateModel) claim() {
	switch c := m.pick(approval.Approved); {
	case c == nil:
	case m.stopped:
		m.agent.Claim(c.Request.ID, "mail", c.arguments).WantProblem(http.StatusConflict, "blocked")
		c.claimsBlocked++
	default:
		m.agent.Claim(c.Request.ID, "mail", c.arguments).Want(http.StatusOK)
		c.want.Claimed, c.want.RanEarly = true, c.reported
	}
}

func (m *fateModel) report() {
	if c := m.pick(); c != nil && !m.stopped {
		m.respond(c.session, "mail", c.Answer, "sent")
		// What was simply allowed has no later fate.
		c.reported, c.want.Ran = true, c.want.Claimed || !c.permitted()
	}
}

// stop stops the agent around one claim and one call, or resumes it.
func (m *fateModel) stop() {
	m.stopped = !m.stopped
	testkit.Check(m.t, m.Store.Access.SetStopped(m.t.Context(), identity.Command(), "support", m.stopped))
	if m.stopped {
		m.claim()
		m.ask()
		m.stop()
	}
}

// importLog brings in a session, newest first, in which only the read names the customer.
func (m *fateModel) importLog() {
	now, err := m.Store.Dashboard.Dashboard(m.t.Context(), tally.Windows[0], time.UTC)
	testkit.Check(m.t, err)
	at := now.Now.Add(-time.Duration(m.random.Int64N(int64(400 * 24 * time.Hour >> m.random.IntN(10)))))
	decision := []string{"ALLOW", "BLOCK"}[m.random.IntN(2)]
	line := func(after time.Duration, hook, decision, more string) string {
		return fmt.Sprintf(`{"timestamp":%q,"hook_type":%q,"session_id":"log-%s-%d","decision":%q,"reason":"r",%s}`+"\n",
			at.Add(after).Format(time.RFC3339), hook, m.customer, m.loggedReads, decision, more)
	}
	m.importLines(line(time.Minute, "PRE_OUTPUT", decision, `"input":{"target_channel":"whatsapp","recipient":"+15550100"}`) +
		line(0, "POST_TOOL_RESPONSE", "ALLOW", fmt.Sprintf(`"metadata":{"record_ids":%q}`, m.customer)))
	m.logged[decision]++
	m.loggedReads++
}

func (m *fateModel) count() { testkit.Check(m.t, m.Store.Dashboard.Tally(m.t.Context())) }

func (m *fateModel) sum(of func(*mail) int) (n int) {
	for _, c := range m.mails {
		n += of(c)
	}
	return n
}

func (m *fateModel) those(are func(*mail) bool) int {
	return len(slices.DeleteFunc(slices.Clone(m.mails), func(c *mail) bool { return !are(c) }))
}

func (m *fateModel) want(what string, got, want any) {
	m.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		m.t.Errorf("%s: %v, want %v", what, got, want)
	}
}

// compare needs the model to be all that is on file.
func (m *fateModel) compare() {
	m.compareEach()
	m.compareLinks()
	blockedClaims := m.sum(func(c *mail) int { return c.claimsBlocked })
	for _, zone := range fateZones {
		d, err := m.Store.Dashboard.Dashboard(m.t.Context(), tally.Windows[len(tally.Windows)-1], views.ZoneNamed(zone))
		testkit.Check(m.t, err)
		for _, outcome := range []string{approval.Approved, approval.Rejected, approval.SentBack, approval.Revoked, approval.Cancelled} {
			m.want(outcome+" on the dashboard", d.Of(tally.Outcomes, outcome, "").Count, m.those(func(c *mail) bool { return c.want.Outcome == outcome }))
		}
		m.want("unpermitted", d.Total(tally.Unpermitted).Count, m.those((*mail).ranAnyway))
		m.want("unclaimed", d.Total(tally.Unclaimed).Count, m.those(func(c *mail) bool { return c.want.Outcome == approval.Approved && !c.want.Claimed }))
		m.want("confirmations", d.Of(tally.Decisions, "CONFIRM", "").Count, m.those(func(c *mail) bool { return c.want.Outcome == approval.Asked }))
		m.want("blocked claims", d.Of(tally.Marks, audit.AtClaim, "").Count, blockedClaims)
		m.want("blocks", d.Of(tally.Decisions, "BLOCK", "").Count,
			blockedClaims+m.logged["BLOCK"]+m.those(func(c *mail) bool { return c.want.Outcome == approval.Blocked }))
	}
}

func (m *fateModel) compareLinks() {
	for i, window := range tally.Windows {
		zone := "zone=" + fateZones[(i+m.random.IntN(len(fateZones)))%len(fateZones)]
		m.wantTrueFigures(m.officer, "/compliance?window="+window.Name, "Cookie", zone)
		m.wantTrueFigures(m.officer, "/compliance/oversight?window="+window.Name, "Cookie", zone)
	}
}

func (m *fateModel) compareEach() {
	m.compareTrace()
	var found client.Records
	m.log.Get("/v1/records?limit=1000&record_id=" + m.customer).Want(http.StatusOK).Decode(&found)
	searched := map[int64]approval.Fate{}
	for _, r := range found.Records {
		var fate approval.Fate
		if r.Fate != nil {
			testkit.Check(m.t, json.Unmarshal(r.Fate, &fate))
		}
		searched[r.Index] = fate
	}
	exported, desk := m.exportedOutcomes(), m.officer.Get("/requests?view=all").Want(http.StatusOK).Body
	for _, c := range m.mails {
		m.want("in a search", searched[c.Index], c.want)
		m.want("in an export", exported[fmt.Sprint(c.Index)], strings.Join(c.want.Words(), ", "))
		if c.Request == nil {
			continue
		}
		query := url.Values{"request_id": {c.Request.ID}, "outcome": {c.want.Outcome}}.Encode()
		listed := m.log.Get("/v1/requests?" + query)
		m.want("in the list of requests", listed.Text("requests", "0", "outcome"), c.want.Outcome)
		m.want("ran anyway, in the list of requests", bytes.Contains(listed.Body, []byte(`"ran_anyway":true`)), c.ranAnyway())
		m.want("ran anyway, on the officer's list", bytes.Contains(m.officer.Get("/compliance/requests?"+query).Body, []byte("Ran anyway")), c.ranAnyway())
		row := regexp.MustCompile(`(?s)href="/requests/` + c.Request.ID + `.*?</tr>`).Find(desk)
		m.want("ran anyway, on the desk", bytes.Contains(row, []byte("Ran anyway")), c.ranAnyway() && row != nil)
		page := m.officer.Get("/requests/" + c.Request.ID).WantWords(views.Sentence(c.want.Outcome))
		m.want("ran anyway, on its page", regexp.MustCompile(`(?s)id="request-status".{0,300}Ran anyway`).Match(page.Body), c.ranAnyway())
		m.want("ran anyway, in its timeline", bytes.Contains(page.Body, []byte("<strong>The agent reported that it ran without permission")), c.ranAnyway())
	}
}

func (m *fateModel) exportedOutcomes() map[string]string {
	rows, err := csv.NewReader(bytes.NewReader(m.export("csv", "record_id", m.customer))).ReadAll()
	testkit.Check(m.t, err)
	outcomes := map[string]string{}
	for _, row := range rows {
		outcomes[row[0]] = row[slices.Index(rows[0], "outcome")]
	}
	return outcomes
}

func (m *fateModel) compareTrace() {
	trace := hooked{Caller: m.log}.trace("forward?record_id=" + m.customer)
	left := slices.DeleteFunc(slices.Clone(trace.Nodes), func(n *lineage.Node) bool { return !n.Left() })
	m.want("left by a channel", len(left), m.logged["ALLOW"]+m.those((*mail).permitted)+m.those((*mail).ranAnyway))
	for _, c := range m.mails {
		m.want("in the trace", tracedNode(m.t, trace, c.LineageID).Fate, &c.want)
	}
	if m.officer == nil {
		return
	}
	blocked := m.logged["BLOCK"] + m.sum(func(c *mail) int { return c.claimsBlocked }) +
		m.those(func(c *mail) bool { return c.want.Outcome == approval.Blocked && !c.reported })
	m.officer.Get("/compliance/trace?record_id="+m.customer).WantWords(fmt.Sprint("Left by a channel ", len(left), " "), fmt.Sprint("Blocked attempts ", blocked, " "))
}
