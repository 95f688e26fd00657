package e2e

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/delivery"
)

func (s sending) channel(r *sinktest.Receiver, roles string) string {
	s.t.Helper()
	return s.add("/admin/notifications", string(r.Config.Kind)+" "+roles, r.Config, "roles", roles)
}

// unfolded joins the long lines that mail breaks.
func unfolded(messages []string) string {
	return strings.ReplaceAll(strings.Join(messages, "\n"), "=\n", "")
}

func (s sending) wantMessage(r *sinktest.Receiver, texts ...string) {
	s.t.Helper()
	testkit.Eventually(s.t, fmt.Sprint(r.Config.Kind, " is sent ", texts), func() bool {
		all := unfolded(r.Messages())
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) })
	})
}

var mailHeading = regexp.MustCompile(`(?m)^(To|Subject): <?([^\n>]+)`)

// mailFor runs act, and returns the subject of the mail that it causes, by mailbox.
func (s sending) mailFor(relay *sinktest.Receiver, id string, act func()) map[string]string {
	s.t.Helper()
	before := len(relay.Messages())
	s.Advance(sink.MessageGap)
	act()
	s.drain(id)
	subjects := map[string]string{}
	for _, letter := range relay.Messages()[before:] {
		head := map[string]string{}
		for _, match := range mailHeading.FindAllStringSubmatch(letter, -1) {
			head[match[1]] = match[2]
		}
		subjects[strings.TrimSuffix(head["To"], "@example.com")] += strings.TrimPrefix(head["Subject"], "Countersign: ")
	}
	return subjects
}

func TestARoleThatAnEditBringsInIsTold(t *testing.T) {
	s, room := startSending(t), sinktest.Webhook(t)
	s.Publish(`rules: [{id: all, effect: require_approval, editable: [/n]}, {id: large, when: args.n > 100, effect: require_approval, role: senior}]`)
	s.SignIn("senior")
	id, call := s.channel(room, "senior"), gateCall("refund", `{"n":5}`)
	call.AcceptsEdits = true
	request := s.agent.Gate(call).Request.ID
	s.drain(id)
	s.SignIn("reviewer").ApproveEdited(request, "/n", "500").Want(http.StatusSeeOther)
	s.wantMessage(room, "request.edited", request)
}

func TestMailGoesOnlyToThoseWhoCouldDecide(t *testing.T) {
	s, relay, seniors := startSending(t), sinktest.Mail(t), sinktest.Webhook(t)
	reviewer := s.SignIn("reviewer")
	s.SignIn("senior")
	s.SignIn("compliance")
	s.Person("maker", identity.Reviewer, "senior") // owns the agent
	s.Person("asker", identity.Reviewer)
	s.Person("role-without-permission", "senior")
	s.Person("unknown-mailbox", identity.Reviewer)
	id, room := s.channel(relay, ""), s.channel(seniors, "Senior")
	want := func(what string, subjects map[string]string, act func()) {
		t.Helper()
		if got := s.mailFor(relay, id, act); !maps.Equal(got, subjects) {
			t.Errorf("%s: got %v, want %v", what, got, subjects)
		}
	}

	var request string
	want("a new request", map[string]string{"reviewer": "1 new request", "senior": "1 new request"}, func() {
		request = s.agent.Gate(client.Call{SessionID: "s", RequestedBy: " Asker@example.com", Input: testkit.ToolInput("refund", "{}")}).Request.ID
	})
	s.admin.Get("/admin/notifications/"+id).WantWords("Mail to unknown-mailbox@example.com", "550")
	if s.drain(room); len(seniors.Messages()) > 0 {
		t.Errorf("the seniors' room heard of a request that is not theirs: %v", seniors.Messages())
	}
	want("an escalation", map[string]string{"senior": "1 escalated request"}, func() {
		reviewer.Decide(request, "escalate", "role", "senior", "comment", "Too large for me").Want(http.StatusSeeOther)
	})
	s.wantMessage(seniors, `"topic":"request.escalated"`, `"recipients":["senior@example.com"]`)
	want("a request that nobody can decide", map[string]string{"admin": "1 request that nobody can decide"}, func() {
		s.agent.Post("/v1/requests/"+request+"/cancel", nil).Want(http.StatusOK)
		s.agent.Ask("s", "launch", "{}")
	})
	want("a senior's request", map[string]string{"senior": "1 new request"}, func() { s.agent.Ask("s", "wire", "{}") })
	want("time running out", map[string]string{"senior": "1 request about to expire", "admin": "1 request that nobody can decide"}, func() {
		s.Advance(25 * time.Minute)
		s.wantMessage(relay, "about to expire")
	})
	want("more time passing", map[string]string{}, func() { s.agent.Ask("s", "search", "{}") })
}

