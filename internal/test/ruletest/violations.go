package ruletest

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// Violation is one way to break a rule.
type Violation struct {
	Name, Request string
	Says          string // a part of our verifier's words
	NeedsPins     bool   // only the signer's own file shows it

	forge func(*Forgery)
}

// Bundle returns a correctly signed bundle with the violation in it.
func (v Violation) Bundle(t testing.TB, s *Story) []byte {
	t.Helper()
	f := s.Forgery(t)
	f.id = s.IDs[v.Request]
	v.forge(f)
	return f.Bundle()
}

const (
	ballot = ledger.KindBallot
	claim  = ledger.KindClaim
	change = ledger.KindChange
	ending = ledger.KindEvent
	step   = ledger.KindRequest

	assertion = `"passkey":\{[^}]*\},`
)

func broken(name, request, says string, forge func(*Forgery)) Violation {
	return Violation{Name: name, Request: request, Says: says, forge: forge}
}

func pinned(name, request, says string, forge func(*Forgery)) Violation {
	return Violation{Name: name, Request: request, Says: says, NeedsPins: true, forge: forge}
}

func inLast(kind ledger.Kind, pattern, with string) func(*Forgery) {
	return func(f *Forgery) { f.rewrite(pattern, with, f.last(kind)) }
}

func inEvidence(pattern, with string) func(*Forgery) {
	return func(f *Forgery) { f.rewriteEvidence(pattern, with) }
}

func firstBallot(f *Forgery, request string) *entry { return f.all(ballot, f.IDs[request])[0] }

// void leaves an entry in its place, and takes its meaning away.
func void(e *entry) { e.kind = ledger.KindRefusal }

