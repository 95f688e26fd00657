package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const bookingResponse = `{"booking_id": "QX41ZP", "origin": "LIS", "destination": "OSL", "cabin": "economy", "insurance": "yes",
 "flights": [{"flight": "NV210", "date": "2027-03-02", "price": 212}, {"flight": "NV377", "date": "2027-03-09", "price": 188}],
 "passengers": [{"name": "Passenger One", "born": "1988-04-11"}]}`

// askToCancel plays a session in which the agent reads a booking and then asks to cancel it.
func askToCancel(agent *testkit.Caller) (id, page string) {
	agent.Ask("s-1", "get_weather", `{"city":"Oslo"}`)
	agent.Ask("s-1", "get_booking", `{"booking_id":"QX41ZP"}`)
	agent.Gate(map[string]any{
		"hook_type": "POST_TOOL_RESPONSE", "session_id": "s-1",
		"input": map[string]any{"tool_name": "get_booking", "response": bookingResponse},
	})
	id = agent.Gate(client.Call{
		SessionID: "s-1", Input: testkit.ToolInput("cancel_booking", `{"booking_id":"QX41ZP","refund_to":"original card"}`),
		Summary:  "The customer is ill and has insurance.",
		Evidence: []client.Attachment{{Title: "Customer's message", Content: "Please cancel my trip to Oslo."}},
	}).Request.ID
	return id, "/requests/" + id
}

// tabTo presses Tab until the focused element passes the test, a script about e.
func tabTo(t *testing.T, tab *testkit.Tab, test string) {
	t.Helper()
	for range 40 {
		if testkit.Eval[bool](tab, fmt.Sprintf("(e => %s)(document.activeElement)", test)) {
			return
		}
		tab.Press(kb.Tab)
	}
	t.Fatalf("Tab never reaches an element with %s", test)
}

// awaitScript waits for text, and then for that page's keys to work.
func awaitScript(t *testing.T, tab *testkit.Tab, text string) {
	t.Helper()
	tab.WaitText(text)
	testkit.Eventually(t, "the page has loaded", func() bool { return testkit.Eval[string](tab, "document.readyState") == "complete" })
}

func TestSignInAndDecideWithTheKeyboardAlone(t *testing.T) {
	s, agent := startDesk(t)
	openRequest(agent, "hold_seat", `{"seat":"12A"}`)
	id, page := askToCancel(agent)
	tab := s.Browser("")
	tab.Open("/requests")
	tabTo(t, tab, `e.matches("a") && e.innerText.startsWith("Reviewer")`)
	tab.Press(kb.Enter)
	awaitScript(t, tab, "Waiting for me")
	tab.Screenshots("desk")

	tab.Press("?")
	tab.WaitText("No single key decides")
	tab.Press(kb.Escape)
	tab.Press("jjkj" + kb.Enter)
	awaitScript(t, tab, "Choose a decision")
	for _, shown := range []string{"LIS", "NV377", "Passenger One", "Please cancel my trip to Oslo.", "Its own claim", "the fare allows it"} {
		tab.WaitText(shown)
	}
	if testkit.Eval[int](tab, `document.querySelectorAll("main input:checked:not(dialog *)").length`) != 0 {
		t.Error("something is preselected")
	}

	tab.Do(chromedp.Evaluate[chromedp.Void](`addEventListener("submit", e => { if (e.submitter?.formMethod != "dialog") sessionStorage.submits = "yes" })`))
	tab.Press("r" + kb.Escape + "e" + kb.Escape + "a" + kb.Enter)
	tabTo(t, tab, `e.name == "confirm"`)
	tab.Press(" " + kb.Enter)
	tabTo(t, tab, `e.name == "comment"`)
	tab.Press("fare checked" + kb.Enter)
	tab.Screenshots("request")
	if submits := testkit.Eval[string](tab, `sessionStorage.submits ?? ""`); submits != "" {
		t.Fatal("a single key, or Enter in a field, sent the form")
	}
	tabTo(t, tab, `e.matches("button") && e.innerText == "Approve cancel_booking"`)
	tab.Press(kb.Enter)
	awaitScript(t, tab, "You approved “cancel_booking”")
	tab.WaitText("12A") // the next request

	tabTo(t, tab, `e.matches("a") && e.innerText == "See the receipt"`)
	tab.Press(kb.Enter)
	for _, shown := range []string{"fare checked", "The page had been open for", "In the signed ledger", "The agent has not collected"} {
		tab.WaitText(shown)
	}
	claim := agent.Claim(id, "cancel_booking", `{"booking_id":"QX41ZP","refund_to":"original card"}`).Want(http.StatusOK)
	agent.Gate(map[string]any{
		"hook_type": "POST_TOOL_RESPONSE", "session_id": "s-1",
		"input": map[string]any{"tool_name": "cancel_booking", "action_id": claim.Text("action_id"), "response": "done"},
	})
	tab.WaitText("The agent reported that it ran")
	tab.Screenshots("receipt")
	wantEventFields(t, verifiedEvent(t, s.SignIn("reviewer"), page), "decision", "approved")
}

