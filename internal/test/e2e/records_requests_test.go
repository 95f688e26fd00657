package e2e

import (
	"net/http"
	"path"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const requestSearchPolicy = `
rules:
  - {id: refunds, when: tool == "refund", effect: require_approval, override: true, expires_in: 3h}
  - {id: wires, when: tool == "wire", effect: require_approval, approvals: 2, expires_in: 3h}
`

func TestRequestsAreFoundByEachFilter(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(requestSearchPolicy)
	support, bank := s.Agent("support"), s.Agent("bank")
	first, second := s.Person("first", "reviewer"), s.Person("second", "reviewer")
	ids := map[string]string{}
	open := func(name string, agent *testkit.Caller, tool string) string {
		ids[name] = agent.Ask(name, tool, `{}`).Request.ID
		return ids[name]
	}
	first.Approve(open("claimed", support, "refund")).Want(http.StatusSeeOther)
	support.Claim(ids["claimed"], "refund", `{}`).Want(http.StatusOK)
	first.Approve(open("split", bank, "wire")).Want(http.StatusSeeOther)
	second.Reject(ids["split"], "Wrong account").Want(http.StatusSeeOther)
	open("glass", support, "refund")
	open("pending", bank, "wire")
	s.Advance(20 * time.Minute)
	s.SignIn("override").Decide(ids["glass"], "approve", "confirm", "yes", "override", "yes", "authority_reference", "INC-1", "reason_code", "emergency").Want(http.StatusSeeOther)
	now, err := s.Store.DB.Now(t.Context())
	testkit.Check(t, err)
	between := now.Add(-10 * time.Minute).UTC().Format(time.RFC3339)

	officer, listed := s.SignIn("compliance"), regexp.MustCompile(`href="/requests/(req_[^"]+)"`)
	hold := path.Base(officer.Submit("/compliance/holds", "matter", "Inquiry", "agents", "bank").Want(http.StatusSeeOther).Location())
	for query, names := range map[string][]string{
		"":                                {"pending", "glass", "split", "claimed"},
		"reviewer=FIRST@example.com":      {"split", "claimed"},
		"reviewer=first&outcome=approved": {"claimed"},
		"reviewer=first&ballot=approved":  {"split", "claimed"},
		"reviewer=first&ballot=rejected":  nil,
		"reviewer=" + second.ID:           {"split"},
		"reviewer=nobody":                 nil,
		"hold=" + hold:                    {"pending", "split"},
		"ballot=rejected":                 {"split"},
		"outcome=pending":                 {"pending"},
		"outcome=ended&agent_id=bank":     {"split"},
		"override=true":                   {"glass"},
		"override=false&tool=refund":      {"claimed"},
		"outcome=approved&claimed=false":  {"glass"},
		"request_id=" + ids["split"]:      {"split"},
		"session_id=claimed":              {"claimed"},
		"rule=wires":                      {"pending", "split"},
		"from=" + between:                 {"glass"},
		"to=" + between + "&rule=refunds": {"claimed"},
		"took_at_least=10m":               {"glass"},
		"took_under=10m":                  {"split", "claimed"},
	} {
		var got, want []string
		for _, match := range listed.FindAllSubmatch(officer.Get("/compliance/requests?"+query).Want(http.StatusOK).Body, -1) {
			got = append(got, string(match[1]))
		}
		for _, name := range names {
			want = append(want, ids[name])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q lists %q, want %q: %q", query, got, names, want)
		}
	}
	officer.Get("/compliance/requests?outcome=maybe").Want(http.StatusBadRequest).WantWords("There is a problem")
	officer.Get("/compliance/sessions?session_id=split").WantWords("Approved by", "Wrong account")

	tab := s.Browser("compliance")
	tab.Open("/compliance/requests")
	tab.WaitText("4 requests")
	tab.Screenshots("requests-search")
	tab.Open("/compliance/sessions?session_id=split")
	tab.Screenshots("session-gate")
}
