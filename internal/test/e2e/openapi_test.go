package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// describedAPI is a server together with the OpenAPI document that it serves.
type describedAPI struct {
	*testkit.Server
	t          *testing.T
	operations map[string]*openapi3.Operation // by "METHOD /path"
	schemas    *jsonschema.Compiler
	succeeded  map[string]bool
}

func startDescribedAPI(t *testing.T) *describedAPI {
	a := &describedAPI{Server: testkit.Start(t), t: t, operations: map[string]*openapi3.Operation{}, schemas: jsonschema.NewCompiler(), succeeded: map[string]bool{}}
	text := a.Stranger().Get("/v1/openapi.json").Want(http.StatusOK).Body
	document, err := openapi3.NewLoader().LoadFromData(text)
	testkit.Check(t, err)
	testkit.Check(t, document.Validate(t.Context()))
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			a.operations[method+" "+path] = operation
		}
	}
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	testkit.Check(t, err)
	forbidUndescribed(tree)
	a.schemas.AssertFormat()
	testkit.Check(t, a.schemas.AddResource("served:///openapi", tree))
	return a
}

// forbidUndescribed makes a member that the document does not name a failure. Clients are told to expect new ones.
func forbidUndescribed(node any) {
	switch node := node.(type) {
	case map[string]any:
		if node["type"] == "object" && node["properties"] != nil && node["additionalProperties"] == nil {
			node["additionalProperties"] = false
		}
		for _, child := range node {
			forbidUndescribed(child)
		}
	case []any:
		for _, child := range node {
			forbidUndescribed(child)
		}
	}
}

