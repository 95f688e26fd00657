//go:build bench

package bench

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"html"
	"mime/multipart"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/demo/idp"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

var errands = []errand{
	{manyRounds, signInAndOut}, {manyRounds, decideRequests}, {manyRounds, endRequests}, {manyRounds, sendData},
	{manyRounds, manageAgents}, {manyRounds, logIn}, {5, proposePolicy}, {20, usePasskeys}, {manyRounds, manageAccess}, {manyRounds, managePolicy}, {manyRounds, manageDestinations},
	{manyRounds, manageHolds}, {manyRounds, manageSchedules}, {10, exportASession}, {10, raiseAnAlert}, {5, simulate},
}

func errandPolicy() string {
	return benchPolicy() + `  - {id: pay, when: 'tool == "pay"', effect: require_approval, editable: [/amount]}` + "\n"
}

func signInAndOut(v *visit) {
	c := v.timed(v.Stranger())
	c.Get(c.Authorize("senior")).Want(http.StatusSeeOther)
	c.Get("/").Want(http.StatusSeeOther)
	get(c, post(c, "/auth/logout"))
}

// ask opens a request in a session of its own.
func (v *visit) ask(session string) (id string) {
	return v.agent.Gate(client.Call{SessionID: v.name + session, AcceptsEdits: true, Input: testkit.ToolInput("pay", `{"amount":9}`)}).Request.ID
}

func decideRequests(v *visit) {
	id := v.ask("edited")
	post(v.reviewer, "/requests/"+id+"/assign", "assignee", v.reviewer.ID)
	get(v.reviewer, "/requests/"+id+"/edit")
	v.reviewer.ApproveEdited(id, "/amount", "5").Want(http.StatusSeeOther)
	v.agent.Claim(id, "pay", `{"amount":9}`).Want(http.StatusOK)

	id = v.ask("revoked")
	v.reviewer.Approve(id).Want(http.StatusSeeOther)
	post(v.reviewer, "/requests/"+id+"/revoke", "comment", "Too soon.")
	post(v.reviewer, "/requests/"+id+"/standing/revoke")

	var upload bytes.Buffer
	form := multipart.NewWriter(&upload)
	file, _ := form.CreateFormFile("file", "event.json") // into memory, so none of these can fail
	_, _ = file.Write(get(v.agent, "/v1/requests/"+id+"/event").Body)
	_ = form.Close()
	v.officer.Post("/verify", upload.Bytes(), "Content-Type", form.FormDataContentType()).Want(http.StatusOK)
}

func endRequests(v *visit) {
	rejected := func(session string) string {
		id := v.ask(session)
		v.reviewer.Reject(id, "No.").Want(http.StatusSeeOther)
		return "/requests/" + id
	}
	post(v.maker, post(v.maker, rejected("by-maker")+"/appeal", "comment", "Look again.")+"/cancel", "comment", "Never mind.")
	appeal := v.agent.Post("/v1"+rejected("by-agent")+"/appeal", `{"comment":"Look again."}`).Text("id")
	v.agent.Post("/v1/tools", `{"server":"shop","tools":[{"name":"refund","definition":{}}]}`).Want(http.StatusOK)
	v.agent.Post("/v1/requests/"+appeal+"/cancel", nil).Want(http.StatusOK)
}

func sendData(v *visit) {
	v.agent.Post("/v1/records", newGenerator(v.feeds.Add(1)).records(1)).Want(http.StatusOK)
	v.agent.Post("/v1/lineage", fmt.Sprintf(`{"lineage_id":%q,"origin":{"source_name":"crm"},"classification":{"level":"INTERNAL"}}`, v.name)).Want(http.StatusOK)
	v.agent.Post("/v1/approval-events", fmt.Sprintf(`{"schema_version":"9.0.0","approval_event_id":%q}`, v.name))
	post(v.officer, "/compliance/quarantine/"+v.lookUp("SELECT max(idx) FROM entries WHERE kind = 'quarantine'")+"/review", "comment", "Seen.")
}