// Violations has at least one for each rule in docs/evidence-format.md.
var Violations = []Violation{
	broken("evidence that is not on file", "quorum", "not the one that is on file", inLast(ledger.KindEvidence, `"n":1`, `"n":9`)),
	broken("a ballot on other evidence", "quorum", "ballot is on other evidence", inLast(ballot, `"evidence_digest":"sha256:`, `${0}0`)),
	broken("a step out of its chain", "quorum", "does not follow", func(f *Forgery) { void(firstBallot(f, "quorum")) }),
	broken("a second opening", "pending", "opened twice", func(f *Forgery) { f.repeat(f.last(step), f.last(step)) }),
	broken("an opening passed off as the first release's", "quorum", "without its terms", inLast(step, `"terms":`, `"other":`)),

	broken("one person twice", "quorum", "2 different people", func(f *Forgery) { f.recast(firstBallot(f, "quorum")) }),
	broken("too few approvals", "quorum", "3 different people", inEvidence(`"approvals":2`, `"approvals":3`)),
	broken("an approver without the rule's role", "quorum", "2 different people", func(f *Forgery) { f.recast(firstBallot(f, "fresh")) }),
	broken("a maker of the opening", "fresh", "one of its makers", inLast(step, `"makers":\[`, `$0"reviewer",`)),
	broken("a maker of the evidence", "fresh", "one of its makers", inEvidence(`maker@example.com`, `Reviewer@example.com`)),
	broken("the grantee", "control", "one of its makers", inEvidence(`email:someone@`, `email:other@`)),
	broken("whoever escalated", "escalated", "had escalated it", func(f *Forgery) { f.recast(firstBallot(f, "escalated")) }),
	broken("whoever rejected what is appealed", "appeal", "what it appeals", func(f *Forgery) { f.recast(firstBallot(f, "rejected")) }),
	broken("an escalation passed over", "escalated", "in which nobody approved", inLast(ballot, `\["reviewer","senior"\]`, `["reviewer"]`)),
	broken("a reviewer on an admin's change", "control", "did not hold the role admin", func(f *Forgery) { f.recast(firstBallot(f, "fresh")) }),
	broken("a role that no grant names", "fresh", "no grant in force", inLast(ballot, `"roles":\[`, `$0"senior",`)),
	broken("a grant that was never made", "quorum", "no grant in force", func(f *Forgery) { void(f.all(change, `"role":"senior"`)[0]) }),
	broken("someone deactivated", "quorum", "deactivated", func(f *Forgery) {
		senior := canon.Member([]byte(firstBallot(f, "quorum").body), "record", "by", "id")
		e := f.all(ledger.KindSignIn, string(senior))[0]
		e.kind, e.body = change, `{"record":{"change":"person_deactivated","user_id":`+string(senior)+`}}`
	}),
	broken("break-glass that a rule forbids", "glass", "a rule forbids it", inEvidence(`"override":true`, `"override":false`)),
	broken("break-glass without a reason", "glass", "has no reason", inLast(ballot, `"reason_code":"outage"`, `"reason_code":""`)),
	broken("break-glass without the role", "glass", "did not hold the role override", func(f *Forgery) { f.recast(firstBallot(f, "fresh")) }),
	broken("a stale sign-in", "fresh", "fresh sign-in", inLast(ballot, `"auth_time":"2`, `"auth_time":"1`)),
	broken("a passkey that counts as no sign-in", "fresh by passkey", "fresh sign-in", func(f *Forgery) {
		f.rewrite(`"counts_as_fresh_login":true,`, ``, f.all(change, "passkey_enrolled")...)
	}),

	broken("an enrolled person's approval unsigned", "signed freely", "has not signed", inLast(ballot, assertion, ``)),
	broken("an unsigned approval under a passkey rule", "fresh", "needs a passkey", inEvidence(`"fresh_login":"5m"`, `"passkey":true`)),
	broken("a signature for other evidence", "signed", "signed something else", inEvidence(`"n":1`, `"n":9`)),
	broken("a signature for another request", "signed freely", "signed something else", func(f *Forgery) {
		f.rewrite(assertion, regexp.MustCompile(assertion).FindString(firstBallot(f, "signed").body), f.last(ballot))
	}),
	broken("a signature for a narrower scope", "signed standing", "signed something else", inLast(ballot, `"for":"1h30m"`, `"for":"2h"`)),
	broken("a false signature", "signed", "signature is false", inLast(ballot, `"signature":"....`, `"signature":"AAAA`)),
	broken("a key that was never enrolled", "signed", "not one of this person's", func(f *Forgery) { void(f.all(change, "passkey_enrolled")[0]) }),

	pinned("the forger's own key in the reviewer's name", "signed", "pinned passkeys", forgeKey),
	pinned("the enrolment struck out, and no signature", "fresh", "has not signed", func(f *Forgery) {
		void(f.all(change, "passkey_enrolled")[0])
		f.recast(firstBallot(f, "signed"))
		hide(f, "signed", "signed freely", "signed standing", "fresh by passkey")
	}),
	pinned("an event without its ballot", "signed", "does not show the signed ballot", func(f *Forgery) { f.last(ballot).hidden = true }),

	broken("time running back", "quorum", "before an earlier entry", func(f *Forgery) { f.move(f.last(claim), -time.Minute) }),
	broken("a step dated apart from its entry", "quorum", "dated otherwise", inLast(claim, `"at":"2`, `"at":"1`)),
	broken("an event that ends before it begins", "quorum", "run forwards", inLast(ending, `"decided_at":"2`, `"decided_at":"1`)),
	broken("a ballot after the expiry", "quorum", "had expired", func(f *Forgery) { f.delay(f.last(ballot), time.Hour) }),
	broken("a ballot after the end", "fresh", "after its end", func(f *Forgery) { f.repeat(f.last(ballot), f.last(ballot)) }),

	broken("no event", "cancelled", "without an event", func(f *Forgery) { void(f.last(ending)) }),
	broken("a second event", "quorum", "second event", func(f *Forgery) { f.repeat(f.last(ending), nil) }),
	broken("an event of another decision", "rejected", "says otherwise", inLast(ending, `"decision":"rejected"`, `"decision":"approved"`)),
	broken("an event of another reviewer", "quorum", "someone else", inLast(ending, `("reviewer":\{[^}]*"id":")`, `${1}x`)),
	broken("a true signature behind an event on other evidence", "signed", "other evidence than its last ballot", func(f *Forgery) {
		f.last(step).hidden = true
		f.rewrite(`"presented_evidence_digest":"sha256:`, `${0}0`, f.last(ending))
	}),
	broken("an event on other evidence", "rejected", "names other evidence", inLast(ending, `"presented_evidence_digest":"sha256:`, `${0}0`)),

	broken("a second claim", "quorum", "claimed twice", func(f *Forgery) { f.repeat(f.last(claim), f.last(claim)) }),
	broken("a late claim", "quorum", "after its window", func(f *Forgery) { f.delay(f.last(claim), 16*time.Minute) }),
	broken("a claim on other evidence", "edited", "claim is on other evidence", inLast(claim, `"evidence_digest":"sha256:`, `${0}0`)),
	broken("a claim without an approval", "pending", "without having been approved", claimAfter(step)),
	broken("a claim after a revocation", "revoked", "after it was revoked", claimAfter(step)),

	broken("a use too many", "standing", "beyond what its approvers allowed", inLast(ballot, `"uses":2`, `"uses":1`)),
	broken("a use too late", "standing", "beyond what its approvers allowed", func(f *Forgery) { f.delay(f.lastUse(), 61*time.Minute) }),
	broken("a use that nobody chose", "standing", "beyond what its approvers allowed", inLast(ballot, `"standing":\{[^}]*\},`, ``)),
	broken("a use beyond the rule", "standing", "beyond what rule mails allows", inEvidence(`"uses":5`, `"uses":1`)),
	broken("a use in another session", "standing", "another agent, session or tool", func(f *Forgery) { f.rewrite(`"session_id":"`, `${0}x`, f.lastUse()) }),
	broken("a use for another tool", "standing", "another agent, session or tool", func(f *Forgery) { f.rewrite(`"tool_name":"`, `${0}x`, f.lastUse()) }),
	broken("a use after the end", "standing", "after it was ended", func(f *Forgery) {
		f.rewrite(`"what":"approved"`, `"what":"standing_ended"`, f.repeat(f.last(ballot), f.last(ballot)))
		f.repeat(f.lastUse(), nil)
	}),
}