func (a *describedAPI) validate(pointer string, body []byte) {
	a.t.Helper()
	schema, err := a.schemas.Compile("served:///openapi" + pointer)
	testkit.Check(a.t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	testkit.Check(a.t, err)
	if err := schema.Validate(value); err != nil {
		a.t.Errorf("%v\nin %.1000s", err, body)
	}
}

// call sends "METHOD /path?query", with id for the path's parameter, and holds both sides to the document.
func (a *describedAPI) call(as *testkit.Caller, status int, line, id, body string) testkit.Response {
	a.t.Helper()
	name, query, _ := strings.Cut(line, "?")
	method, path, _ := strings.Cut(name, " ")
	operation, pointer := a.operations[name], "#/paths/"+url.PathEscape(strings.ReplaceAll(path, "/", "~1"))+"/"+strings.ToLower(method)
	parameters, _ := url.ParseQuery(query)
	for parameter := range parameters {
		if operation.Parameters.GetByInAndName("query", parameter) == nil {
			a.t.Errorf("%s does not describe %s", name, parameter)
		}
	}
	var headers []string
	if strings.HasPrefix(path, "/v1/login/") {
		headers = []string{"Content-Type", "application/x-www-form-urlencoded"}
	} else if status == http.StatusOK && body != "" {
		a.validate(pointer+"/requestBody/content/application~1json/schema", []byte(body))
	}

	got := as.Do(method, pathParameter.ReplaceAllString(path, id)+"?"+query, []byte(body), headers...).Want(status)
	a.succeeded[name] = a.succeeded[name] || status == http.StatusOK
	key := fmt.Sprint(status)
	if operation.Responses.Value(key) == nil {
		key = "default"
	}
	described := operation.Responses.Value(key)
	mediaType, _, _ := mime.ParseMediaType(got.Header.Get("Content-Type"))
	if pointer += "/responses/" + key; described.Ref != "" {
		pointer = described.Ref
	}
	if content := described.Value.Content[mediaType]; content == nil {
		a.t.Errorf("%s does not describe an answer of type %s", name, mediaType)
	} else if content.Schema != nil && mediaType != "text/plain" {
		a.validate(pointer+"/content/"+strings.ReplaceAll(mediaType, "/", "~1")+"/schema", got.Body)
	}
	return got
}

func TestOpenAPIDescribesEveryRouteAndWhoMayUseIt(t *testing.T) {
	t.Parallel()
	a := startDescribedAPI(t)
	var routes []string
	for _, route := range a.App.Web.Routes() {
		if strings.HasPrefix(route.Path, "/v1/") {
			routes = append(routes, route.Method+" "+regexp.MustCompile(`:(\w+)`).ReplaceAllString(route.Path, "{$1}"))
		}
	}
	if slices.Sort(routes); !slices.Equal(routes, slices.Sorted(maps.Keys(a.operations))) {
		t.Fatalf("served:    %q\ndescribed: %q", routes, slices.Sorted(maps.Keys(a.operations)))
	}

	callers := map[string]*testkit.Caller{"no key": a.Stranger()}
	for _, scope := range []string{identity.ScopeGate, identity.ScopeIngest, identity.ScopeRead, identity.ScopePropose} {
		callers[scope] = a.Agent(scope, scope)
	}
	for name, operation := range a.operations {
		method, path, _ := strings.Cut(pathParameter.ReplaceAllString(name, "0"), " ")
		for scope, caller := range callers {
			described := len(*operation.Security) == 0 ||
				slices.ContainsFunc(*operation.Security, func(r openapi3.SecurityRequirement) bool { return r["apiKey"][0] == scope })
			got := caller.Do(method, path, nil)
			if admitted := got.Status != http.StatusUnauthorized && got.Status != http.StatusForbidden; admitted != described {
				t.Errorf("%s with %s: status %d", name, scope, got.Status)
			}
		}
	}
	for _, field := range search.Fields {
		if a.operations["GET /v1/records"].Parameters.GetByInAndName("query", string(field)) == nil {
			t.Errorf("the filter %s is not described", field)
		}
	}
}

func TestOpenAPIMatchesRealAnswers(t *testing.T) {
	t.Parallel()
	const ok = http.StatusOK
	a := startDescribedAPI(t)
	a.Publish(agentsPolicy + "records: {order: args.order}\n")
	agent, reviewer := a.Agent("support", identity.ScopeGate, identity.ScopeIngest, identity.ScopeRead), a.SignIn("reviewer")
	gate := func(hook, input string) testkit.Response {
		return a.call(agent, ok, "POST /v1/gate", "", fmt.Sprintf(`{"hook_type":%q,"session_id":"s","requested_by":"maker@example.com","input":%s,
			"summary":"Why","evidence":[{"title":"A","content":"B"}],"correlation":{"correlation_id":"c"},"accepts_edits":true}`, hook, input))
	}
	const refund = `{"tool_name":"refund","arguments":{"order":"o-1","amount":20,"password":"x"}}`

	gate("PRE_TOOL_CALL", `{"tool_name":"note","arguments":{"order":"o-1","card":"4111"}}`)
	read := gate("POST_TOOL_RESPONSE", `{"tool_name":"note","response":"Noted"}`).Text("lineage_id")
	output := gate("PRE_OUTPUT", `{"target_channel":"email","recipient":"a@example.com","content":"Hello"}`).Text("index")
	id := gate("PRE_TOOL_CALL", refund).Text("request", "id")
	a.call(agent, http.StatusConflict, "POST /v1/requests/{id}/claim", id, `{"input":`+refund+`}`)
	reviewer.ApproveEdited(id, "/amount", "5").Want(http.StatusSeeOther)
	a.call(agent, ok, "POST /v1/requests/{id}/claim", id, `{"input":`+refund+`}`)
	a.call(agent, ok, "GET /v1/requests/{id}?wait=1", id, "")
	a.call(agent, ok, "GET /v1/requests/{id}/evidence", id, "")
	a.call(agent, ok, "GET /v1/requests/{id}/signature", id, "")
	a.call(agent, ok, "GET /v1/requests/{id}/event", id, "")

	id = gate("PRE_TOOL_CALL", refund).Text("request", "id")
	reviewer.Reject(id, "No.").Want(http.StatusSeeOther)
	appeal := a.call(agent, ok, "POST /v1/requests/{id}/appeal", id, `{"comment":"Please."}`).Text("id")
	a.call(agent, ok, "GET /v1/requests/{id}", id, "")
	a.call(agent, ok, "GET /v1/requests/{id}/evidence", appeal, "")
	a.call(agent, ok, "POST /v1/tools", "", `{"server":"shop","tools":[{"name":"refund","definition":{}}]}`)
	a.call(agent, ok, "POST /v1/requests/{id}/cancel", appeal, `{"comment":"Never mind."}`)

	a.call(agent, ok, "POST /v1/records", "", `[{"timestamp":"2025-03-04T09:02:00Z","hook_type":"PRE_OUTPUT","session_id":"s","decision":"BLOCK","reason":"r"}]`)
	a.call(agent, http.StatusBadRequest, "POST /v1/records", "", "{}\n{}")
	a.call(agent, ok, "GET /v1/records?kind=any&from=2020-01-01&limit=50&after=0&q=s", "", "")
	event := string(agent.Get("/ai-agent-approval-event/v1/examples/approved.json").Body)
	a.call(agent, ok, "POST /v1/approval-events", "", `[`+event+`,{"event":`+event+`,"digest":"sha256:`+strings.Repeat("0", 64)+`"}]`)
	a.call(agent, ok, "POST /v1/lineage", "", `{"lineage_id":"summary","transformations":[{"type":"summary","input_lineage_ids":["`+read+`","late"]}]}`)
	a.call(agent, ok, "GET /v1/trace/forward?record_id=o-1&limit=100", "", "")
	a.call(agent, ok, "GET /v1/trace/backward?index="+output, "", "")
	a.call(agent, ok, "GET /v1/trace/backward?lineage_id=summary", "", "")
	a.call(agent, ok, "GET /v1/trace/classification?lineage_id=summary", "", "")

	for _, format := range []string{"jsonl", "csv", "bundle"} {
		id := a.call(agent, ok, "POST /v1/exports", "", `{"format":"`+format+`","filter":{"session_id":"s"}}`).Text("id")
		testkit.Eventually(t, "the export is done", func() bool { return a.call(agent, ok, "GET /v1/exports/{id}", id, "").Text("status") == "done" })
		a.call(agent, ok, "GET /v1/exports/{id}/download", id, "")
	}
	a.call(agent, ok, "GET /v1/ledger/entries/{index}", output, "")
	a.call(agent, ok, "GET /v1/ledger/proof/{index}?size=5", "1", "")
	a.call(agent, ok, "GET /v1/ledger/consistency?from=2&to=5", "", "")
	a.call(agent, ok, "GET /v1/requests?outcome=ended&agent_id=support&limit=5&after=0", "", "")
	a.call(a.Agent("ci", identity.ScopePropose), ok, "POST /v1/policy/proposals", "", `{"source":"default: block","reason":"Why"}`)
	a.OpenAgent("coder", "reviewer")
	login := a.call(a.Stranger(), ok, "POST /v1/login/device", "", "agent=coder&machine=laptop")
	poll := "grant_type=urn:ietf:params:oauth:grant-type:device_code&device_code=" + login.Text("device_code")
	a.call(a.Stranger(), http.StatusBadRequest, "POST /v1/login/token", "", poll)
	reviewer.Submit(login.Text("verification_uri"), "code", login.Text("user_code")).Want(http.StatusSeeOther)
	personal := a.WithKey(a.call(a.Stranger(), ok, "POST /v1/login/token", "", poll).Text("access_token"))
	a.call(personal, ok, "GET /v1/whoami", "", "")
	a.call(personal, ok, "POST /v1/logout", "", "")
	for _, path := range []string{"/v1/ledger/checkpoint", "/v1/keys", "/v1/openapi.json"} {
		a.call(a.Stranger(), ok, "GET "+path, "", "")
	}
	for name := range a.operations {
		if !a.succeeded[name] {
			t.Errorf("no answer of %s was checked", name)
		}
	}
}
