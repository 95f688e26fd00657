package sink_test

import (
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
)

func notify(t *testing.T, c sink.Config, to string, n int, title string) error {
	t.Helper()
	channel, err := sink.NewChannel(c)
	if err != nil {
		t.Fatal(err)
	}
	m := sink.Message{To: to, Home: "https://desk.example/requests"}
	for range n {
		m.Notices = append(m.Notices, sink.Notice{Topic: sink.TopicNew, Title: title, Agent: title, URL: m.Home + "/req_1"})
	}
	return channel.Notify(t.Context(), m)
}

func TestHostileNamesStayTextAndABurstFitsOneMessage(t *testing.T) {
	title := "<!channel> [x](https://evil.example)\r\nBcc: a@evil.example\u202e\xff" + strings.Repeat("&", 5000)
	for _, r := range []*sinktest.Receiver{sinktest.Slack(t), sinktest.Teams(t), sinktest.Mail(t)} {
		if err := notify(t, r.Config, "reviewer@example.com", 500, title); err != nil {
			t.Fatal(r.Config.Kind, err)
		}
		got := strings.ReplaceAll(r.Messages()[0], "=\n", "") // mail folds long lines
		for text, want := range map[string]bool{
			"500 new requests": true, "And 490 more": true, "https://desk.example/requests/req_1": true,
			"https://evil": false, "\nBcc": false, "\u202e": false,
		} {
			if strings.Contains(got, text) != want {
				t.Errorf("%s: has %q is %v in %s", r.Config.Kind, text, !want, got)
			}
		}
	}
}

func TestAFailureNeverShowsASecretURL(t *testing.T) {
	c := sinktest.Slack(t).Config
	c.URL = strings.Replace(c.URL, "http:", "https:", 1) // the stand-in speaks no TLS
	if err := notify(t, c, "", 1, "t"); err == nil || strings.Contains(err.Error(), sinktest.HookPath) {
		t.Error(err)
	}
}

func TestMailTellsARecipientsFaultFromTheRelays(t *testing.T) {
	relay := sinktest.Mail(t)
	relay.AnswerMailbox("full@example.com", 452)
	c := relay.Config
	for to, want := range map[string]sink.Verdict{"unknown@example.com": sink.Refuse, "full@example.com": sink.Postpone, "a\r\nb": sink.Refuse} {
		if err := notify(t, c, to, 1, "t"); err == nil || sink.FailureOf(err).Verdict != want {
			t.Errorf("%q: %#v", to, err)
		}
	}
	c.URL = strings.Replace(c.URL, "smtp+plain", "smtp", 1)
	if err := notify(t, c, "reviewer@example.com", 1, "t"); err == nil || !strings.Contains(err.Error(), "STARTTLS") {
		t.Errorf("a relay without STARTTLS: %v", err)
	}
}
