//go:build interop

package agents

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func testReviewersWords(t *testing.T, p program) {
	w := newShop(t, p, turn{call("a", "refund", 701, 20), call("b", "refund", 702, 30)})
	w.want("start", "paused")
	approved, revoked, reviewer := w.request(2, 701), w.request(2, 702), w.SignIn("reviewer")
	reviewer.Decide(approved, "approve", "confirm", "yes", "comment", "Tell them it takes a week.").Want(http.StatusSeeOther)
	w.approve(revoked)
	reviewer.Submit("/requests/"+revoked+"/revoke", "comment", "It is a fraud.").Want(http.StatusSeeOther)
	w.want("resume", "refund of 701 done", "Tell them it takes a week", "It is a fraud")
	w.wantRan("refund 701 20")
}

// testCommand has a tool that updates the state, under a redact rule that finds nothing and then something.
func testCommand(t *testing.T, p program) {
	newShop(t, p, turn{call("a", "note", 701, 0)}).want("start", "noted ACCT701", "the state was updated")
	w := newShop(t, p, turn{call("a", "note", 666, 0)})
	out := testkit.Finish(t, p.command(t, w.dir, w.agent, "start"))
	if !strings.Contains(out.Stdout, "noted [REDACTED]\nthe state was updated") || strings.Contains(out.Stdout, "ACCT666") {
		t.Errorf("%+v", out)
	}
}

func testException(t *testing.T, p program) {
	w := newShop(t, p, turn{call("a", "crash", 701, 0)}, turn{call("b", "lookup", 702, 0)})
	w.want("start", "the printer is on fire", "lookup of 702 done")
	w.Agent("auditor", "read").Get("/v1/records?hook_type=POST_TOOL_RESPONSE&tool=crash").WantWords(`"error"`)
}

func testNamespace(t *testing.T, p program) {
	payslip := call("a", "lookup", 701, 0)
	payslip["namespace"] = "payroll"
	w := newShop(t, p, turn{payslip, call("b", "lookup", 702, 0)})
	w.want("start", "Pay is private", "lookup of 702 done")
	w.wantRan("lookup 702 0")
}

// testAgentAsTool delegates, which needs approval, to an agent whose refund needs one too.
func testAgentAsTool(t *testing.T, p program) {
	w := newShop(t, p, turn{{"id": "a", "name": "delegate", "arguments": `{"input":"Refund 900"}`}})
	w.want("start", "paused")
	w.approve(w.AwaitPending(1)[0])
	w.want("resume", "paused")
	w.approve(w.request(1, 900))
	w.want("resume", "refund of 900 done")
	w.wantRan("refund 900 9")
	records := string(w.Agent("auditor", "read").Get("/v1/records?tool=delegate").Body)
	for _, hook := range []string{"PRE_TOOL_CALL", "POST_TOOL_RESPONSE"} {
		if n := strings.Count(records, `"hook_type":"`+hook+`"`); n != 1 {
			t.Errorf("%d records of %s", n, hook)
		}
	}
}

// testProxy names the server so that only the proxy can find it: the name is reserved, and has no address.
func testProxy(t *testing.T, p program) {
	const name = "countersign.invalid"
	w := newShop(t, p)
	target, err := url.Parse(w.URL)
	testkit.Check(t, err)
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(target))
	certificate, key := sinktest.Certificate(t, name)
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	testkit.Check(t, err)
	front.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	front.StartTLS()
	defer front.Close()
	authority := filepath.Join(w.dir, "authority.pem")
	testkit.Check(t, os.WriteFile(authority, []byte(certificate), 0o600))

	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != name+":443" || r.Header.Get("Proxy-Authorization") != "Basic bWU6cEBzcw==" {
			rw.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		tunnels.Add(1)
		splice(rw, front.Listener.Addr().String())
	}))
	defer proxy.Close()

	cmd := p.command(t, w.dir, w.agent, "start")
	cmd.Env = append(cmd.Env, "COUNTERSIGN_URL=https://"+name, "NODE_EXTRA_CA_CERTS="+authority, "SSL_CERT_FILE="+authority,
		"HTTPS_PROXY=http://me:p%40ss@"+proxy.Listener.Addr().String(), "https_proxy=", "NO_PROXY=example.com", "no_proxy=")
	process := testkit.Spawn(t, cmd)
	w.approve(w.request(1, 9007199254740993))
	if process.Await("(refund of 9007199254740993 done)"); tunnels.Load() == 0 {
		t.Error("the proxy was not used")
	}
}

func splice(w http.ResponseWriter, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client) // ends when either hangs up
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}
