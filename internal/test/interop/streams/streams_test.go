//go:build interop

// Package streams delivers to receivers that other people wrote.
package streams

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/interop/peers"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	testkit.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// streamTo runs the real program with a destinations file, on a ledger that has a 300 kB record in its midst.
func streamTo(t *testing.T, destinations string) (size, large int64) {
	s := testkit.Start(t)
	agent := s.Agent("log", identity.ScopeIngest)
	record := func(reason string) string {
		return `{"timestamp":"2025-01-29T10:23:47Z","hook_type":"PRE_OUTPUT","session_id":"sé\"]","decision":"ALLOW","reason":"` + reason + "\"}\n"
	}
	small := strings.Repeat(record(`two\nlines \u0000 🙂`), 3000)
	var answer struct {
		First int64 `json:"first_index"`
		Last  int64 `json:"last_index"`
	}
	agent.Post("/v1/records", small+record(strings.Repeat("é", 150_000))+small).Want(http.StatusOK).Decode(&answer)
	s.Spawn("--destinations", write(t, "destinations.yaml", destinations))
	return answer.Last + 1, answer.First + 3000
}

// received waits for size entries and a checkpoint in a file of lines "MILLISECONDS JSON".
func received(t *testing.T, path string, size int64) (entries []sinktest.Item) {
	var text []byte
	testkit.Eventually(t, "a checkpoint arrives", func() bool {
		time.Sleep(200 * time.Millisecond)
		text, _ = os.ReadFile(path) // it may not be there yet
		return strings.Contains(string(text), `"type":"checkpoint"`) && text[len(text)-1] == '\n'
	})
	for line := range strings.Lines(string(text)) {
		stamp, message, _ := strings.Cut(line, " ")
		var it sinktest.Item
		testkit.Check(t, json.Unmarshal([]byte(strings.TrimPrefix(message, "\ufeff")), &it))
		if it.Type != sink.TypeEntry {
			continue
		}
		leaf, err := ledger.ParseLeaf(it.Leaf)
		testkit.Check(t, err)
		millis, _ := strconv.ParseInt(stamp, 10, 64)
		if it.Index != int64(len(entries)) || leaf.RecordedAt.Sub(time.UnixMilli(millis)).Abs() > time.Millisecond {
			t.Fatalf("in place %d came entry %d, recorded at %v and dated %s", len(entries), it.Index, leaf.RecordedAt, stamp)
		}
		entries = append(entries, it)
	}
	if int64(len(entries)) < size || entries[size-1].Session != `sé"]` {
		t.Fatalf("%d entries of %d arrived", len(entries), size)
	}
	return entries
}

func TestSplunkHEC(t *testing.T) {
	program := filepath.Join(t.TempDir(), "hec")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-C", "testdata/hec", "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("build the receiver: %v\n%s", err, out)
	}
	address, output := testkit.FreeAddress(t), write(t, "events", "")
	peers.Serve(t, exec.Command(program, address, output), address)
	t.Setenv("HEC_TOKEN", "00000000-0000-0000-0000-000000000001")

	size, large := streamTo(t, fmt.Sprintf("- {name: hec, kind: splunk, url: 'http://%s', secret_env: HEC_TOKEN}", address))
	if it := received(t, output, size)[large]; len(it.Body) < 300_000 {
		t.Errorf("the large record arrived with %d bytes", len(it.Body))
	}
}

// installDebian installs packages unless a file matches pattern. Only root can.
func installDebian(t *testing.T, pattern, packages string) {
	if found, _ := filepath.Glob(pattern); found == nil {
		install := "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends " + packages
		if out, err := exec.CommandContext(t.Context(), "sh", "-c", install).CombinedOutput(); err != nil {
			t.Fatalf("this test needs the Debian packages %s: %v\n%s", packages, err, out)
		}
	}
}

func TestNettyOverTLS13WithAPinnedCertificate(t *testing.T) {
	installDebian(t, "/usr/share/java/netty-handler.jar", "libnetty-java")
	installDebian(t, "/usr/bin/javac", "default-jdk-headless")
	var jars []string
	for _, part := range []string{"buffer", "codec", "common", "handler", "resolver", "transport"} {
		jars = append(jars, "/usr/share/java/netty-"+part+".jar")
	}
	certificate, key := sinktest.Certificate(t)
	output, address := write(t, "messages", ""), testkit.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	peers.Serve(t, exec.Command("java", "-cp", strings.Join(jars, ":"), "testdata/Receiver.java",
		port, write(t, "cert.pem", certificate), write(t, "key.pem", key), output), address)

	block, _ := pem.Decode([]byte(certificate))
	size, _ := streamTo(t, fmt.Sprintf("- {name: netty, kind: syslog, url: 'tls://%s', pin: '%x'}", address, sha256.Sum256(block.Bytes)))
	received(t, output, size) // a batch that came twice would be out of place
}

