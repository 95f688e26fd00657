package sink_test

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
)

func sendTest(t *testing.T, c sink.Config) error {
	if c.Kind == sink.Slack || c.Kind == sink.Teams || c.Kind == sink.Email {
		return sink.SendTestMessage(t.Context(), c, "admin@example.com", "/")
	}
	return sink.SendTestItem(t.Context(), c)
}

func wantPause(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || sink.FailureOf(err).Verdict != sink.Pause || !strings.Contains(err.Error(), words) {
		t.Errorf("got %#v, want a pause for %q", err, words)
	}
}

func answering(t *testing.T, status int, contentType, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("ETag", `"0cc175b9c0f1b6a831c399e269772661"`)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOnlyTheServicesOwnSuccessIsDelivery(t *testing.T) {
	const all = "splunk datadog slack teams webhook"
	for _, c := range []struct {
		status                     int
		contentType, body, takenBy string
	}{
		{200, "text/html", "\ufeff\n<!doctype html><title>Sign in</title>", ""},
		{202, "application/octet-stream", "<html>Queued</html>", ""},
		{200, "application/xhtml+xml", `<?xml version="1.0"?><html/>`, ""},
		{200, "text/html", "ok", "slack webhook"},
		{200, "application/json", `{"text":"HEC is healthy","code":17}`, "webhook"},
		{200, "application/json", `{"text":"Success","code":0}`, "splunk webhook"},
		{200, "text/plain", "", "webhook"},
		{202, "application/json", "{}", "datadog teams webhook"},
	} {
		url := answering(t, c.status, c.contentType, c.body)
		for kind := range strings.FieldsSeq(all) {
			err := sendTest(t, sink.Config{Kind: sink.Kind(kind), URL: url, Secret: sink.NewWebhookSecret()})
			if !strings.Contains(c.takenBy, kind) {
				wantPause(t, err, "Something else answers")
			} else if err != nil {
				t.Errorf("%s, %+v: %v", kind, c, err)
			}
		}
	}
}

// overTLS serves handler under a certificate, and returns that in PEM form.
func overTLS(t *testing.T, handler http.HandlerFunc) (address, certificate string) {
	certificate, key := sinktest.Certificate(t)
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), certificate
}

func TestAWebServerIsNoSyslogReceiver(t *testing.T) {
	address, certificate := overTLS(t, http.NotFound)
	if err := sendTest(t, sink.Config{Kind: sink.Syslog, URL: address, CA: certificate}); err == nil {
		t.Error("its 400 counted as delivery")
	}
}

func TestSyslogNeedsNoAnswerToItsCloseNotify(t *testing.T) {
	r := sinktest.HalfClosingSyslog(t)
	if done, _, err := deliver(t, r.Config, entries(50, 100)); done != 50 || err != nil || len(r.Indexes()) != 50 {
		t.Errorf("done %d, arrived %d, %v", done, len(r.Indexes()), err)
	}
}

func TestAPinTrustsOneCertificateWhateverItsNames(t *testing.T) {
	address, certificate := overTLS(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"code":0}`) })
	block, _ := pem.Decode([]byte(certificate))
	sum := sha256.Sum256(block.Bytes)
	pin, other := fmt.Sprintf("%x", sum), strings.Repeat("ab", 32)
	splunk := func(ca, pin string) error {
		return sendTest(t, sink.Config{Kind: sink.Splunk, URL: "https://" + strings.Replace(address, "127.0.0.1", "localhost", 1), Secret: "t", CA: ca, Pin: pin})
	}
	wantPause(t, splunk(certificate, ""), pin) // it does not name localhost
	wantPause(t, splunk("", other), "not the pinned one")
	for _, spelling := range []string{pin, other + " " + pin, fmt.Sprintf("% X", sum), "sha256 Fingerprint=" + strings.ReplaceAll(fmt.Sprintf("% X\r\n", sum), " ", ":")} {
		if err := splunk("", spelling); err != nil {
			t.Errorf("%q: %v", spelling, err)
		}
	}
	for _, c := range [][2]string{{"", pin[:40]}, {"", ":"}, {certificate, pin}} {
		if err := splunk(c[0], c[1]); !errors.Is(err, sink.ErrConfig) {
			t.Errorf("%q: %v", c[1], err)
		}
	}
}

func TestSplunkThatDoesNotAcknowledgeFailsEarlyAndIsNotSentTheBatchAgain(t *testing.T) {
	r, items := sinktest.Splunk(t), entries(3, 0)
	var posts atomic.Int32
	var indexed atomic.Bool
	r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		if req.URL.Path == "/services/collector/ack" {
			fmt.Fprintf(w, `{"acks":{"1":%v}}`, indexed.Load())
		} else {
			fmt.Fprintf(w, `{"code":0,"ackId":%d}`, posts.Add(1))
		}
		return true
	})
	stream, err := sink.NewStream(r.Config)
	if err != nil {
		t.Fatal(err)
	}
	stream.AwaitAcksFor(100 * time.Millisecond)
	if done, _, err := stream.Deliver(t.Context(), items, items[0]); done != 0 || err == nil || sink.FailureOf(err).Verdict != sink.Retry {
		t.Fatal(done, err)
	}
	indexed.Store(true)
	if done, _, err := stream.Deliver(t.Context(), items, items[0]); done != 3 || err != nil || posts.Load() != 1 {
		t.Errorf("done %d after %d posts, %v", done, posts.Load(), err)
	}
}

func TestMailSignsInWithAnOAuthToken(t *testing.T) {
	var issued atomic.Int32
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if req.FormValue("grant_type") != "client_credentials" || req.FormValue("client_id") != "desk" || req.FormValue("client_secret") != "right" ||
			req.FormValue("scope") != "https://outlook.office365.com/.default" {
			http.Error(w, `{"error":"invalid_client","error_description":"marker"}`, http.StatusUnauthorized)
			return
		}
		issued.Add(1)
		fmt.Fprint(w, `{"access_token":"the-token","token_type":"Bearer","expires_in":3599}`)
	}))
	defer tokens.Close()
	r := sinktest.OAuthMail(t, "the-token")
	r.Config.TokenURL, r.Config.ClientID, r.Config.Secret = tokens.URL, "desk", "wrong"
	err := sendTest(t, r.Config)
	if wantPause(t, err, "gave no token. The service answered 401"); strings.Contains(fmt.Sprint(err), "marker") {
		t.Errorf("the answer is quoted: %v", err)
	}

	r.Config.Secret = "right"
	channel, err := sink.NewChannel(r.Config)
	for range 2 {
		err = errors.Join(err, channel.Notify(t.Context(), sink.Message{To: "admin@example.com"}))
	}
	if err != nil || len(r.Messages()) != 2 || issued.Load() != 1 {
		t.Errorf("%d letters on %d tokens, %v", len(r.Messages()), issued.Load(), err)
	}
	r.Config.Username = "other@example.com"
	wantPause(t, sendTest(t, r.Config), "535")
}
