package policy

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/audit"
)

const shop = `
sources: {get_vault_order: RESTRICTED}
facts:
  order: {from: ["get_*order", "update_order*"], key: response.id, max_age: 10m}
  flight: {from: search, each: response, key: item.number, server: travel, max_age: 1h}
rules:
  - {id: reads, when: 'tool != "refund" && tool != "book"', effect: allow}
  - {id: hide, hooks: [PRE_TOOL_CALL, POST_TOOL_RESPONSE], when: 'has(args.private)', effect: redact, paths: [/status, /note]}
  - {id: withhold, hooks: [POST_TOOL_RESPONSE], when: 'has(args.withheld)', effect: block}
  - id: refunds
    when: tool == "refund"
    effect: require_approval
    allow_when_checks_pass: true
    title: '"Refund " + facts.order[args.id].status + " " + args.?note.orValue("") + args.?password.orValue("")'
    checks:
      - {label: Not shipped, holds: 'facts.order[args.id].status != "shipped"'}
      - {label: Plain note, when: has(args.note), holds: 'args.note + args.password == "x"'}
  - id: flights
    when: tool == "book"
    effect: confirm
    allow_when_checks_pass: true
    checks: [{label: Seats, when: has(args.any), holds: 'facts.flight.all(n, facts.flight[n].seats > 0)'}]
`

func step(tool, arguments, response string) Step {
	return Step{Tool: tool, Arguments: []byte(arguments), Response: []byte(response)}
}

func lastScene(t *testing.T, p *Policy, steps ...Step) (scene Scene) {
	t.Helper()
	rehearsal := p.Rehearse()
	for _, s := range steps {
		var err error
		if scene, err = rehearsal.Take(s); err != nil {
			t.Fatal(err)
		}
	}
	return scene
}