// claimAfter adds a claim as the step after the request's last entry of a kind.
func claimAfter(kind ledger.Kind) func(*Forgery) {
	return func(f *Forgery) {
		f.rewrite(f.IDs["quorum"], f.id, f.repeat(f.all(claim, f.IDs["quorum"])[0], f.last(kind)))
	}
}

// hide leaves requests out of the bundle.
func hide(f *Forgery, requests ...string) {
	for _, e := range f.entries {
		e.hidden = slices.ContainsFunc(requests, func(name string) bool { return strings.Contains(e.body, f.IDs[name]) })
	}
}

// forgeKey swaps the enrolled public key for the forger's, which then signs an approval of another action.
func forgeKey(f *Forgery) {
	forger, enrolment := passkeytest.New(f.t, f.URL), f.all(change, "passkey_enrolled")[0]
	forger.ID = canon.Text(canon.Member([]byte(enrolment.body), "record", "passkey", "id"))
	public, err := json.Marshal(forger.PublicKey)
	testkit.Check(f.t, err)
	f.rewrite(`"public_key":"[^"]*"`, `"public_key":`+string(public), enrolment)
	f.rewriteEvidence(`"n":1`, `"n":1000000`)
	digest := canon.Digest(ledger.RecordOf([]byte(f.last(ledger.KindEvidence).body)))
	prompt := passkey.Approval(f.id, digest, "approved", "", 0).Prompt(f.URL, "the forger's nonce", nil)
	f.rewrite(assertion, `"passkey":`+forger.Sign(prompt)+`,`, f.last(ballot))
	hide(f, "signed freely", "signed standing", "fresh by passkey")
}
