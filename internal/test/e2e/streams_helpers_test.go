package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/delivery"
)

// sending is a server with an admin signed in, and an agent that may also import.
type sending struct {
	*testkit.Server
	t            *testing.T
	admin, agent *testkit.Caller
}

func startSending(t *testing.T, options ...testkit.Option) sending {
	t.Parallel()
	s := testkit.Start(t, options...)
	s.Publish(`
default: allow
rules:
  - {id: senior-only, when: 'tool == "wire"', effect: require_approval, role: senior}
  - {id: nobody, when: 'tool == "launch"', effect: require_approval, role: general}
  - {id: refund, when: 'tool == "refund" || tool == "<!channel>"', effect: require_approval, override: true}
`)
	return sending{s, t, s.SignIn("admin"), s.Agent("support", identity.ScopeGate, identity.ScopeIngest)}
}

// add fills in the form at path, and returns the new destination's id.
func (s sending) add(path, name string, c sink.Config, fields ...string) string {
	s.t.Helper()
	fields = append(fields, "name", name, "kind", string(c.Kind), "url", c.URL, "secret", c.Secret, "ca", c.CA, "from", c.From)
	return filepath.Base(s.admin.Submit(path, fields...).Want(http.StatusSeeOther).Location())
}

func (s sending) stream(name string, c sink.Config) string {
	s.t.Helper()
	return s.add("/admin/destinations", name, c)
}

func (s sending) destination(id string) delivery.Destination {
	s.t.Helper()
	d, err := s.Store.Delivery.Destination(s.t.Context(), id)
	testkit.Check(s.t, err)
	return d
}

func (s sending) size() int64 {
	head, err := s.Store.Writer.Head(s.t.Context())
	testkit.Check(s.t, err)
	return head.Size
}

// drain waits until the destinations have been sent all that is in the ledger now, and returns its size.
func (s sending) drain(ids ...string) int64 {
	s.t.Helper()
	size := s.size()
	for _, id := range ids {
		testkit.Eventually(s.t, id+" has caught up", func() bool { return s.destination(id).Next >= size })
	}
	return size
}

func (s sending) awaitState(id, state string) {
	s.t.Helper()
	testkit.Eventually(s.t, id+" is "+state, func() bool { return s.destination(id).State == state })
}

// importRecords imports n blocked write-downs of one session, and returns the index of the first.
func (s sending) importRecords(n int, session string, at time.Time) int64 {
	s.t.Helper()
	line := fmt.Sprintf(`{"timestamp":%q,"hook_type":"PRE_OUTPUT","session_id":%q,"decision":"BLOCK","reason":"r","rules_evaluated":["no_write_down"]}`+"\n",
		at.UTC().Format(time.RFC3339), session)
	var answer struct {
		First int64 `json:"first_index"`
	}
	s.agent.Post("/v1/records", strings.Repeat(line, n)).Want(http.StatusOK).Decode(&answer)
	return answer.First
}

var lastYear = time.Now().AddDate(-1, 0, 0)

// wantFirstDeliveriesInOrder fails unless every index below size arrived, each first after all before it.
func wantFirstDeliveriesInOrder(t *testing.T, r *sinktest.Receiver, size int64) (repeats int) {
	t.Helper()
	var next int64
	for _, index := range r.Indexes() {
		switch {
		case index > next:
			t.Fatalf("%s got entry %d before entry %d", r.Config.Kind, index, next)
		case index == next:
			next++
		default:
			repeats++
		}
	}
	if next < size {
		t.Fatalf("%s got %d entries of %d", r.Config.Kind, next, size)
	}
	return repeats
}
