package sink_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
)

var receivers = map[sink.Kind]func(testing.TB) *sinktest.Receiver{
	sink.Splunk: sinktest.Splunk, sink.Datadog: sinktest.Datadog, sink.Syslog: sinktest.Syslog, sink.Webhook: sinktest.Webhook,
}

func entries(n, padding int) []sink.Item {
	items := make([]sink.Item, n)
	for i := range items {
		items[i] = sink.Item{
			Type: sink.TypeEntry, Index: int64(i), At: time.Now(), Kind: "audit", Session: `s"]\é`,
			Leaf: fmt.Appendf(nil, `{"n":%d}`, i), Body: fmt.Appendf(nil, `{"record":"marker\u0000%s"}`, strings.Repeat("é", padding/2)),
		}
	}
	return items
}

func upTo(n int64, except ...int64) (indexes []int64) {
	for i := range n {
		if !slices.Contains(except, i) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func deliver(t *testing.T, c sink.Config, items []sink.Item) (int, []sink.Refusal, error) {
	t.Helper()
	stream, err := sink.NewStream(c)
	if err != nil {
		t.Fatal(err)
	}
	return stream.Deliver(t.Context(), items, sink.CheckpointItem(1, "origin\n1\nroot\n"))
}

func TestEachServiceGetsEveryEntryInOrderAndByteForByte(t *testing.T) {
	for kind, start := range receivers {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			r, items := start(t), entries(1100, 1000)
			if done, refused, err := deliver(t, r.Config, items); done != len(items) || refused != nil || err != nil {
				t.Fatal(done, refused, err)
			}
			if !slices.EqualFunc(r.Items(sink.TypeEntry), items, func(got sinktest.Item, want sink.Item) bool {
				return got.Index == want.Index && got.Session == want.Session && string(got.Body) == string(want.Body)
			}) {
				t.Error("what arrived is not what was sent")
			}
		})
	}
}

func TestALargeRecordIsCutAndMarkedAndTheStreamContinues(t *testing.T) {
	for kind, size := range map[sink.Kind]int{sink.Syslog: 300_000, sink.Splunk: 1_200_000, sink.Datadog: 1_200_000} {
		r, items := receivers[kind](t), entries(3, 0)
		items[1] = entries(2, size)[1]
		_, _, err := deliver(t, r.Config, items)
		if got := r.Items(sink.TypeEntry); err != nil || len(got) != 3 || !got[1].Truncated || got[1].Leaf == nil || got[2].Truncated {
			t.Errorf("%s: %d entries, %v", kind, len(got), err)
		}
	}
}

func TestARefusedEntryIsSetAsideAndNoOtherIsSentTwice(t *testing.T) {
	for _, kind := range []sink.Kind{sink.Splunk, sink.Datadog, sink.Webhook} {
		r := receivers[kind](t)
		r.Refuse(func(it sinktest.Item) bool { return it.Index == 30 || it.Index == 99 })
		done, refused, err := deliver(t, r.Config, entries(100, 0))
		if done != 100 || err != nil || len(refused) != 2 || refused[0].Index != 30 || strings.Contains(refused[0].Reason, "marker") {
			t.Errorf("%s: done %d, refused %v, %v", kind, done, refused, err)
		}
		if got := r.Indexes(); !slices.Equal(got, upTo(100, 30, 99)) {
			t.Errorf("%s got %v", kind, got)
		}
	}
}

func TestAnswersDecideWhatHappensNext(t *testing.T) {
	for _, c := range []struct {
		kind   sink.Kind
		status int
		body   string
		want   sink.Verdict
	}{
		{sink.Splunk, 400, `{"code":7}`, sink.Pause},
		{sink.Splunk, 400, `{"code":10}`, sink.Pause},
		{sink.Splunk, 400, `{"code":6,"invalid-event-number":0}`, sink.Pause}, // of every batch
		{sink.Splunk, 403, `{"code":4}`, sink.Pause},
		{sink.Splunk, 503, `{"code":9}`, sink.Retry},
		{sink.Splunk, 429, `{"code":26}`, sink.Retry},
		{sink.Splunk, 200, `<html>Sign in</html>`, sink.Pause},
		{sink.Datadog, 408, "", sink.Retry},
		{sink.Datadog, 403, "", sink.Pause},
		{sink.Webhook, 502, "", sink.Retry},
		{sink.Webhook, 410, "", sink.Disable},
		{sink.Webhook, 400, "", sink.Pause}, // it refuses everything, so no entry is to blame
		{sink.Webhook, 307, "", sink.Pause},
	} {
		r := receivers[c.kind](t)
		r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
			if req.URL.Path == "/elsewhere" {
				t.Error("a redirect was followed")
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
			return true
		})
		done, refused, err := deliver(t, r.Config, entries(4, 0))
		if done != 0 || refused != nil || err == nil || sink.FailureOf(err).Verdict != c.want {
			t.Errorf("%+v: done %d, refused %v, %#v", c, done, refused, err)
		}
	}
}

