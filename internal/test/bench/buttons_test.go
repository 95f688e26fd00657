//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// timeSlowButtons presses, once at each size, the buttons that read every entry that they count.
// A person asks for that work and is shown that it takes a while, so it has no target.
func timeSlowButtons(ledgers [2]*large) {
	small, large := ledgers[tenth].pressSlowButtons(), ledgers[whole].pressSlowButtons()
	for i, p := range large {
		noteGrowth(fmt.Sprintf("%q, %s", p.button, p.of), small[i].took, p.took)
	}
}

type press struct {
	button, of string
	took       time.Duration
}

func (l *large) pressSlowButtons() (presses []press) {
	admin, officer := l.SignIn("admin"), l.SignIn("compliance")
	timed := func(button, of, result string, send func() testkit.Response) {
		start := time.Now()
		answer := send()
		presses = append(presses, press{button, of, time.Since(start)})
		if strings.Contains(answer.Want(http.StatusOK).WantWords(result).Words(), button) {
			l.b.Errorf("%q, %s: the answer offers it again", button, of)
		}
	}
	hold := func(agent string) string {
		return post(officer, "/compliance/holds", "matter", "Bench", "agents", agent)
	}
	const counted = "with the state of their sessions"

	timed("Count them all", "before a hold on a quarter of the ledger", counted, func() testkit.Response {
		return officer.Submit("/compliance/holds", "matter", "Bench", "agents", "agent_1", "preview", "all")
	})
	quarter := hold("agent_1")
	timed("Count them all", "on that hold's page", counted, func() testkit.Response { return officer.Get(quarter + "?count=all") })
	timed("Count what is held", "under that hold", "Kept by legal holds", func() testkit.Response {
		return admin.Submit("/admin/retention", "entry_days", "1", "lineage_days", "1", "session_days", "1", "count", "all")
	})
	everyRequest := hold("bench")
	timed("Count them all", "of the requests under a hold on every one", "Export these", func() testkit.Response {
		return officer.Get("/compliance/requests?count=all&hold=" + path.Base(everyRequest))
	})
	timed("Test against more history", "for a rule that reads each record", "met the condition", func() testkit.Response {
		return admin.Submit("/admin/alert-rules/new", "action", "all",
			"name", "Bench", "condition", "record.input.arguments.amount > 899", "threshold", "5", "window", "5m")
	})
	post(admin, quarter+"/release", "reason", "Counted.")
	post(admin, everyRequest+"/release", "reason", "Counted.")
	return presses
}