func manageAgents(v *visit) {
	agent := post(v.admin, "/admin/agents", "name", v.name, "owner", "maker@example.com")
	v.admin.Submit(agent+"/keys", "scope", "gate").Want(http.StatusOK)
	post(v.admin, agent+"/keys/"+v.lookUp("SELECT id FROM api_keys WHERE agent_id = $1", v.name)+"/revoke")
	post(v.admin, agent+"/owner", "owner", "senior@example.com")
	post(v.admin, agent+"/stop", "action", "stop")
	post(v.admin, "/admin/stop", "action", "stop")
	post(v.admin, "/admin/stop", "action", "resume")
}

func logIn(v *visit) {
	agent := post(v.admin, "/admin/agents", "name", v.name, "owner", "maker@example.com")
	post(v.admin, agent+"/groups", "group", "reviewer")
	post(v.admin, agent+"/shared-keys", "action", "allow")
	get(v.reviewer, v.Stranger().StartLogin(v.name).Page)
	first, second := v.reviewer.Login(v.name), v.reviewer.Login(v.name)
	get(v.reviewer, "/credentials")
	post(v.reviewer, "/credentials/"+get(first, "/v1/whoami").Text("key_id")+"/revoke")
	second.Post("/v1/logout", nil).Want(http.StatusOK)
	post(v.admin, agent+"/groups/remove", "group", "reviewer")

	token, err := v.Provider.Sign(identity.Claims{
		"iss": v.Provider.Issuer, "aud": idp.ClientID, "sub": "senior", "jti": v.name, "exp": time.Now().Add(time.Minute).Unix(),
		"events": map[string]any{"http://schemas.openid.net/event/backchannel-logout": struct{}{}},
	})
	testkit.Check(v.b, err)
	v.timed(v.Stranger()).Submit("/auth/backchannel-logout", "logout_token", token).Want(http.StatusOK)
}

func proposePolicy(v *visit) {
	proposal := client.PolicyProposal{Source: errandPolicy() + "# " + v.name}
	id := v.timed(v.Agent("ci", identity.ScopePropose)).Post("/v1/policy/proposals", proposal).Want(http.StatusOK).Text("request", "id")
	v.admin.Reject(id, "Only timed.").Want(http.StatusSeeOther)
	get(v.agent, "/v1/requests?outcome=rejected")
}

func manageAccess(v *visit) {
	grant := []string{"role", "reviewer", "kind", "group", "value", v.name}
	post(v.admin, "/admin/people/grants", grant...)
	post(v.admin, "/admin/people/grants/remove", grant...)
	post(v.admin, "/admin/people/"+v.SignIn("senior").ID+"/sign-out")
	leaver := "/admin/people/" + v.SignIn("senior").ID
	post(v.admin, leaver+"/deactivate")
	post(v.admin, leaver+"/reactivate")
	post(v.admin, "/admin/public-keys-saved")

	public, _, err := ed25519.GenerateKey(nil)
	testkit.Check(v.b, err)
	keys, err := json.Marshal(event.KeySet{{ID: v.name, Public: public}})
	testkit.Check(v.b, err)
	post(v.admin, "/admin/event-keys", "system", "other", "keys", string(keys))
	post(v.admin, "/admin/event-keys/remove", "id", v.name)
}

const latestPolicy = "SELECT max(version) FROM policies"

func managePolicy(v *visit) {
	version, draft := v.lookUp(latestPolicy), errandPolicy()+"# "+v.name
	v.admin.Submit("/admin/policy", "action", "check", "source", draft).Want(http.StatusOK)
	post(v.admin, "/admin/policy", "action", "publish", "source", draft, "based_on", version)
	post(v.admin, "/admin/policy/versions/"+version+"/restore", "based_on", v.lookUp(latestPolicy))
}

func simulate(v *visit) {
	simulation := post(v.admin, "/admin/policy", "action", "simulate", "source", "default: block")
	v.await(simulation, "admin")
	for range 20 {
		get(v.admin, simulation)
	}
}