func TestDatadogIndexesADayOldBacklog(t *testing.T) {
	r, items := sinktest.Datadog(t), entries(48, 0)
	for i := range items {
		items[i].At = time.Now().Add(time.Duration(i-47) * 30 * time.Minute)
	}
	if _, _, err := deliver(t, r.Config, items); err != nil || !slices.Equal(r.Indexes(), upTo(48)) {
		t.Error(r.Indexes(), err)
	}
}

func TestSplunkIsAskedUntilItHasIndexed(t *testing.T) {
	r := sinktest.Splunk(t)
	var asked atomic.Int32
	r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		switch {
		case len(req.Header.Get("X-Splunk-Request-Channel")) != 36:
			w.WriteHeader(http.StatusBadRequest)
		case req.URL.Path == "/services/collector/ack":
			fmt.Fprintf(w, `{"acks":{"0":%v}}`, asked.Add(1) == 2)
		default:
			fmt.Fprint(w, `{"code":0,"ackId":0}`)
		}
		return true
	})
	if done, _, err := deliver(t, r.Config, entries(1, 0)); done != 1 || err != nil || asked.Load() != 2 {
		t.Errorf("done %d after %d questions, %v", done, asked.Load(), err)
	}
}

func TestSyslogNoticesAReceiverThatHangsUpMidway(t *testing.T) {
	r := sinktest.Syslog(t)
	r.Refuse(func(it sinktest.Item) bool { return it.Index == 5 })
	if done, _, err := deliver(t, r.Config, entries(200, 1000)); done != 0 || err == nil {
		t.Errorf("done %d, %v", done, err)
	}
}

func TestSyslogNoticesAProxyWithNothingBehindIt(t *testing.T) {
	if done, _, err := deliver(t, sinktest.EmptyProxy(t), entries(3, 0)); done != 0 || err == nil {
		t.Errorf("done %d, %v", done, err)
	}
}

func TestSyslogRefusesAnUnknownCertificate(t *testing.T) {
	r := sinktest.Syslog(t)
	r.Config.CA, _ = sinktest.Certificate(t)
	if _, _, err := deliver(t, r.Config, entries(1, 0)); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Error(err)
	}
}

func TestAWebhookKeepsItsIDAcrossRetriesAndSignsWithEachSecret(t *testing.T) {
	r, items := sinktest.Webhook(t), entries(3, 0)
	r.Config.Secret = sink.NewWebhookSecret() + " " + r.Config.Secret
	ids := make(chan string, 2)
	r.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
		ids <- req.Header.Get("webhook-id")
		return false
	})
	for range 2 {
		if _, _, err := deliver(t, r.Config, items); err != nil {
			t.Fatal(err)
		}
	}
	if first, second := <-ids, <-ids; first != second {
		t.Error(first, second)
	}
}

// These are refused as they are read. No connection is made.
func TestBadSettingsAreRefusedByName(t *testing.T) {
	for want, c := range map[string]sink.Config{
		"link-local":         {Kind: sink.Splunk, URL: "http://169.254.169.254/", Secret: "t"},
		"metadata address":   {Kind: sink.Syslog, URL: "[fe80::1]:6514"},
		"must use TLS":       {Kind: sink.Datadog, URL: "http://203.0.113.5", Secret: "t"},
		"starts with https":  {Kind: sink.Webhook, URL: "file:///etc/passwd"},
		"user name":          {Kind: sink.Splunk, URL: "https://a:b@siem.example", Secret: "t"},
		"HEC token":          {Kind: sink.Splunk, URL: "https://siem.example", Secret: "t\r\nX: y"},
		"24 to 64":           {Kind: sink.Webhook, URL: "https://siem.example", Secret: "whsec_c2hvcnQ="},
		"PEM":                {Kind: sink.Syslog, URL: "siem.example", CA: "nonsense"},
		"kind of a destinat": {Kind: sink.Slack, URL: "https://siem.example"},
	} {
		if _, err := sink.NewStream(c); !errors.Is(err, sink.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
