package agent

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// maxSessions bounds the servers that one member of a team can have running.
const maxSessions = 32

// httpFront serves clients over Streamable HTTP, each with a connection of its own to the server.
type httpFront struct {
	proxy    *Proxy
	everyone caller // without a team
	stopping context.Context
	open     sync.WaitGroup
	sessions sync.Map // Mcp-Session-Id → *httpSession
}

// Listen takes any address but loopback only for a team, and then only with a certificate.
func (p *Proxy) Listen(address string, certificate *tls.Certificate) (net.Listener, error) {
	switch local := isLocal("//" + address); {
	case !local && p.Team == nil:
		return nil, fmt.Errorf("%s is not a loopback address such as 127.0.0.1:8765, and without --team the proxy does not authenticate its clients", address)
	case !local && certificate == nil:
		return nil, fmt.Errorf("%s is not a loopback address, so credentials need TLS: give --tls-cert and --tls-key", address)
	case certificate != nil:
		return tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12})
	}
	return net.Listen("tcp", address)
}

// ServeStreamable serves clients on listener until ctx ends.
func (p *Proxy) ServeStreamable(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	p.listening = true
	front := &httpFront{proxy: p, everyone: p.onlyCaller(), stopping: ctx}
	if p.Team != nil {
		p.Team.learnSecrets(p.Header)
	}
	defer front.stopServers()
	defer front.open.Wait()
	defer stop()
	server := &http.Server{Handler: front, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (f *httpFront) stopServers() {
	var stopping sync.WaitGroup
	stopping.Go(f.everyone.server.stop)
	if team := f.proxy.Team; team != nil {
		for _, member := range team.accounts.Range {
			stopping.Go(member.(*account).server.stop)
		}
	}
	stopping.Wait()
}

// admit returns who sent a request. Without a caller, it has answered the request.
func (f *httpFront) admit(w http.ResponseWriter, r *http.Request) (caller, bool) {
	if f.proxy.Team != nil {
		return f.proxy.Team.admit(w, r, f.proxy.SessionID)
	}
	// A web page can reach loopback too, by its own name or with its own origin.
	if origin := r.Header.Get("Origin"); !isLocal("//"+r.Host) || (origin != "" && !isLocal(origin)) {
		http.Error(w, "Only local clients may use this proxy.", http.StatusForbidden)
		return caller{}, false
	}
	from := f.everyone
	if presented := r.Header.Get("Authorization"); f.proxy.Header.Get("Authorization") == "" && !strings.Contains(presented, " csk_") {
		from.authorization = presented // unless it is one of our own keys
	}
	return from, true
}

func (f *httpFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	from, admitted := f.admit(w, r)
	if !admitted {
		return
	}
	id := r.Header.Get(sessionHeader)
	found, _ := f.sessions.Load(id)
	session, _ := found.(*httpSession)
	switch {
	case f.proxy.Team != nil && r.Method == http.MethodPost && r.URL.Path == "/reset":
		askForReset(w, r, from)
	case id != "" && (session == nil || session.owner != from.account):
		http.Error(w, "The session has ended.", http.StatusNotFound)
	case r.Method == http.MethodPost:
		f.post(w, r, from, session)
	case r.Method == http.MethodGet && session != nil:
		session.stream(w, r, from, nil)
	case r.Method == http.MethodDelete && session != nil:
		session.end()
	default:
		http.Error(w, "POST an initialize request first.", http.StatusMethodNotAllowed)
	}
}

func (f *httpFront) post(w http.ResponseWriter, r *http.Request, from caller, session *httpSession) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageBytes))
	if err != nil {
		http.Error(w, errTooLong.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	m, err := parseFromClient(body)
	if err != nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write(encode(unreadable(body, err)))
		return
	}
	if session == nil {
		id, oneRequest := rand.Text(), m.Method != "initialize" // protocol 2026-07-28 has no sessions
		if !oneRequest && f.proxy.Team != nil && !f.makeRoomFor(from) {
			http.Error(w, fmt.Sprintf("You have %d sessions in use, which is the limit. Close an agent that you no longer need.", maxSessions), http.StatusTooManyRequests)
			return
		}
		if session, err = f.start(id, from, oneRequest); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		if oneRequest {
			defer session.leave(r.Context(), m)
		} else {
			w.Header().Set(sessionHeader, id)
		}
	}
	if m.isRequest() {
		session.stream(w, r, from, &m)
		return
	}
	session.relay.fromClient(r.Context(), from, m)
	w.WriteHeader(http.StatusAccepted)
}

// makeRoomFor ends the session that has been idle longest, if a caller has all that they may. Clients leave without a word.
func (f *httpFront) makeRoomFor(from caller) bool {
	var oldest *httpSession
	var since time.Time
	open := 0
	for _, found := range f.sessions.Range {
		if s := found.(*httpSession); s.owner == from.account && !s.oneRequest && s.alive.Err() == nil {
			open++
			if at := s.idleSince(); !at.IsZero() && (oldest == nil || at.Before(since)) {
				oldest, since = s, at
			}
		}
	}
	if open >= maxSessions && oldest != nil {
		oldest.end()
	}
	return open < maxSessions || oldest != nil
}

func (f *httpFront) start(id string, from caller, oneRequest bool) (*httpSession, error) {
	session := newHTTPSession(f.stopping)
	session.owner, session.oneRequest = from.account, oneRequest
	var err error
	if session.relay, err = f.proxy.connect(from, oneRequest, session.deliver); err != nil {
		session.end()
		return nil, err
	}
	f.sessions.Store(id, session)
	f.open.Go(func() {
		select {
		case <-session.alive.Done():
		case <-session.relay.ended:
		}
		f.sessions.Delete(id)
		session.relay.close()
		session.end()
	})
	return session, nil
}

func isLocal(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}
