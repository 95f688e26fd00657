package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/views"
)

// What differs between two installations that are given the same calls.
var particulars = regexp.MustCompile(`req_\w+|sha256:\w+|20\d\d-[\d:.T-]+Z|"(index|first|last)":\d+`)

// playSession returns the evidence of each request in a session of seeded calls and decisions. on gives each its server.
func playSession(t *testing.T, s *testkit.Server, seed uint64, on func(*testkit.Caller) *testkit.Caller) (shown []string) {
	s.Publish(gatePolicy)
	agent, reviewer, random := s.Agent("support"), s.SignIn("reviewer"), rand.New(rand.NewPCG(seed, 1))
	var unanswered []string
	var pending [][2]string
	for i := range 60 {
		arguments := fmt.Sprintf(`{"order": "order-%d", "amount": %d}`, random.IntN(4), i)
		switch choice := random.IntN(10); {
		case choice < 2:
			unanswered = append(unanswered, on(agent).Ask("s", "get_order", arguments).ActionID)
		case choice < 4 && len(unanswered) > 0:
			padding := strings.Repeat("long ", 12_000*random.IntN(int(seed%2)+1)) // in time, more than is remembered
			gateRespond(on(agent), unanswered[0], "get_order", arguments+padding)
			unanswered = unanswered[1:]
		case choice < 7 && len(pending) > 0:
			id, asked := pending[0][0], pending[0][1]
			if pending = pending[1:]; choice == 4 {
				on(reviewer).Reject(id, "Not this one.").Want(http.StatusSeeOther)
			} else if on(reviewer).Approve(id).Want(http.StatusSeeOther); choice == 5 {
				on(agent).Claim(id, "refund", asked).Want(http.StatusOK)
			}
		default:
			id := on(agent).Ask("s", "refund", arguments).Request.ID
			pending = append(pending, [2]string{id, arguments})
			evidence := gateEvidence(t, agent, id)
			wantDigestOfEntries(t, s, evidence.Session.Entries)
			session, err := canon.Marshal(evidence.Session)
			testkit.Check(t, err)
			shown = append(shown, particulars.ReplaceAllString(string(session), ""))
		}
	}
	return shown
}

func TestEvidenceIsTheSameWhicheverServersWroteTheSession(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			alone := playSession(t, testkit.Start(t, testkit.NoJobs), seed, func(c *testkit.Caller) *testkit.Caller { return c })

			first := testkit.Start(t, testkit.NoJobs)
			second, random := first.Replica(), rand.New(rand.NewPCG(seed, 2))
			shared := playSession(t, first, seed, func(c *testkit.Caller) *testkit.Caller {
				if random.IntN(4) == 0 {
					return c.On(second)
				}
				return c
			})
			for i := range alone {
				if alone[i] != shared[i] {
					t.Fatalf("request %d shows\n%.3000s\nfrom one server, and from two\n%.3000s", i, alone[i], shared[i])
				}
			}
		})
	}
}

// wantDigestOfEntries holds the entries that some evidence names to the ledger, in which no other session has records.
func wantDigestOfEntries(t *testing.T, s *testkit.Server, named *approval.Entries) {
	t.Helper()
	if named == nil {
		return
	}
	conn := s.SQL()
	defer conn.Close(t.Context())
	var digest []byte
	testkit.Check(t, conn.QueryRow(t.Context(), `SELECT sha256(string_agg(sha256('\x00'::bytea || leaf), '' ORDER BY idx))
		FROM entries WHERE idx BETWEEN $1 AND $2 AND kind = 'audit'`, named.First, named.Last).Scan(&digest))
	if got := canon.FormatDigest([32]byte(digest)); got != named.Digest {
		t.Errorf("the session's entries have the digest %s, and the evidence says %+v", got, named)
	}
}

func TestEvidenceSaysWhatRanAndHowOften(t *testing.T) {
	s, agent := gateStart(t)
	reviewer := s.SignIn("reviewer")
	claim := func(id, arguments string) {
		reviewer.Approve(id).Want(http.StatusSeeOther)
		agent.Claim(id, "refund", arguments).Want(http.StatusOK)
	}
	early := agent.Ask("s", "refund", `{"order": "o-1", "amount": 1}`)
	gateRespond(agent, early.ActionID, "refund", "done")
	claim(early.Request.ID, `{"order": "o-1", "amount": 1}`)

	rejected := agent.Ask("s", "refund", `{"order": "o-1", "amount": 2}`)
	reviewer.Reject(rejected.Request.ID, "No.").Want(http.StatusSeeOther)
	gateRespond(agent, rejected.ActionID, "refund", "done")

	agent.Ask("s", "refund", `{"order": "o-1", "amount": 3}`)
	joined := agent.Ask("s", "refund", `{"order": "o-1", "amount": 3}`)
	claim(joined.Request.ID, `{"order": "o-1", "amount": 3}`)
	gateRespond(agent, joined.ActionID, "refund", "done")

	session := gateEvidence(t, agent, agent.Ask("s", "refund", `{"order": "o-1", "amount": 4}`).Request.ID).Session
	slices.SortFunc(session.Related, func(a, b approval.EarlierCall) int { return int(a.Index - b.Index) })
	var calls, requests []string
	for _, call := range session.Related {
		calls = append(calls, strings.Join(call.Fate.Words(), " "))
	}
	for _, request := range session.Requests {
		requests = append(requests, strings.Join(request.Words(), " "))
	}
	want := []string{"approved claimed ran_anyway", "rejected ran_anyway", "approved claimed ran"}
	if !slices.Equal(calls, want) || !slices.Equal(requests, want) || session.Unsearched.Texts > 0 {
		t.Errorf("calls %q, requests %q, unsearched %+v; want %q", calls, requests, session.Unsearched, want)
	}
}

func TestARequestOnTheSameRecordIsShownHoweverLongTheSession(t *testing.T) {
	s, agent := gateStart(t)
	s.Publish(gatePolicy + "records: {order: args.order}\n")
	reviewer := s.SignIn("reviewer")
	first := agent.Ask("s", "refund", `{"order": "o-1", "amount": 190}`).Request.ID
	reviewer.Approve(first).Want(http.StatusSeeOther)
	for i := range 11 {
		agent.Ask("s", "refund", fmt.Sprintf(`{"order": "other-%d"}`, i))
	}
	page := reviewer.Get("/requests/" + agent.Ask("s", "refund", `{"order": "o-1", "amount": 180}`).Request.ID)
	page.WantWords("Around this request 1 approved", "Also on o-1")
}

func TestAReviewerIsWarnedThatTheSameActionRanWithoutPermission(t *testing.T) {
	s, agent := gateStart(t)
	reviewer := s.SignIn("reviewer")
	for order, end := range map[string]func(id string){
		"pending":   func(string) {},
		"rejected":  func(id string) { reviewer.Reject(id, "No.").Want(http.StatusSeeOther) },
		"cancelled": func(id string) { agent.Post("/v1/requests/"+id+"/cancel", `{}`).Want(http.StatusOK) },
	} {
		arguments := fmt.Sprintf(`{"order": %q}`, order)
		first := agent.Ask("s", "refund", arguments)
		end(first.Request.ID)
		gateRespond(agent, first.ActionID, "refund", "done")

		page := reviewer.Get("/requests/" + agent.Ask("another", "refund", arguments).Request.ID)
		page.WantWords("The same action has already run, without permission", views.Sentence(order)+" Ran anyway")
		if !strings.Contains(string(page.Body), "same_action_ran_anyway: "+first.Request.ID) {
			t.Errorf("%s: a ballot would not record the warning", order)
		}
	}
}