func TestDecideWithoutScript(t *testing.T) {
	s, agent := startDesk(t)
	id, _ := openRequest(agent, "cancel_booking", `{}`)
	tab := s.Browser("reviewer")
	_, err := chromedp.Call(tab.Context, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	testkit.Check(t, err)
	tab.Open("/requests")
	tab.Follow("[data-row]")
	approveInTab(tab)
	agent.Claim(id, "cancel_booking", `{}`).Want(http.StatusOK)
}

func TestArrivalsAreAnnouncedAndMoveNothing(t *testing.T) {
	s, agent := startDesk(t)
	openRequest(agent, "cancel_booking", `{}`)
	tab := s.Browser("reviewer")
	tab.Open("/requests")
	const layout = `JSON.stringify([...document.querySelectorAll("[data-row]")].map(row => row.getBoundingClientRect()))`
	before := testkit.Eval[string](tab, layout)
	openRequest(agent, "hold_seat", `{}`)
	tab.WaitText("Show 1 new request")
	if after := testkit.Eval[string](tab, layout); after != before {
		t.Errorf("the rows moved from %s to %s", before, after)
	}
	tab.Press("n")
	tab.WaitText("hold_seat")
}

func TestPaddingAndHiddenCharactersArePlainToSeeOnAPhone(t *testing.T) {
	s, agent := startDesk(t)
	command := strings.Repeat("x", 4400) + strings.Repeat(" ", 300) + "ls" + strings.Repeat(`\n`, 300) + "; rm -rf /data"
	_, page := openRequest(agent, "sh\u200bell", `{"command":"`+command+`","to\u202e":{"a":{"b":{"c":["`+strings.Repeat("y", 200)+`"]}}}}`)
	tab := s.Browser("reviewer")
	tab.Open(page)
	tab.Screenshots("request-hidden")
	tab.Look(testkit.Phone, testkit.Light)
	shown := testkit.Eval[string](tab, `document.querySelector("h1").innerText + document.getElementById("action").innerText`)
	for _, want := range []string{"shU+200B ZWSPell", "hidden characters or padding", strings.Repeat("x", 4400) + "300 spacesls300 line breaks; rm -rf /data", "toU+202E RLO"} {
		if !strings.Contains(shown, want) {
			t.Errorf("%.40q is not in view", want)
		}
	}
	const outOfSight = `[...document.querySelectorAll("html, #action :not(.visually-hidden)")].filter(e => e.clientWidth && e.scrollWidth > e.clientWidth + 1).length`
	if n := testkit.Eval[int](tab, outOfSight); n != 0 {
		t.Errorf("%d elements have content beyond their edge", n)
	}
}

func TestTimesShowInTheViewersZoneWithUTCAtHand(t *testing.T) {
	s, agent := startDesk(t)
	asked := agent.Ask("s-1", "pay", `{}`).Request
	tab := s.Browser("reviewer")
	_, err := chromedp.Call(tab.Context, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
	testkit.Check(t, err)
	clock := fmt.Sprintf("%02d%s", (asked.ExpiresAt.UTC().Hour()+9)%24, asked.ExpiresAt.Format(":04:05"))
	tab.Open("/requests/" + asked.ID)
	tab.Click("#details summary")
	tab.WaitText(clock + " GMT+9") // by script, until the server knows the zone
	tab.Open("/requests/" + asked.ID)
	tab.Click("#details summary")
	tab.WaitText(clock + " JST")
	tab.Click("#zone-toggle")
	tab.WaitText(asked.ExpiresAt.UTC().Format("15:04:05 UTC"))
}
