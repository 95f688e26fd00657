package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/internal/rulecheck"
	"github.com/countersign-desk/countersign/internal/test/bundletest"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/ruletest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/writer"
)

func verifyWith(t *testing.T, file []byte, jwks []byte, pinned []passkey.Key) event.Report {
	t.Helper()
	keys, err := event.ParseKeySet(jwks)
	testkit.Check(t, err)
	return bundle.Verify(bytes.NewReader(file), int64(len(file)), bundle.Against{Keys: keys, Passkeys: pinned})
}

func wantReport(t *testing.T, report event.Report, checked, notChecked string) {
	t.Helper()
	if !report.Valid || !strings.Contains(fmt.Sprint(report.Checked), checked) || !strings.Contains(fmt.Sprint(report.NotChecked), notChecked) {
		t.Errorf("want %q checked and %q not, got %+v", checked, notChecked, report)
	}
}

// wantRulesKept has the verifier agree with all that a server without background work has allowed.
func wantRulesKept(t *testing.T, s *testkit.Server) {
	t.Helper()
	k := &keeping{Server: s, t: t, log: s.Agent("auditor", identity.ScopeRead)}
	all := gateCount(t, s, `kind = 'request' AND position('"what":"opened"' IN body) > 0`)
	wantReport(t, k.verify(k.export("bundle", "kind", "any"), nil), fmt.Sprintf("kept every rule: %d.", all), "")
}

func TestVerifyChecksTheRules(t *testing.T) {
	t.Parallel()
	story := ruletest.Play(t)
	jwks, pinsFile := story.Reader.Get("/v1/keys").Body, story.Signer.Get("/passkeys/passkeys.json").Body
	pins, err := passkey.ParseFile(pinsFile)
	testkit.Check(t, err)

	all, whole := fmt.Sprintf("kept every rule: %d.", len(story.IDs)), story.Reader.Export("bundle", "kind", "any")
	wantReport(t, verifyWith(t, whole, jwks, nil), all, "enrolments are the server's word")
	wantReport(t, verifyWith(t, whole, jwks, pins), "pinned passkey: 4 of", "no passkey signed")
	wantReport(t, verifyWith(t, story.Forgery(t).Bundle(), jwks, pins), all, "")
	approved := story.Reader.Export("bundle", "outcome", "approved")
	wantReport(t, verifyWith(t, approved, jwks, pins), "pinned passkey: 4 of", "")
	if report := verifyWith(t, approved, jwks, pins); strings.Contains(fmt.Sprint(report.NotChecked), "left out") {
		t.Errorf("an export of requests does not show them whole: %+v", report)
	}
	for _, kind := range []string{"ballot", "claim", "request", "event", "audit"} {
		wantReport(t, verifyWith(t, story.Reader.Export("bundle", "kind", kind), jwks, nil), "", "left out or purged")
	}
	if brought := bundletest.Unzip(t, story.Reader.Export("bundle", "kind", "audit"))["authority.jsonl"]; len(brought) > 0 {
		t.Errorf("a bundle without ballots brings %s", brought)
	}

	smuggled := story.Forgery(t)
	if smuggled.Smuggle = true; verifyWith(t, smuggled.Bundle(), jwks, nil).Code != bundle.ProofInvalid {
		t.Error("grants that are not in the ledger count")
	}
	for _, v := range ruletest.Violations {
		t.Run(v.Name, func(t *testing.T) {
			file := v.Bundle(t, story)
			report := verifyWith(t, file, jwks, nil)
			if v.NeedsPins {
				wantReport(t, report, "", "")
				report = verifyWith(t, file, jwks, pins)
			}
			if said := fmt.Sprint(report.Failures); report.Code != rulecheck.Violated || !strings.Contains(said, story.IDs[v.Request]) || !strings.Contains(said, v.Says) {
				t.Errorf("want %q of %s, got %s", v.Says, story.IDs[v.Request], said)
			}
		})
	}

	forged := ruletest.Violations[slices.IndexFunc(ruletest.Violations, func(v ruletest.Violation) bool { return v.NeedsPins })]
	verify := func(file []byte, more ...string) testkit.Result {
		return testkit.Exec(t, append([]string{"verify", testkit.TempFile(t, file), "--keys", testkit.TempFile(t, jwks)}, more...)...)
	}
	saved := testkit.TempFile(t, append([]byte("\uFEFF"), bytes.ReplaceAll(pinsFile, []byte("\n"), []byte("\r\n"))...))
	wantExit(t, verify(whole, "--passkeys", saved), 0, "signed with a pinned passkey")
	wantExit(t, verify(forged.Bundle(t, story)), 0, "enrolments are the server's word")
	wantExit(t, verify(forged.Bundle(t, story), "--passkeys", saved), 1, "rule_violated: Request "+story.IDs["signed"])
	wantExit(t, verify(whole, "--passkeys", testkit.TempFile(t, jwks)), 2, `lists no "passkeys"`)
}

func TestGrantsAndPasskeysOutliveTheBallotsThatRelyOnThem(t *testing.T) {
	k := startKeeping(t)
	k.Restart(testkit.OnLocalhost)
	const authority = `kind = 'change' AND (position('passkey_' IN body) > 0 OR position('"value":"temp"' IN body) > 0)`
	grants, temp := k.Config.Grants, identity.Grant{Role: identity.Reviewer, Kind: identity.BySubject, Value: "temp"}
	testkit.Check(t, k.Store.Access.SetFlagGrants(t.Context(), append(slices.Clone(grants), temp)))
	key := passkeytest.Enrol(t, k.Person("temp"), k.URL)

	k.days(400)
	k.purge()
	k.wantKept(2, authority)
	person, id := k.SignIn("temp"), k.call("s", "", "refund", "c").Request.ID
	key.Approve(person, id).Want(http.StatusSeeOther)
	key.Submit(person, "/passkeys/remove", "id", key.ID).Want(http.StatusSeeOther)
	testkit.Check(t, k.Store.Access.SetFlagGrants(t.Context(), grants))
	k.days(1)
	hold := k.hold("sessions", "s")

	k.days(400)
	k.purge()
	k.wantKept(4, authority)
	wantReport(t, k.verify(k.export("bundle", "outcome", "approved"), nil), "kept every rule: 1.", "Retention has removed")

	k.release(hold)
	k.days(400)
	k.purge()
	k.purge()
	k.wantKept(0, authority)
	wantReport(t, k.verify(k.export("bundle", "kind", "any"), nil), "", "Entries of requests that have been purged")
	ledgerWantSound(t, k.Server)
}

func TestAGrantWhoseEntryIsGoneIsRecordedAgain(t *testing.T) {
	k := startKeeping(t)
	const restated = `kind = 'change' AND position('"restated":true' IN body) > 0`
	k.Restart()
	k.wantKept(0, restated)
	// As the first release's purge did.
	testkit.Check(t, k.Store.Writer.Change(t.Context(), func(tx *writer.SQLTx) error {
		index := k.number(`SELECT idx FROM entries WHERE kind = 'change' AND position('"role":"reviewer"' IN body) > 0`)
		purge := ledger.Purge{Ranges: ledger.Extend(nil, index), Count: 1}
		return tx.Later.BlankEntries(t.Context(), tx.Record(ledger.KindPurge, identity.System(), purge), []int64{index})
	}))
	k.Restart()
	k.wantKept(1, restated)
	k.SignIn("reviewer").Approve(k.call("s", "", "refund", "c").Request.ID).Want(http.StatusSeeOther)
	wantRulesKept(t, k.Server)
}
