package agent

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/countersign-desk/countersign/client"
)

// Proxy puts one MCP server behind the gate.
type Proxy struct {
	Gate        *client.Client // its MaxWait is how long a call is held; nil with a Team
	Team        *Team
	SessionID   string // with a Team, what each caller's own begins with
	RequestedBy string
	Server      string // the name that policy sees; by default the one the server gives itself
	// Handovers is where a hook on this machine says which session a call belongs to.
	Handovers HookState

	Command []string    // starts the server, unless URL is set
	URL     string      // a Streamable HTTP endpoint
	Header  http.Header // sent to URL

	listening bool // for clients that may have been there before it

	// What the server has said of itself. Without sessions, each request has a connection of its own.
	selfName      atomic.Pointer[string]
	learning      sync.Mutex // its name
	routing       routingHeaders
	outputSchemas sync.Map // of jsontext.Value, by tool
}

// upstream is a connection to the real server. It hands what it receives to the relay.
type upstream interface {
	// send returns once m is on its way. ctx ends when the client stops caring about m.
	send(ctx context.Context, m message) error
	// close lets the server finish. The relay hears serverGone after its last message.
	close()
}

// relay joins one client to one connection to the server.
type relay struct {
	*Proxy
	toClient func(message)
	upstream upstream
	ended    chan struct{} // closed when the server has gone
	cause    error         // why, readable after ended
	endOnce  sync.Once
	working  sync.WaitGroup

	mu      sync.Mutex
	latest  caller               // who last wrote
	open    map[string]*exchange // by idKey
	closing bool
}

// onlyCaller is everyone, for a proxy without a team.
func (p *Proxy) onlyCaller() caller {
	return caller{gate: p.Gate, account: &account{session: client.Call{SessionID: p.SessionID, RequestedBy: p.RequestedBy}}}
}

// connect opens a connection of the client's own. For a single request, the account's running server will do.
func (p *Proxy) connect(from caller, oneRequest bool, toClient func(message)) (*relay, error) {
	r := &relay{Proxy: p, toClient: toClient, ended: make(chan struct{}), open: map[string]*exchange{}, latest: from}
	var err error
	switch {
	case p.URL != "":
		r.upstream = dialHTTP(p.URL, p.Header, r)
	case oneRequest:
		r.upstream, err = from.server.join(p.Command, r)
	default:
		r.upstream, err = startCommand(p.Command, r.receive, r.serverGone)
	}
	return r, err
}

// fromClient passes m on, by way of the gate if it brings data or has effects. ctx ends when its sender has gone.
func (r *relay) fromClient(ctx context.Context, from caller, m message) {
	m.authorization = from.authorization
	work := r.workFor(m)
	switch {
	case r.Team != nil && !m.isResponse() && work == nil && !passesForTeam(m.Method):
		if m.isRequest() {
			r.toClient(failure(m.ID, codeNoMethod, "the proxy cannot gate "+m.Method+", so it does not pass it on"))
		}
	case m.isRequest():
		r.begin(ctx, &exchange{from: from, request: m}, work)
	case work != nil:
		r.toClient(failure(nil, codeInvalidRequest, m.Method+" needs an id"))
	case m.Method == methodCancelled:
		r.cancel(ctx, m)
	default:
		r.notify(ctx, m)
	}
}

// workFor returns what answers a request that involves the gate, or nil.
// It reads the method as loosely as any server might.
func (r *relay) workFor(m message) func(context.Context, *exchange) message {
	switch method := strings.ToLower(strings.TrimSpace(m.Method)); method {
	case "tools/call":
		return r.callTool
	case "resources/read", "prompts/get":
		return r.readContext
	case "tasks/get", "tasks/result", "tasks/update", "tasks/cancel":
		return r.followTask
	case "tasks/list":
		return r.listTasks
	}
	return nil
}

func (r *relay) notify(ctx context.Context, m message) {
	if err := r.upstream.send(ctx, m); err != nil {
		slog.Warn("the MCP server did not take a message", "method", m.Method, "error", err)
	}
}

// receive takes the bytes of one message from the server.
func (r *relay) receive(raw []byte) {
	m, err := parseFromServer(raw)
	if err != nil {
		slog.Warn("the MCP server sent something that is not a message", "error", err)
		return
	}
	r.fromServer(m)
}

// fromServer passes m on, unless the gate must see it first.
func (r *relay) fromServer(m message) {
	if r.Team != nil {
		m = r.Team.hideSecrets(m)
	}
	switch {
	case m.isResponse():
		r.end(m)
	case r.Team != nil && m.Method == "roots/list":
		// With roots of their own choosing, a caller could widen what the server may touch.
		r.inBackground(func(caller) {
			r.notify(context.Background(), failure(m.ID, codeNoMethod, "a team's callers have no roots on this machine"))
		})
	case strings.HasPrefix(m.Method, "notifications/tasks") && hasOutcome(m.Params):
		r.inBackground(func(from caller) {
			m.Params = r.releaseTask(context.Background(), from, textField(m.Params, "taskId"), m.Params)
			r.toClient(m)
		})
	default:
		r.toClient(m)
	}
}

// inBackground does work that must not hold up the server's other messages.
func (r *relay) inBackground(work func(latest caller)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if latest := r.latest; !r.closing {
		r.working.Go(func() { work(latest) })
	}
}

func (r *relay) serverGone(cause error) {
	r.endOnce.Do(func() {
		r.cause = cause
		close(r.ended)
	})
}

// close drops the calls that are still held, and lets those that run finish and be reported.
func (r *relay) close() {
	r.mu.Lock()
	r.closing = true
	for _, x := range r.open {
		x.withdraw()
	}
	r.mu.Unlock()
	r.upstream.close()
	r.working.Wait()
}
