package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// bearer presents a key with each request.
type bearer struct {
	key  string
	next http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.key)
	return b.next.RoundTrip(r)
}

// teamProxy is `mcp --team` over TLS, for two people who are both reviewers too.
type teamProxy struct {
	*testkit.Server
	t             *testing.T
	endpoint      string
	transport     *http.Transport
	first, second *testkit.Caller // in their browsers
}

func startTeamProxy(t *testing.T, upstream ...string) teamProxy {
	s, dir := testkit.Start(t, testkit.NoJobs), t.TempDir()
	s.Publish(bankPolicy)
	s.OpenAgent("teller", "tellers")
	certificate, key := sinktest.Certificate(t)
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "both.pem"), []byte(certificate+key), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(certificate))
	args := []string{"mcp", "--url", s.URL, "--team", "--agent", "teller", "--tls-cert", dir + "/both.pem", "--tls-key", dir + "/both.pem"}
	return teamProxy{
		s, t, listenMCP(t, append(args, upstream...)...), &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
		s.Member("first", "tellers", "reviewer"), s.Member("second", "tellers", "reviewer"),
	}
}

func (p teamProxy) connect(key string) *mcp.ClientSession {
	return connectMCP(p.t, &mcp.StreamableClientTransport{Endpoint: p.endpoint, HTTPClient: &http.Client{Transport: bearer{key, p.transport}}})
}

func (p teamProxy) post(key, body string, headers ...string) testkit.Response {
	caller := p.WithKey(key)
	caller.HTTP.Transport = p.transport
	return caller.Post(p.endpoint, body, headers...)
}

func TestTwoPeopleShareOneMCPProxy(t *testing.T) {
	t.Parallel()
	b, ctx := startBank(t, true), t.Context()
	p := startTeamProxy(t, b.flags()...)
	firstKey := p.first.Login("teller").Key
	first, second := p.connect(firstKey), p.connect(p.second.Login("teller").Key)

	told := make(chan string)
	go func() { told <- callMCP(ctx, first, "transfer", `{}`) }()
	request := p.AwaitPending(1)[0]
	p.first.ApproveEvidence(request, p.second.EvidenceDigest(request)).Want(http.StatusForbidden)
	p.second.Approve(request).Want(http.StatusSeeOther)
	wantTold(t, <-told, "sent to")
	b.wantCancelled(t, p.Server, second)

	_, err := first.ReadResource(ctx, &mcp.ReadResourceParams{URI: "bank://ledger"})
	testkit.Check(t, err)
	wantTold(t, callMCP(ctx, second, "announce", `{}`), "announced with [hidden]")
	wantTold(t, callMCP(ctx, p.connect(p.first.Login("teller").Key), "announce", `{}`), "It has read too much")

	for presented := range b.presented.Range {
		if presented != "Bearer "+bankToken {
			t.Errorf("the server was sent %q", presented)
		}
	}
	p.post(firstKey, rpc("bank/export", "")).WantWords("cannot gate bank/export")
	p.post("", rpc("tools/list", "")).Want(http.StatusUnauthorized)
	p.post("csk_unknown", rpc("tools/list", "")).Want(http.StatusUnauthorized)
	p.post(p.Agent("another").Key, rpc("tools/list", "")).Want(http.StatusForbidden)
}

func TestNobodyReachesAnothersSessionOrTask(t *testing.T) {
	t.Parallel()
	p := startTeamProxy(t, startBank(t, false).flags()...)
	firstKey, secondKey := p.first.Login("teller").Key, p.second.Login("teller").Key
	session := p.connect(firstKey).ID()
	const ping = `{"jsonrpc":"2.0","id":"ping","method":"ping"}`
	p.post(firstKey, ping, "Mcp-Session-Id", session).WantWords(`"result"`)
	p.post(secondKey, ping, "Mcp-Session-Id", session).Want(http.StatusNotFound)

	p.endpoint = listenMCP(t, "mcp", "--url", p.URL, "--team", "--agent", "teller", "--upstream", serveTasks(t))
	p.post(firstKey, rpc("tools/call", `"name":"pay",`)).WantWords(`"taskId":"t1"`)
	p.post(secondKey, rpc("tasks/get", `"taskId":"t1",`)).WantWords("no such task")
	p.post(firstKey, rpc("tasks/get", `"taskId":"t1",`)).WantWords("completed")

	if refused := testkit.Exec(t, "mcp", "--listen", ":0", "--team", "--agent", "teller", "--", "cat"); !strings.Contains(refused.Stderr, "need TLS") {
		t.Errorf("%+v", refused)
	}
}
