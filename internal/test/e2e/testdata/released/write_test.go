package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/sink/sinktest"
	"github.com/countersign-desk/countersign/internal/testkit"
)

// TestWriteReleased runs in a checkout of the release. See README.md.
func TestWriteReleased(t *testing.T) {
	out := os.Getenv("OUT")
	k := startKeeping(t)
	k.importLines(sessionRecords("held", "kept for the inquiry", 2) + sessionRecords("old", "purged", 2))
	hold := k.hold("sessions", "held")
	k.days(400)
	k.purge()

	k.Publish(keepingPolicy + `  - {id: pair, when: tool == "pay_out", effect: require_approval, approvals: 2, expires_in: 4h, editable: [/amount]}
masking: {add: [tax_id]}
`)
	k.respond("s", "lookup", k.call("s", "", "lookup", "c-17"), "Gold tier")
	k.call("s", "", "wipe", "c-17")
	requests := map[string]string{}
	for _, name := range []string{"pending", "unclaimed", "claimed", "rejected"} {
		requests[name] = k.agent.Ask("s", "refund", `{"customer":"c-17","for":"`+name+`","password":"hunter2","tax_id":"DE123"}`).Request.ID
	}
	requests["half approved"] = k.agent.Ask("s", "pay_out", `{"amount":900}`).Request.ID
	reviewer := k.SignIn("reviewer")
	for _, name := range []string{"unclaimed", "claimed", "half approved"} {
		reviewer.Approve(requests[name]).Want(http.StatusSeeOther)
	}
	reviewer.Reject(requests["rejected"], "Not this order").Want(http.StatusSeeOther)
	k.agent.Claim(requests["claimed"], "refund", `{"customer":"c-17","for":"claimed","password":"hunter2","tax_id":"DE123"}`).Want(http.StatusOK)

	sent := map[string]string{
		"/v1/records": `{"id":"r-1","timestamp":"2025-01-29T10:00:00Z","hook_type":"PRE_TOOL_CALL","session_id":"imported","decision":"ALLOW","reason":"r",` +
			`"input":{"api_key":"abc123","command":"sshpass -p hunter2 ssh db"},"metadata":{"record_ids":["c-17"]}}`,
		"/v1/lineage": `{"lineage_id":"report","origin":{"source_type":"job","source_name":"monthly","record_id":"c-17","record_type":"customer"},"note":"PWD=hunter2;"}` + "\n" +
			`{"lineage_id":"totals","transformations":[{"type":"aggregate","input_lineage_ids":["report"]}]}`,
	}
	for path, body := range sent {
		k.log.Post(path, body).Want(http.StatusOK)
	}

	admin, siem := k.SignIn("admin"), sinktest.Webhook(t)
	destination := admin.Submit("/admin/destinations", "kind", "webhook", "name", "siem", "url", siem.Config.URL, "secret", siem.Config.Secret).
		Want(http.StatusSeeOther).Location()
	testkit.Check(t, os.MkdirAll("/tmp/countersign-nightly", 0o700))
	defer os.RemoveAll("/tmp/countersign-nightly")
	k.addSchedule("/tmp/countersign-nightly")
	k.runSchedules()
	k.Person("second", "admin")
	requests["proposal"] = shown(t, admin.Submit("/admin/schedules/nightly/remove").Follow(), `req_\w+`)

	k.Restart(func(c *app.Config) { c.NoJobs = false }) // for the search index, the rollups and the stream
	testkit.Eventually(t, "the ledger has been streamed", func() bool { return len(siem.Items(sink.TypeCheckpoint)) > 0 })
	time.Sleep(5 * time.Second)
	k.Restart(testkit.NoJobs)
	save := func(name string, content []byte) { testkit.Check(t, os.WriteFile(filepath.Join(out, name), content, 0o644)) }
	save("bundle.zip", k.export("bundle"))
	save("export.jsonl", k.export("jsonl"))
	save("public-keys.json", k.log.Get("/v1/keys").Body)

	paths := []string{"/v1/records?session_id=s", "/v1/records?session_id=imported", "/v1/records?session_id=held", "/v1/trace/forward?record_id=c-17"}
	for name, id := range requests {
		if name != "proposal" {
			paths = append(paths, "/v1/requests/"+id, "/v1/requests/"+id+"/evidence")
		}
	}
	paths = append(paths, "/v1/requests/"+requests["claimed"]+"/event", "/v1/requests/"+requests["claimed"]+"/signature")
	for i := range k.number("SELECT size FROM ledger_head") {
		paths = append(paths, "/v1/ledger/entries/"+strconv.FormatInt(i, 10))
	}
	answers := map[string]jsontext.Value{}
	for _, path := range paths {
		answers[path] = k.log.Get(path).Want(http.StatusOK).Body
	}
	save("checkpoint", k.log.Get("/v1/ledger/checkpoint").Body)
	k.Stop()

	var stopped time.Time
	testkit.Check(t, k.sql.QueryRow(t.Context(), "SELECT date_trunc('second', db_now()) + '1s'").Scan(&stopped))
	_, err := k.sql.Exec(t.Context(), fmt.Sprintf(`CREATE OR REPLACE FUNCTION db_now() RETURNS timestamptz LANGUAGE sql AS $$SELECT timestamptz '%s'$$;
		COMMENT ON FUNCTION db_now() IS NULL`, stopped.UTC().Format(time.RFC3339)))
	testkit.Check(t, err)
	wantExit(t, k.Exec("backup", "--out", filepath.Join(out, "countersign.backup")), 0, "Wrote")
	known, err := json.Marshal(map[string]any{
		"stopped_at": stopped.UTC(), "gate_key": k.agent.Key, "read_key": k.log.Key, "requests": requests, "hold": hold,
		"destination": destination, "destination_secret": siem.Config.Secret, "sent": sent, "answers": answers,
	}, json.Deterministic(true))
	testkit.Check(t, err)
	save("known.json", append(known, '\n'))
}
