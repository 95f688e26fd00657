package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/jsontree"
	"github.com/countersign-desk/countersign/internal/policy"
)

var (
	noon      = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	reviewer  = identity.Person{ID: "reviewer", Roles: []string{"reviewer"}}
	colleague = identity.Person{ID: "colleague", Roles: []string{"reviewer"}}
	senior    = identity.Person{ID: "senior", Roles: []string{"reviewer", "senior"}}
)

func rules(changes ...func(*policy.Requirement)) []policy.Requirement {
	rule := policy.DefaultRequirement("rule", "")
	for _, change := range changes {
		change(&rule)
	}
	return []policy.Requirement{rule}
}

func twoApprovals(rule *policy.Requirement) { rule.Approvals = 2 }

func cast(t *testing.T, r Request, by identity.Person, b Ballot) Request {
	t.Helper()
	b.Confirmed = true
	next, err := Decide(r, by, b, noon)
	if err != nil {
		t.Fatalf("%s by %s: %v", b.Action, by.ID, err)
	}
	return next
}

func wantRefused(t *testing.T, r Request, by identity.Person, b Ballot, want error) {
	t.Helper()
	b.Confirmed = true
	if _, err := Decide(r, by, b, noon); !errors.Is(err, want) {
		t.Errorf("%s by %s: %v, want %v", b.Action, by.ID, err, want)
	}
}

func TestTheThirdSendBackIsAPlainRejection(t *testing.T) {
	r := Open(Request{ID: "0"}, rules(), noon)
	wantRefused(t, r, reviewer, Ballot{Action: Question}, ErrNoComment)
	for i, ballot := range []Ballot{{Action: Question}, {Action: Reject, ReasonCode: NeedsInformation}} {
		ballot.Comment = "Why?"
		r = cast(t, r, reviewer, ballot)
		if e := r.Event(); e.Decision != Rejected || e.ReasonCode != NeedsInformation || r.Rebuffs(noon) || r.Appealable() || !r.IsSentBack() {
			t.Fatalf("send-back %d: %+v", i+1, r)
		}
		r = Open(Request{ID: fmt.Sprint(i + 1)}.Resuming(r), rules(), noon)
	}
	r = cast(t, r, reviewer, Ballot{Action: Question, Comment: "Why?"})
	if r.Event().ReasonCode == NeedsInformation || !r.Rebuffs(noon) || r.Fate(noon).Outcome != Rejected {
		t.Errorf("the third: %+v", r)
	}
}

func TestARepeatKeepsTheEscalationAndNoApproval(t *testing.T) {
	r := cast(t, Open(Request{ID: "first"}, rules(twoApprovals), noon), colleague, Ballot{Action: Approve})
	r = cast(t, r, reviewer, Ballot{Action: Escalate, Role: "senior", Comment: "Large."})
	r = cast(t, r, senior, Ballot{Action: Question, Comment: "Which invoice?"})
	repeat := Open(Request{ID: "second"}.Resuming(r), rules(twoApprovals), noon)
	if !slices.Equal(repeat.OpenRoles(), []string{"reviewer", "senior"}) || repeat.Needs[0].ApprovedBy != nil {
		t.Errorf("needs %+v", repeat.Needs)
	}
	wantRefused(t, repeat, reviewer, Ballot{Action: Approve}, ErrTookPart)
	wantRefused(t, repeat, colleague, Ballot{Action: Reject, Comment: "No."}, ErrEscalated)

	shown := Evidence{Summary: "Due today."}
	for want, again := range map[string]Evidence{
		"Invoice 7.": {Summary: "Invoice 7."},
		"It is 7.":   {Summary: "Due today.", Attachments: []client.Attachment{{Title: client.AgentTurn, Content: "It is 7."}}},
		"":           shown,
	} {
		if round := again.Resuming(r, shown).Rounds[0]; round.Answer != want || len(round.Ballots) != 3 || round.Ballots[2].Comment != "Which invoice?" {
			t.Errorf("%+v, want the answer %q", round, want)
		}
	}
}

func TestAnEscalationTakesTheRequestFromPlainReviewers(t *testing.T) {
	r, _ := Assign(Open(Request{}, rules(), noon), reviewer, colleague, "", noon)
	r = cast(t, r, reviewer, Ballot{Action: Escalate, Role: "senior", Comment: "Unsure."})
	if r.AssignedTo != nil || r.Awaits(colleague, noon) {
		t.Errorf("it is still with a plain reviewer: %+v", r)
	}
	wantRefused(t, r, colleague, Ballot{Action: Reject, Comment: "No."}, ErrRoleRequired)
	if r = cast(t, r, senior, Ballot{Action: Approve}); r.Decision != Approved {
		t.Errorf("after the senior: %+v", r)
	}
}

func TestAnEscalationSaysBeforehandWhatItWouldDo(t *testing.T) {
	r := Open(Request{}, rules(twoApprovals, func(rule *policy.Requirement) { rule.EscalateTo = "senior" }), noon)
	r = cast(t, r, colleague, Ballot{Action: Approve})
	people := []identity.Person{reviewer, colleague, senior}
	if e := r.EscalationTo("senior", reviewer, people, noon); !e.Stuck || len(e.Dropped) != 1 || e.Dropped[0].ID != colleague.ID {
		t.Errorf("to senior: %+v", e)
	}
	if e := r.EscalationTo("reviewer", reviewer, people, noon); e.Stuck || e.Dropped != nil {
		t.Errorf("to another reviewer: %+v", e)
	}
}