func TestWhenAFactIsKnown(t *testing.T) {
	const open = `{"id":7,"status":"open"}`
	p, good := compiled(t, shop), step("get_order", `{"id":7}`, open)
	changed := func(s Step, change func(*Step)) Step { change(&s); return s }
	for name, c := range map[string]struct {
		earlier []Step
		detail  string // "" when the check passes
	}{
		"looked up":          {[]Step{good}, ""},
		"JSON in a string":   {[]Step{step("get_order", `{}`, fmt.Sprintf("%q", open))}, ""},
		"an MCP result":      {[]Step{step("get_order", `{}`, fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"isError":false}`, open))}, ""},
		"its parts alone":    {[]Step{step("get_order", `{}`, fmt.Sprintf(`[{"type":"text","text":%q}]`, open))}, ""},
		"a structured one":   {[]Step{step("get_order", `{}`, `{"content":[{"type":"text","text":"Found."}],"structuredContent":`+open+`}`)}, ""},
		"no MCP result":      {[]Step{step("get_order", `{}`, `{"id":7,"status":"open","content":[{"type":"text","text":"A gift"}]}`)}, ""},
		"never":              {nil, "order 7 was never looked up"},
		"another order":      {[]Step{step("get_order", `{"id":8}`, `{"id":8,"status":"open"}`)}, "never looked up"},
		"not a source":       {[]Step{step("read_page", `{}`, open)}, "never looked up"},
		"another server":     {[]Step{changed(good, func(s *Step) { s.Server = "evil" })}, "never looked up"},
		"another session":    {[]Step{changed(good, func(s *Step) { s.SessionID = "other" })}, "never looked up"},
		"withheld":           {[]Step{step("get_order", `{"id":7,"withheld":1}`, open)}, "had no good response"},
		"too old":            {[]Step{good, changed(step("x", `{}`, ``), func(s *Step) { s.At = someMonday.Add(11 * time.Minute) })}, "too long ago"},
		"unanswered":         {[]Step{good, step("update_order", `{}`, ``)}, "update_order has not been answered"},
		"failed":             {[]Step{good, changed(good, func(s *Step) { s.Error = []byte(`"no"`) })}, "had no good response"},
		"an error as text":   {[]Step{good, step("update_order", `{}`, `"Error: no"`)}, "had no good response"},
		"read again":         {[]Step{good, step("update_order", `{"id":7}`, ``), good}, ""},
		"another read since": {[]Step{good, step("update_order", `{"id":7}`, ``), step("get_order", `{"id":8}`, `{"id":8}`)}, "not been answered"},
		"redacted":           {[]Step{step("get_order", `{"private":1}`, `{"id":7,"status":"shipped"}`)}, "masked or redacted"},
		"masked":             {[]Step{step("get_order", `{}`, `{"id":7,"status":"ghp_`+strings.Repeat("aB3", 12)+`"}`)}, "masked or redacted"},
		"too large":          {[]Step{good, step("get_order", `{}`, `{"id":7,"status":"`+strings.Repeat("x", 20_000)+`"}`)}, "no longer kept"},
		"reset":              {[]Step{good, {Hook: audit.SessionReset}}, "never looked up"},
	} {
		got := lastScene(t, p, append(c.earlier, step("refund", `{"id":"7"}`, ``))...)
		check := got.Situation().Checks[0]
		if (got.Decision == audit.Allow) != (c.detail == "") || !strings.Contains(check.Detail, c.detail) || c.detail != "" && check.Result != Unknown {
			t.Errorf("%s: got %s and %+v", name, got.Decision, check)
		}
	}
}

func TestACheckOnAllOfAKindNeedsThemAll(t *testing.T) {
	p, book := compiled(t, shop), step("book", `{"any":1}`, ``)
	search := func(response string) Step { s := step("search", `{}`, response); s.Server = "travel"; return s }
	book.CanConfirm = true
	for _, c := range []struct {
		steps  []Step
		reason string
	}{
		{[]Step{book}, "asks for confirmation."},
		{[]Step{search(`[{"number":1,"seats":1}]`), book}, "its checks pass."},
		{[]Step{search(`[{"number":1,"seats":1}]`), search(``), book}, "asks for confirmation."},
		{[]Step{search(`[{"number":1,"seats":1},{"number":2,"seats":0}]`), book}, "Failed: Seats."},
		{[]Step{step("book", `{}`, ``)}, "asks for confirmation."}, // no check applies
	} {
		if got := lastScene(t, p, c.steps...); !strings.HasSuffix(got.Reason, c.reason) {
			t.Errorf("got %q, want %q", got.Reason, c.reason)
		}
	}
}

func TestTheSituationQuotesNothingHidden(t *testing.T) {
	p, refund := compiled(t, shop), step("refund", `{"id":7,"private":1,"note":"MARKER","password":"MARKER"}`, ``)
	shown := lastScene(t, p, step("get_order", `{}`, `{"id":7,"status":"open"}`), refund).Situation()
	if text := fmt.Sprintf("%s", shown.Checks); strings.Contains(text+shown.Title, "MARKER") || !strings.HasPrefix(shown.Title, "Refund open [REDACTED]⟦masked") {
		t.Errorf("got %q and %s", shown.Title, text)
	}
	shown = lastScene(t, p, step("get_vault_order", `{}`, `{"id":7,"status":"shipped"}`), refund).Situation()
	if text := fmt.Sprintf("%s", shown.Checks[0].Values); strings.Contains(text, "shipped") || shown.Title != "" || shown.Checks[0].Result != Fail {
		t.Errorf("got %q and %s", shown.Title, shown.Checks)
	}
}

func TestAResponseSentWithAPersonalCredentialWaivesNothing(t *testing.T) {
	p := compiled(t, shop)
	var s Session
	s.Facts = p.Evaluate(toolCall(t, "get_order", `{}`), s).Facts(s.Facts, "a", true, someMonday)
	response := parsed(t, audit.PostToolResponse, `{"tool_name":"get_order","action_id":"a","response":{"id":7,"status":"open"}}`)
	response.Personal, s.Now = true, someMonday
	s.Facts = p.Evaluate(response, s).Facts(s.Facts, "b", true, someMonday)
	refund := toolCall(t, "refund", `{"id":7}`)
	if v := p.Evaluate(refund, s); v.Decision != audit.RequireApproval || p.Explain(refund, s, v).Checks[0].Result != Pass {
		t.Fatalf("got %s and %+v", v.Reason, p.Explain(refund, s, v))
	}
}

func TestAddingACheckOrALimitNeverLoosens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		head, rules := drawPolicy(t, allow, warn, confirm, requireApproval, block)
		without, condition := head+strings.Join(rules, ""), rapid.SampledFrom(someConditions[1:]).Draw(t, "condition")
		checks := fmt.Sprintf(", checks: [{label: l, holds: '%s', otherwise: %s}]", condition, rapid.SampledFrom([]string{"ask", "block"}).Draw(t, "otherwise"))
		with := head + strings.NewReplacer("require_approval", "require_approval"+checks, "confirm", "confirm"+checks).Replace(strings.Join(rules, "")) +
			fmt.Sprintf("limits: [{id: l, when: '%s', sum: args.amount, within: 1h, max: 5}]", condition)
		before, after := compiled(t, without), compiled(t, with)
		for range 20 {
			c := drawCall(t)
			if was, is := before.Evaluate(c, Session{}), after.Evaluate(c, Session{}); is.effect < was.effect {
				t.Fatalf("%s became %s: %s", was.Decision, is.Decision, is.Reason)
			}
		}
	})
}

func TestALimitBlocksWhatItCannotCount(t *testing.T) {
	p := compiled(t, "default: allow\nlimits: [{id: l, sum: args.n, per: args.who, within: 1h, max: 1}]")
	for _, arguments := range []string{`{"n":-1,"who":1}`, `{"n":"1","who":1}`, `{"n":true,"who":1}`, `{"who":1}`, `{"n":1}`, `{"n":1,"who":null}`, `{"n":1,"who":[1]}`} {
		if v := p.Evaluate(toolCall(t, "t", arguments), Session{}); v.Decision != audit.Block || !strings.HasPrefix(v.Reason, "Limit l could not") {
			t.Errorf("%s: got %s", arguments, v.Reason)
		}
	}
}

func TestTheEndOfObservingIsReadAsPeopleWriteIt(t *testing.T) {
	for _, until := range []string{"2026-01-05", "2026/1/5", "5 Jan 2026", "2026-01-06T01:00:00+0100", "2026-01-06 00:00"} {
		p := compiled(t, "observe:\n  agents: a\n  until: "+until)
		if got := p.observation.Until; !got.Equal(someMonday.Add(12 * time.Hour)) {
			t.Errorf("%s is read as %s", until, got)
		}
	}
}

func TestObservingNeverSkipsARedaction(t *testing.T) {
	p := compiled(t, "observe: {agents: ['*'], until: 2026-01-05}\nrules: [{id: r, when: args.x, effect: redact, paths: [/a]}]")
	if got := lastScene(t, p, step("t", `{"a":1}`, ``)); got.Decision != audit.Block {
		t.Fatalf("got %s", got.Reason)
	}
}

func TestMistakesInTheNewSectionsAreNamed(t *testing.T) {
	const asks = "rules:\n  - id: r\n    effect: require_approval\n    "
	bomb := "tests:\n  - {tool: t, expect: allow, args: {a0: &a0 [xxxxxxxx]"
	for i := range 25 {
		bomb += fmt.Sprintf(", a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]", i+1, i)
	}
	for source, want := range map[string]string{
		asks + "checks: [{label: l, holds: 'facts.ordr[1].x'}]":                                                  `line 4, column 32: rule "r": there is no fact "ordr"`,
		asks + "allow_when_checks_pass: true":                                                                    "needs checks",
		asks + "title: Refund the order":                                                                         "its words go in quotes",
		asks + "standing: {up_to: 1h, uses: 2}":                                                                  "same is missing",
		asks + "standing: {up_to: 1h, uses: 2, same: []}":                                                        "same is empty",
		asks + "passkey: true\n    standing: {up_to: 1h, uses: 2, same: tool}":                                   "cannot have standing",
		asks + "fresh_login: 5m\n    standing: {up_to: 1h, uses: 2, same: tool}":                                 "cannot have standing",
		asks + "checks: [{label: l, holds: 'true'}, {label: l, holds: 'false'}]":                                 "has this label",
		strings.Replace(shop, ", max_age: 10m", "", 1):                                                           "needs a max_age on the fact order",
		"rules: [{id: r, effect: allow, checks: [{label: l, holds: 'true'}]}]":                                   "checks needs effect: require_approval",
		"facts: {my-order: {from: a, key: args.id}}":                                                             "letters, digits and underscores",
		"facts: {order: {from: a, key: item.id}}":                                                                "item is an element of each",
		"limits: [{id: l, within: 1h, max: '1,000'}]":                                                            "is not an amount",
		"limits: [{id: l, within: 1h, max: 1, effect: warn}]":                                                    "require_approval or block",
		"limits: [{id: l, within: 1h, max: 1}]\nrules: [{id: l, effect: allow}]":                                 "another rule has this id",
		"observe: {agents: [a], until: 03/04/2026}":                                                              "write the year first",
		"observe: {agents: [a], until: 2026-02-05}":                                                              "at most 30 days ahead, which is 2026-02-04",
		"tests: [{tool: t, expect: allow}]":                                                                      "test 1: expected ALLOW, got REQUIRE_APPROVAL",
		"rules: [{id: a, when: args.shop == 'Cafe\u0301', effect: block}]":                                       "an accent as a separate character",
		`rules: [{id: a, when: 'tool in ["rm", "delete_*"]', effect: block}]`:                                    `the * of "delete_*" stands only for itself`,
		`rules: [{id: a, when: 'args.q.matches("\bdrop")', effect: block}]`:                                      `put r before`,
		`rules: [{id: a, effect: redact, patterns: ["\bS[0-9]+"]}]`:                                              `use single quotes`,
		"rules:\n- id: a\n  when: \"sre\" in groups\n  effect: allow":                                            `needs other quotes around the whole`,
		"rules:\n- id: a\n  when: !has(args.force) && args.n > 1\n  effect: allow":                               `quotes around`,
		`{rules: [{id: a, when: args.n > 1, effect: block}], tests: [{tool: t, args: {n: "2"}, expect: allow}]}`: "not of the type that the condition needs",
		`rules: [{id: a, when: 'tool.startsWith("delete_*")', effect: block}]`:                                   `stands only for itself`,
		`rules: [{id: a, when: 'server == "prod*"', effect: block}]`:                                             `server.startsWith without it`,
		`facts: {order: {from: a, server: "*", key: args.id}}`:                                                   `one server's exact name`,
		`facts: {order: {from: a, key: response.structuredContent.id}}`:                                          `leave out .structuredContent`,
		"tests: [{expect: allow}]":                                                                               "tool_name",
		"tests: [{tool: t, expect: allow, args: &a {a: *a}}]":                                                    "the limit for all tests",
		bomb + "}}": "the limit for all tests",
		shop + "tests: [{tool: refund, args: {id: 7}, expect: require_approval, failed: [Not shipped]}]\n": "order 7 was never looked up",
	} {
		if _, err := CheckFile([]byte(source), someMonday); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngot %v, want %q", source, err, want)
		}
	}
}

func TestSimulatingVeryManySessionsTakesBoundedMemory(t *testing.T) {
	sim, long := compiled(t, "limits: [{id: l, per: args.n, within: 24h, max: 9}]").Simulate(), strings.Repeat("x", 1000)
	const calls = 100_000
	for i := range calls {
		id := fmt.Sprint(long, i)
		decision := []audit.Decision{audit.Allow, audit.RequireApproval}[i%2]
		input := fmt.Appendf(nil, `{"arguments":{"n":"%d"},"tool_name":"t"}`, i)
		sim.Call(Recorded{Hook: audit.PreToolCall, Agent: "a", SessionID: id, RequestID: fmt.Sprint(i), Input: input, Decision: decision})
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	if f := sim.Forecast(); f.Calls != calls || f.Forgotten == 0 || memory.HeapAlloc > 6*recentBytes {
		t.Fatalf("%d MiB for %+v", memory.HeapAlloc>>20, f)
	}
}