func TestRsyslogWithAClientCertificate(t *testing.T) {
	const rsyslogd = "/usr/sbin/rsyslogd"
	installDebian(t, "/usr/lib/*/rsyslog/lmnsd_gtls.so", "rsyslog rsyslog-gnutls")
	certificate, key := sinktest.Certificate(t)
	certificateFile, output, address := write(t, "cert.pem", certificate), write(t, "messages", ""), testkit.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	config := write(t, "rsyslog.conf", fmt.Sprintf(`
global(DefaultNetstreamDriver="gtls" DefaultNetstreamDriverCAFile=%q DefaultNetstreamDriverCertFile=%[1]q DefaultNetstreamDriverKeyFile=%q)
module(load="imtcp" StreamDriver.Name="gtls" StreamDriver.Mode="1" StreamDriver.AuthMode="x509/certvalid")
template(name="line" type="string" string="%%timereported:::date-unixtimestamp%%%%timereported:::date-subseconds%% %%msg%%\n")
ruleset(name="ledger") { if $app-name == "countersign" then action(type="omfile" file=%q template="line") }
input(type="imtcp" address="127.0.0.1" port=%q ruleset="ledger")
`, certificateFile, write(t, "key.pem", key), output, port))
	peers.Serve(t, exec.Command(rsyslogd, "-n", "-f", config, "-i", filepath.Join(t.TempDir(), "pid")), address)
	t.Setenv("SYSLOG_CLIENT", certificate+key)

	size, large := streamTo(t, fmt.Sprintf("- {name: syslog, kind: syslog, url: 'tls://%s', ca_file: %q, secret_env: SYSLOG_CLIENT}", address, certificateFile))
	if entries := received(t, output, size); !entries[large].Truncated || entries[large+1].Truncated {
		t.Error("the cut is not marked on the large record alone")
	}
	if err := sink.SendTestItem(t.Context(), sink.Config{Kind: sink.Syslog, URL: address, CA: certificate}); err == nil {
		t.Error("rsyslog turned away a sender without a certificate, and that counted as delivered")
	}
}

func TestMailpitOverTLSWithAPassword(t *testing.T) {
	mailpit := filepath.Join(peers.Conda(t, "mailpit=1.30.1"), "bin", "mailpit")
	for scheme, flag := range map[string]string{"smtp": "--smtp-require-starttls", "smtps": "--smtp-require-tls"} {
		t.Run(scheme, func(t *testing.T) {
			certificate, key := sinktest.Certificate(t)
			relay, web := testkit.FreeAddress(t), testkit.FreeAddress(t)
			cmd := exec.Command(mailpit, "--smtp", relay, "--listen", web, "--disable-version-check", "--smtp-disable-rdns", flag,
				"--database", filepath.Join(t.TempDir(), "mail.db"), "--smtp-auth-file", write(t, "users", "desk:open-sesame\n"),
				"--smtp-tls-cert", write(t, "cert.pem", certificate), "--smtp-tls-key", write(t, "key.pem", key))
			peers.Serve(t, cmd, web)

			s := testkit.Start(t)
			s.Publish("default: require_approval")
			s.SignIn("reviewer")
			s.SignIn("admin").Submit("/admin/notifications", "kind", "email", "name", "mail", "url", scheme+"://"+relay, "ca", certificate,
				"from", "Countersign <desk@example.com>", "username", "desk", "secret", "open-sesame").Want(http.StatusSeeOther)
			request := s.Agent("support").Ask("s-1", "rembourser_é", `{"note":"zq9marker"}`).Request

			inbox := testkit.NewCaller(t, "http://"+web)
			testkit.Eventually(t, "mail arrives", func() bool { return inbox.Get("/api/v1/message/latest").Status == http.StatusOK })
			letter := inbox.Get("/api/v1/message/latest")
			if text := letter.Text("Text"); !strings.Contains(text, request.URL) || !strings.Contains(text, "rembourser_é") || strings.Contains(text, "zq9marker") {
				t.Errorf("the letter reads: %s", text)
			}
			if letter.Text("Subject") != "Countersign: 1 new request" || !strings.Contains(string(letter.Body), `"Address":"reviewer@example.com"`) {
				t.Errorf("the letter is %s", letter.Body)
			}
		})
	}
}

func TestWebhooksVerifyWithTheJavaScriptLibraryToo(t *testing.T) {
	address, output := testkit.FreeAddress(t), write(t, "items", "")
	t.Setenv("WEBHOOK_SECRET", sink.NewWebhookSecret())
	script := peers.Script(t, peers.NPM(t, "standardwebhooks@1.0.0"), "testdata/webhook.mjs")
	peers.Serve(t, exec.Command("node", script, address, output), address)

	size, large := streamTo(t, fmt.Sprintf("- {name: hook, kind: webhook, url: 'http://%s/in', secret_env: WEBHOOK_SECRET}", address))
	if it := received(t, output, size)[large]; len(it.Body) < 300_000 {
		t.Errorf("the large record arrived with %d bytes", len(it.Body))
	}
	if err := sink.SendTestItem(t.Context(), sink.Config{Kind: sink.Webhook, URL: "http://" + address, Secret: sink.NewWebhookSecret()}); err == nil {
		t.Error("the library took another secret's signature")
	}
}
