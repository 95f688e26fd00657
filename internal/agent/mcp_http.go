package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/countersign-desk/countersign/internal/sleep"
)

const (
	sessionHeader   = "Mcp-Session-Id"
	protocolHeader  = "Mcp-Protocol-Version"
	challengeHeader = "Www-Authenticate"
	reconnectPause  = time.Second
	notifyTimeout   = 30 * time.Second
)

// httpUpstream is a server that speaks Streamable HTTP.
type httpUpstream struct {
	url     string
	relay   *relay
	http    *http.Client
	alive   context.Context
	stop    context.CancelFunc
	pending sync.RWMutex // read-locked by each request that awaits its response
	hangUps sync.Map     // of func(notice message) error, by the idKey of such a request

	mu     sync.Mutex
	header http.Header // the user's, then the session and the protocol version too
}

func dialHTTP(endpoint string, header http.Header, r *relay) *httpUpstream {
	// A redirect would carry the user's credentials elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	u := &httpUpstream{url: endpoint, relay: r, http: &http.Client{CheckRedirect: stay}, header: http.Header{}}
	maps.Copy(u.header, header)
	u.alive, u.stop = context.WithCancel(context.Background())
	return u
}

func (u *httpUpstream) send(ctx context.Context, m message) error {
	u.setHeader("Authorization", m.authorization)
	if m.Method == methodCancelled {
		if cancel, ok := u.hangUps.Load(idKey(field(m.Params, "requestId"))); ok {
			return cancel.(func(message) error)(m)
		}
	}
	if !m.isRequest() {
		return u.notify(m)
	}
	ctx, hangUp := context.WithCancel(ctx)
	u.hangUps.Store(idKey(m.ID), func(notice message) error {
		defer hangUp()
		if protocolOf(m) != "" {
			return nil // without sessions, hanging up is how a request is cancelled
		}
		return u.notify(notice)
	})
	u.pending.RLock()
	go func() {
		defer u.pending.RUnlock()
		defer hangUp()
		defer context.AfterFunc(u.alive, hangUp)()
		response, err := u.request(ctx, m)
		if err != nil {
			response = failure(m.ID, codeInternal, err.Error())
		}
		u.hangUps.Delete(idKey(m.ID))
		u.relay.fromServer(response)
	}()
	return nil
}

// notify waits for the server to take m, which keeps it ahead of the next message.
func (u *httpUpstream) notify(m message) error {
	ctx, cancel := context.WithTimeout(u.alive, notifyTimeout)
	defer cancel()
	response, err := u.do(ctx, http.MethodPost, encode(m), u.relay.routing.of(m))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the MCP server answered %s", response.Status)
	}
	if m.Method == "notifications/initialized" {
		go u.listen()
	}
	return nil
}

// request posts m once and returns its response. A broken stream is resumed, never posted again.
func (u *httpUpstream) request(ctx context.Context, m message) (message, error) {
	var reply *message
	each := func(raw []byte) bool {
		if received, err := parseFromServer(raw); err == nil && received.isResponse() {
			received.ID, reply = m.ID, &received
			return false
		}
		u.relay.receive(raw)
		return true
	}
	response, err := u.do(ctx, http.MethodPost, encode(m), u.relay.routing.of(m))
	if err == nil && response.Header.Get(challengeHeader) != "" && response.StatusCode/100 == 4 {
		return u.challenged(m, response), nil
	}
	for err == nil {
		if m.Method == "initialize" {
			u.setHeader(sessionHeader, response.Header.Get(sessionHeader))
		}
		var lastEvent string
		lastEvent, err = readMessages(response, each)
		if reply != nil {
			u.learn(m, *reply)
			return *reply, nil
		}
		if lastEvent == "" || !sleep.For(ctx, reconnectPause) {
			return message{}, errors.Join(fmt.Errorf("the MCP server answered %s without a response", response.Status), err)
		}
		response, err = u.do(ctx, http.MethodGet, nil, http.Header{"Last-Event-Id": {lastEvent}}) //nolint:bodyclose // as above
	}
	return message{}, err
}

// challenged keeps the server's demand for a sign-in, for a client that can meet it.
func (u *httpUpstream) challenged(request message, response *http.Response) message {
	response.Body.Close()
	demand := response.Header.Values(challengeHeader)
	reply := failure(request.ID, codeInternal, fmt.Sprintf("the MCP server answered %s: %s", response.Status, strings.Join(demand, ", ")))
	if u.relay.Team == nil && u.relay.Header.Get("Authorization") == "" {
		reply.challenge = &challenge{response.StatusCode, demand}
	}
	return reply
}

func (u *httpUpstream) learn(request, response message) {
	switch request.Method {
	case "initialize":
		u.setHeader(protocolHeader, textField(response.Result, "protocolVersion"))
	case "tools/list":
		u.relay.routing.learn(response.Result)
	}
}

// listen relays what the server sends unasked, for as long as it offers that stream.
func (u *httpUpstream) listen() {
	resume := http.Header{}
	for ok := true; ok; ok = sleep.For(u.alive, reconnectPause) {
		response, err := u.do(u.alive, http.MethodGet, nil, resume)
		if err != nil {
			continue
		}
		if !isEventStream(response) {
			response.Body.Close()
			return
		}
		lastEvent, err := readMessages(response, func(raw []byte) bool { u.relay.receive(raw); return true })
		if lastEvent != "" {
			resume.Set("Last-Event-Id", lastEvent)
		}
		if err != nil && u.alive.Err() == nil {
			slog.Warn("the MCP server's event stream broke", "error", err)
		}
	}
}

func (u *httpUpstream) do(ctx context.Context, method string, body []byte, extra http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, u.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	u.mu.Lock()
	request.Header = u.header.Clone()
	u.mu.Unlock()
	maps.Copy(request.Header, extra)
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("Content-Type", "application/json")
	response, err := u.http.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		// The model reads this, and the URL may hold a token.
		return nil, fmt.Errorf("reach the MCP server: %w", withURL.Err)
	}
	if err == nil && method == http.MethodPost && response.StatusCode == http.StatusNotFound && request.Header.Get(sessionHeader) != "" {
		u.relay.serverGone(errors.New("the MCP server has ended the session"))
	}
	return response, err
}

func (u *httpUpstream) setHeader(name, value string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if value != "" {
		u.header.Set(name, value)
	}
}

func (u *httpUpstream) close() {
	defer time.AfterFunc(closeGrace, u.stop).Stop()
	u.pending.Lock()
	defer u.pending.Unlock()
	u.mu.Lock()
	hasSession := u.header.Get(sessionHeader) != ""
	u.mu.Unlock()
	if hasSession {
		if response, err := u.do(u.alive, http.MethodDelete, nil, nil); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	}
	u.stop()
	u.relay.serverGone(errors.New("the connection was closed"))
}