// await returns when a page no longer shows progress. Its own requests are not timed.
func (v *visit) await(page, account string) {
	c := v.SignIn(account)
	testkit.Eventually(v.b, page+" is done", func() bool { return !bytes.Contains(get(c, page).Body, []byte("<progress")) })
}

func manageDestinations(v *visit) {
	webhook := []string{"name", v.name, "kind", "webhook", "url", v.receiver, "secret", sink.NewWebhookSecret()}
	stream := post(v.admin, "/admin/destinations", append(webhook, "start", "now")...)
	get(v.admin, stream)
	post(v.admin, stream+"/test")
	post(v.admin, stream+"/resume")
	post(v.admin, stream+"/secret", "secret", sink.NewWebhookSecret())
	post(v.admin, stream+"/replay", "from", strconv.FormatInt(v.ledgerSize()-10, 10))
	post(v.admin, stream+"/remove")

	channel := post(v.admin, "/admin/notifications", append(webhook, "roles", "reviewer")...)
	get(v.admin, channel)
	post(v.admin, "/admin/destinations/"+path.Base(channel)+"/remove")
}

func manageHolds(v *visit) {
	hold := post(v.officer, "/compliance/holds", "matter", v.name, "sessions", "sess_1_40")
	get(v.officer, hold+"?count=yes")
	get(v.officer, "/compliance/requests?hold="+path.Base(hold))
	post(v.admin, hold+"/release", "reason", "Settled.")
	days := v.lookUp("SELECT 30 + count(*) FROM holds") // longer each time
	post(v.admin, "/admin/retention", "entry_days", "365", "lineage_days", "90", "session_days", days)
	post(v.admin, "/admin/retention/resume")
}

func manageSchedules(v *visit) {
	key := []string{"access_key_id", "id", "secret_key", "secret"}
	schedule := post(v.admin, "/admin/schedules", append(key, "name", v.name, "cron", "@daily", "zone", "UTC", "to", "s3",
		"endpoint", v.receiver, "region", "local", "bucket", "bench", "first_index", strconv.FormatInt(v.ledgerSize(), 10))...)
	get(v.admin, schedule)
	post(v.admin, schedule+"/key", key...)
	post(v.admin, schedule+"/run")
	post(v.admin, schedule+"/remove")
}

func exportASession(v *visit) {
	export := v.agent.StartExport("bundle", "session_id", "sess_1_40")
	v.large.agent.For(v.b).AwaitExport(export)
	get(v.agent, export)
	get(v.agent, export+"/download")

	page := post(v.officer, "/compliance/exports", "format", "csv", "session_id", "sess_1_40")
	v.large.agent.For(v.b).AwaitExport(strings.Replace(page, "/compliance", "/v1", 1))
	get(v.officer, page)
}

var triedField = regexp.MustCompile(`name="tried"[^>]*value="([^"]+)"`)

func raiseAnAlert(v *visit) {
	form := []string{"name", v.name, "condition", fmt.Sprintf("session == %q", v.name), "threshold", "1", "window", "5m"}
	trial := v.admin.Submit("/admin/alert-rules/new", append(form, "action", "try")...).Want(http.StatusOK)
	post(v.admin, "/admin/alert-rules/new", append(form, "action", "save", "tried", html.UnescapeString(string(triedField.FindSubmatch(trial.Body)[1])))...)
	v.large.agent.For(v.b).Ask(v.name, "get_order", "{}")
	var id string
	testkit.Eventually(v.b, "the alert is raised", func() bool {
		id = v.lookUp("SELECT min(id) FROM alerts WHERE rule_name = $1 AND idx IS NOT NULL", v.name)
		return id != ""
	})
	rule := "/admin/alert-rules/" + v.lookUp("SELECT id FROM alert_rules WHERE name = $1", v.name)
	for range 10 {
		get(v.officer, "/compliance/alerts/"+id)
		get(v.admin, rule)
		post(v.admin, rule+"/switch", "on", "yes")
		post(v.admin, rule+"/switch")
	}
	post(v.officer, "/compliance/alerts/"+id+"/acknowledge")
	post(v.admin, rule+"/remove")
}