func TestAFullMailboxDelaysNobodyElseAndGetsItsMailLater(t *testing.T) {
	s, relay := startSending(t), sinktest.Mail(t)
	relay.AnswerMailbox("full@example.com", 452)
	s.Person("full", identity.Reviewer)
	s.SignIn("reviewer")
	id := s.channel(relay, "")
	first := s.agent.Ask("s", "refund", "{}").Request.ID
	s.awaitState(id, delivery.Refusing)
	s.Advance(sink.MessageGap)
	second := s.agent.Ask("s-2", "refund", "{}").Request.ID
	s.wantMessage(relay, "To: <reviewer@example.com>", first, second)

	s.Stop()
	relay.AnswerMailbox("full@example.com", 0)
	s.Restart()
	s.awaitState(id, delivery.Healthy)
	letters := relay.Messages()
	if late := unfolded(letters[2:]); len(letters) != 3 || !strings.Contains(late, "To: <full@") || !strings.Contains(late, first) || !strings.Contains(late, second) {
		t.Errorf("the letters were %v", letters)
	}
}

func TestMailThatARelayRefusesForEveryoneWaitsAndIsReported(t *testing.T) {
	for _, code := range []int{451, 554} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			s, relay := startSending(t), sinktest.Mail(t)
			relay.AnswerMailbox("", code)
			s.SignIn("reviewer")
			s.SignIn("senior")
			id := s.channel(relay, "")
			request := s.agent.Ask("s", "refund", "{}").Request.ID
			s.awaitState(id, delivery.Refusing)
			s.Advance(5 * time.Minute)
			s.awaitAlert("Destination stalled")
			s.admin.Get("/compliance/alerts/1").WantWords("Destination stalled: email", "has not arrived", fmt.Sprint(code))

			relay.AnswerMailbox("", 0)
			s.Advance(7 * time.Minute)
			s.wantMessage(relay, "To: <reviewer@example.com>", "To: <senior@example.com>", request)
			s.awaitState(id, delivery.Healthy)
		})
	}
}

func TestABurstBecomesAFewMessagesThatLeakNothingAndPingNobody(t *testing.T) {
	const marker = "zq9marker"
	s := startSending(t)
	reviewer := s.SignIn("reviewer")
	receivers := []*sinktest.Receiver{sinktest.Slack(t), sinktest.Teams(t), sinktest.Mail(t), sinktest.Webhook(t)}
	var ids []string
	for _, r := range receivers {
		ids = append(ids, s.channel(r, "reviewer"))
	}
	echoing := sinktest.Webhook(t) // its refusals quote what it was sent
	echoing.Refuse(func(it sinktest.Item) bool { return it.Session == "s-0" })
	stream := s.stream("siem", echoing.Config)
	server := s.Spawn()

	for i := range 500 {
		s.agent.Gate(client.Call{
			SessionID: fmt.Sprint("s-", i), Input: testkit.ToolInput("<!channel>", `{"note":"`+marker+`"}`),
			Summary: marker, Evidence: []client.Attachment{{Title: marker, Content: marker}},
		})
	}
	for _, r := range receivers {
		s.wantMessage(r, "new request")
	}
	time.Sleep(time.Second) // Slack's limit is in real time
	s.Advance(sink.MessageGap)
	s.drain(append(ids, stream)...)

	for i, r := range receivers {
		text, told := unfolded(r.Messages()), 0
		for _, message := range r.Messages() {
			var n int
			_, _ = fmt.Sscan(regexp.MustCompile(`Countersign: (\d+) new`).FindStringSubmatch(message)[1], &n) // digits
			told += n
		}
		if d := s.destination(ids[i]); told != 500 || len(r.Messages()) > 6 || d.LastError != "" || strings.Contains(text, marker) {
			t.Errorf("%s: %d requests in %d messages, error %q, marker %v", r.Config.Kind, told, len(r.Messages()), d.LastError, strings.Contains(text, marker))
		}
	}
	s.wantMessage(receivers[0], "&lt;!channel&gt;") // the stand-in fails the test on a mention
	if strings.Contains(server.Output()+fmt.Sprint(s.admin.Get("/admin/destinations/"+stream).WantWords("Set aside").Words()), marker) {
		t.Errorf("the marker is in the log or on a page:\n%s", server.Output())
	}

	size := s.size()
	links := regexp.MustCompile(regexp.QuoteMeta(s.URL)+`[\w/]*`).FindAllString(unfolded(receivers[2].Messages()), -1)
	for _, link := range links {
		for _, visitor := range []*testkit.Caller{s.Stranger(), reviewer} {
			visitor.Get(link)
			visitor.Do(http.MethodHead, link, nil)
		}
	}
	if len(links) < 10 || s.size() != size {
		t.Errorf("following %d links added %d entries", len(links), s.size()-size)
	}
}

