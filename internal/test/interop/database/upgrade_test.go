//go:build interop

package database

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// The release's own program makes the state here, so this covers what its saved database lacks.
func TestWhatTheReleaseLeftOpenIsHeldToTodaysRules(t *testing.T) {
	t.Parallel()
	policy := []byte(`rules:
  - {id: approval_outdated, when: 'tool == "delete_*"', effect: block}
  - {id: all, effect: require_approval, escalate_to: senior}`)
	s := testkit.Released(t)
	process := s.Spawn("--policy", testkit.TempFile(t, policy))
	key := strings.TrimSpace(s.Exec("keys", "create", "--agent", "support", "--owner", "maker@example.com").Stdout)
	ask := func(tool, requester string) client.Answer {
		return s.WithKey(key).Gate(client.Call{SessionID: "s", RequestedBy: requester, Input: testkit.ToolInput(tool, `{}`)})
	}
	const clerk = "Clerk <clerk@example.com>"
	own, escalated := ask("own", "Reviewer <reviewer@example.com>").Request.ID, ask("escalated", "").Request.ID
	s.SignIn("reviewer").Decide(escalated, "escalate", "comment", "Above me.").Want(http.StatusSeeOther)
	s.SignIn("reviewer").Reject(ask("rejected", clerk).Request.ID, "No.").Want(http.StatusSeeOther)
	process.Signal(syscall.SIGTERM)

	s.Restart(func(c *app.Config) { c.Policy = policy })
	reviewer := s.SignIn("reviewer")
	reviewer.Get("/requests/" + own).WantWords("You cannot decide this")
	if got := ask("rejected", clerk); got.Decision != "BLOCK" {
		t.Errorf("the rejection is forgotten: %+v", got)
	}
	s.WithKey(key).Post("/v1/requests/"+escalated+"/cancel", nil).Want(http.StatusOK)
	reviewer.Get("/requests/" + ask("escalated", "").Request.ID).WantWords("You cannot decide this")
	if check, err := s.Store.Integrity.CheckLedger(t.Context(), nil); err != nil || !check.OK {
		t.Errorf("the check found %+v: %v", check.Damage, err)
	}
}