func TestApprovingOverAFailedCheckNeedsACommentAndIsRecorded(t *testing.T) {
	shown := Evidence{Situation: policy.Situation{Checks: []policy.Check{{Label: "Not shipped", Result: policy.Fail}, {Label: "Paid", Result: policy.Pass}}}}
	r := Open(Request{Brief: shown.Brief()}, rules(), noon)
	wantRefused(t, r, reviewer, Ballot{Action: Approve, Comment: " "}, ErrNoComment)
	r = cast(t, r, reviewer, Ballot{Action: Approve, Comment: "Recalled.", Warnings: []string{"same_action_rejected: req_1", "<b>"}})
	if got, want := r.Ending().Warnings, []string{"check_failed: Not shipped", "same_action_rejected: req_1"}; !slices.Equal(got, want) {
		t.Errorf("the ballot records %q, want %q", got, want)
	}
}

func TestFate(t *testing.T) {
	pending := Open(Request{}, rules(), noon)
	approved := cast(t, pending, reviewer, Ballot{Action: Approve})
	revoked, _ := Revoke(approved, senior, "Fraud.", noon)
	claimed, _ := Claim(approved, [16]byte{}, nil, noon)
	ran := Report(claimed, true, noon)
	later := noon.Add(time.Hour)
	for name, c := range map[string]struct {
		Call
		at        time.Time
		want      Fate
		ranAnyway bool
	}{
		"allowed":         {Call{Decision: audit.Redact, Reported: true}, noon, Fate{Outcome: Allowed, Ran: true}, false},
		"confirmed":       {Call{Decision: audit.Confirm}, noon, Fate{Outcome: Asked}, false},
		"blocked and run": {Call{Decision: audit.Block, Reported: true}, noon, Fate{Outcome: Blocked, Ran: true}, true},
		"overdue":         {Call{Request: &pending}, later, Fate{Outcome: Expired}, false},
		"never claimed":   {Call{Request: &approved}, later, Fate{Outcome: Approved, Lapsed: true}, false},
		"revoked and run": {Call{Request: &revoked, Reported: true}, noon, Fate{Outcome: Revoked, Ran: true}, true},
		"failed":          {Call{Request: &ran}, later, Fate{Outcome: Approved, Claimed: true, Ran: true, Failed: true}, false},
	} {
		if got := FateOf(c.Call, c.at); got != c.want || got.RanAnyway() != c.ranAnyway {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
	}
	if earlier := revoked.Summary(noon); earlier.Outcome != Revoked || earlier.Comment != "Fraud." {
		t.Errorf("later reviewers see %+v", earlier)
	}
}

func TestStakes(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"command":"git push -f","description":"Push","timeout":5}`:                         "[{command git push -f}]",
		`{"file_path":"/etc/hosts","new_string":"b","old_string":"a"}`:                       "[{file_path /etc/hosts}]",
		`{"amount":9007199254740993,"currency":"EUR","note":"x","order_id":"o","to":["a"]}`:  "[{amount 9007199254740993 EUR} {to a} {order_id o}]",
		`{"cabin":"economy","payments":[{"amount":250},{"amount":5}],"reservation_id":"R1"}`: "[{amount 250 + 5} {reservation_id R1} {cabin economy}]",
		`{}`: "[]",
	} {
		if got := fmt.Sprint(StakesOf(jsontree.Parse([]byte(arguments)))); got != want {
			t.Errorf("%s: %s, want %s", arguments, got, want)
		}
	}
}

func TestEvidenceKeepsItsBoundAndItsAction(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(rapid.SampledFrom([]string{"a", "é", "\x01"}).Draw(t, "character"), rapid.SampledFrom([]int{0, 50, 3_000, 20_000}).Draw(t, "length"))
	})
	count := rapid.IntRange(0, 3)
	rapid.Check(t, func(t *rapid.T) {
		input, _ := canon.Marshal(map[string]string{"content": text.Draw(t, "action")})
		e := Evidence{Action: &ShownAction{Input: input}, Summary: text.Draw(t, "summary"), Appeal: &ShownAppeal{Grounds: text.Draw(t, "grounds")}}
		for range count.Draw(t, "long") {
			e.Attachments = append(e.Attachments, client.Attachment{Title: text.Draw(t, "title"), Content: text.Draw(t, "content")})
			e.Session.Related = append(e.Session.Related, EarlierCall{Response: &Text{Text: text.Draw(t, "response")}})
		}
		e.Attachments = append(e.Attachments, make([]client.Attachment, 5000*(count.Draw(t, "many")/3))...)
		before, _ := canon.Marshal(e)
		sealed, canonical, err := e.Seal()
		action := canon.Member(canonical, "action")
		if err != nil || len(canonical)-len(action) > MaxEvidenceBytes || string(canon.Member(action, "input")) != string(input) {
			t.Fatalf("%d bytes beside the action: %v", len(canonical)-len(action), err)
		}
		if after, _ := canon.Marshal(e); string(after) != string(before) {
			t.Fatal("sealing changed its argument")
		}
		if (string(canonical) != string(before)) != (sealed.Shortened != nil) {
			t.Fatalf("it names %v as shortened", sealed.Shortened)
		}
	})
}