func TestAToolsNameCannotSilenceARoom(t *testing.T) {
	s := startSending(t)
	s.Publish("default: require_approval")
	room := sinktest.Webhook(t)
	id := s.channel(room, "reviewer")
	room.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		body, _ := io.ReadAll(req.Body)
		refused := bytes.Contains(body, []byte("drop table"))
		if refused {
			w.WriteHeader(http.StatusBadRequest)
		}
		return refused
	})
	s.wantMessage(room, s.agent.Ask("s", "drop table", `{}`).Request.ID, "name left out")
	s.awaitState(id, delivery.Healthy)
}

func TestAdminsHearOfARequestThatLostItsDeciderBeforeItExpires(t *testing.T) {
	s := startSending(t)
	s.Publish(`rules: [{id: all, effect: require_approval, role: clerk, expires_in: 10m}]`)
	s.SignIn("admin")
	clerk, relay := s.Person("clerk", identity.Reviewer, "clerk"), sinktest.Mail(t)
	id := s.channel(relay, "")
	s.mailFor(relay, id, func() { s.agent.Ask("s", "refund", `{}`) })
	s.SignIn("admin").Submit("/admin/people/" + clerk.ID + "/deactivate").Want(http.StatusSeeOther)
	s.Advance(8 * time.Minute)
	s.wantMessage(relay, "To: <admin@example.com>", "/admin/people")
}

func TestAgentIsCalledBackWithItsOwnSignedEvents(t *testing.T) {
	s, hook := startSending(t), sinktest.Webhook(t)
	config := hook.Config
	config.Kind = delivery.ForCallback
	id := s.add("/admin/notifications", "support", config)
	hook.Answer(http.StatusServiceUnavailable)
	mine, others := s.agent.Ask("s", "refund", "{}").Request.ID, s.Agent("other").Ask("s", "refund", "{}").Request.ID
	reviewer := s.SignIn("reviewer")
	reviewer.Approve(others).Want(http.StatusSeeOther)
	reviewer.Reject(mine, "private words").Want(http.StatusSeeOther)
	s.awaitState(id, delivery.Failing)
	s.Stop()
	hook.Answer(0)
	s.Restart()
	s.drain(id)

	var got struct {
		Type string `json:"type"`
		Data struct {
			Event jsontext.Value `json:"event"`
		} `json:"data"`
	}
	messages := hook.Messages()
	testkit.Check(t, json.Unmarshal([]byte(messages[0]), &got))
	event := s.agent.Get("/v1/requests/" + mine + "/event").Body
	if len(messages) != 1 || got.Type != "countersign.request.ended" || string(got.Data.Event) != string(event) || strings.Contains(messages[0], "private words") {
		t.Errorf("got %v, want only %s", messages, event)
	}
}

func TestAHaltedLedgerIsAnnouncedThoughItCannotBeRecorded(t *testing.T) {
	s, room := startSending(t), sinktest.Webhook(t)
	s.add("/admin/notifications", "pager", room.Config, "alerts", "yes")
	_, err := s.SQL().Exec(t.Context(), "UPDATE ledger_head SET checkpoint = 'forged'")
	testkit.Check(t, err)
	s.wantMessage(room, "The ledger is halted")
}
