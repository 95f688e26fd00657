// Package ruletest plays a request of every sort on a real server, and then breaks each rule
// in a copy of its ledger that is signed with the server's own keys. Every verifier must find them.
package ruletest

import (
	"net/http"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/bundletest"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const policy = `
rules:
  - {id: plain, when: 'tool == "plain"', effect: require_approval, editable: [/n]}
  - {id: quorum, when: 'tool == "quorum"', effect: require_approval, role: senior, approvals: 2}
  - {id: glass, when: 'tool == "glass"', effect: require_approval, override: true}
  - {id: timed, when: 'tool == "timed"', effect: require_approval, escalate_to: senior, escalate_after: 1m}
  - {id: handed, when: 'tool == "handed"', effect: require_approval, role: clerk, escalate_to: senior}
  - {id: fresh, when: 'tool == "fresh"', effect: require_approval, fresh_login: 5m}
  - {id: signed, when: 'tool == "signed"', effect: require_approval, passkey: true}
  - {id: mails, when: 'tool == "mail"', effect: require_approval, standing: {up_to: 2h, uses: 5, same: [tool]}}
`

// Story is a server on which everything was done by the rules.
type Story struct {
	*testkit.Server
	IDs    map[string]string // of the requests, by what they show
	Reader *testkit.Caller
	Signer *testkit.Caller // a reviewer who has a passkey

	agent   *testkit.Caller
	entries []byte // of the whole ledger
}

// ask opens a request in a session of its name.
func (s *Story) ask(name, tool string) string {
	s.IDs[name] = s.agent.Gate(client.Call{SessionID: name, AcceptsEdits: true, Input: testkit.ToolInput(tool, `{"n":1}`)}).Request.ID
	return s.IDs[name]
}

func (s *Story) claim(id, tool string) { s.agent.Claim(id, tool, `{"n":1}`).Want(http.StatusOK) }

func done(r testkit.Response) { r.Want(http.StatusSeeOther) }

// Play starts the server, and ends its requests.
func Play(t testing.TB) *Story {
	t.Helper()
	s := &Story{Server: testkit.Start(t, testkit.OnLocalhost), IDs: map[string]string{}}
	s.Publish(policy)
	s.agent, s.Reader = s.Agent("support"), s.Agent("reader", identity.ScopeRead)
	reviewer, senior := s.SignIn("reviewer"), s.SignIn("senior")
	s.Signer = s.Person("signer", identity.Reviewer)
	done(s.Signer.Approve(s.ask("before enrolment", "plain")))
	key := passkeytest.Enrol(t, s.Signer, s.URL)

	done(senior.Approve(s.ask("quorum", "quorum")))
	done(s.Person("second", identity.Reviewer, "senior").Approve(s.IDs["quorum"]))
	s.claim(s.IDs["quorum"], "quorum")
	done(s.SignIn("override").Decide(s.ask("glass", "glass"), "approve", "confirm", "yes", "override", "yes", "authority_reference", "INC-1", "reason_code", "outage"))
	done(reviewer.Decide(s.ask("escalated", "plain"), "escalate", "role", "senior", "comment", "Above me."))
	done(senior.Approve(s.IDs["escalated"]))
	done(reviewer.ApproveEdited(s.ask("edited", "plain"), "/n", "2"))
	s.claim(s.IDs["edited"], "plain")
	done(reviewer.Approve(s.ask("fresh", "fresh")))
	done(key.Approve(s.Signer, s.ask("signed", "signed")))
	done(key.Approve(s.Signer, s.ask("signed freely", "plain")))
	done(reviewer.Approve(s.ask("revoked", "plain")))
	done(reviewer.Submit("/requests/"+s.IDs["revoked"]+"/revoke", "comment", "Too soon."))
	done(reviewer.Reject(s.ask("rejected", "plain"), "No."))
	s.IDs["appeal"] = s.agent.Post("/v1/requests/"+s.IDs["rejected"]+"/appeal", `{"comment": "It was promised."}`).Text("id")
	done(senior.Approve(s.IDs["appeal"]))
	s.agent.Post("/v1/requests/"+s.ask("cancelled", "plain")+"/cancel", nil).Want(http.StatusOK)

	done(s.Person("clerk", identity.Reviewer, "clerk").Decide(s.ask("repeated", "handed"), "escalate", "comment", "Above me."))
	done(senior.Decide(s.IDs["repeated"], "question", "comment", "Why?"))
	s.IDs["sent back"] = s.IDs["repeated"]
	done(senior.Approve(s.ask("repeated", "handed")))

	done(key.Approve(s.Signer, s.ask("signed standing", "mail"), "standing_for", "90m"))
	s.agent.Ask("signed standing", "mail", `{"n":2}`)
	done(reviewer.Decide(s.ask("standing", "mail"), "approve", "confirm", "yes", "standing_for", "1h", "standing_uses", "2"))
	s.agent.Ask("standing", "mail", `{"n":2}`)
	s.agent.Ask("standing", "mail", `{"n":3,"metadata":{"standing_approval":"only an argument"}}`)

	admin, other := s.SignIn("admin"), s.Person("other", identity.Admin)
	done(admin.Submit("/admin/people/grants", "role", "senior", "kind", "email", "value", "someone@example.com"))
	s.IDs["control"] = s.AwaitPending(1)[0]
	done(other.Approve(s.IDs["control"]))

	s.ask("timed", "timed")
	s.ask("expired", "plain")
	s.Advance(10 * time.Minute)
	done(senior.Approve(s.IDs["timed"]))
	done(key.Approve(s.Signer, s.ask("fresh by passkey", "fresh")))
	s.Advance(21 * time.Minute)
	s.agent.Get("/v1/requests/" + s.IDs["expired"]).Want(http.StatusOK)
	s.ask("pending", "plain")
	s.entries = bundletest.Unzip(t, s.Reader.Export("bundle", "kind", "any"))["entries.jsonl"]
	return s
}
