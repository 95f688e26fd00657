package agent

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const (
	// sessionIdle ends the session, and so the server process, of a client that left without a word.
	sessionIdle = time.Hour
	maxUnasked  = 256
	// readmitAfter is how long a team's caller is sent messages on one check of their credential.
	readmitAfter = time.Second
)

// httpSession spreads what the server sends over the streams that one client has open.
type httpSession struct {
	relay      *relay
	owner      *account
	oneRequest bool
	alive      context.Context
	end        context.CancelFunc
	unasked    chan message // notifications and the server's requests, for whichever stream is open

	mu      sync.Mutex
	waiting map[string]chan message // responses, by idKey
	idle    *time.Timer
	lastUse time.Time // when its last stream closed; zero while one is open, and before the first
}

func newHTTPSession(ctx context.Context) *httpSession {
	s := &httpSession{unasked: make(chan message, maxUnasked), waiting: map[string]chan message{}}
	s.alive, s.end = context.WithCancel(ctx)
	s.idle = time.AfterFunc(sessionIdle, s.end)
	context.AfterFunc(s.alive, func() { s.idle.Stop() })
	return s
}

func (s *httpSession) deliver(m message) {
	s.mu.Lock()
	to, listening := s.waiting[idKey(m.ID)], len(s.waiting) > 0
	s.mu.Unlock()
	if !m.isResponse() {
		to = s.unasked
	}
	select {
	case to <- m:
		return
	default:
	}
	if listening && !m.isResponse() {
		select {
		case to <- m:
		case <-time.After(closeGrace): // the client has stopped reading
		}
	}
}

// stream sends events until request has its response or, without a request, until the client hangs up.
func (s *httpSession) stream(w http.ResponseWriter, r *http.Request, from caller, request *message) {
	key, response := "listen", make(chan message, 1)
	if request != nil {
		key = idKey(request.ID)
	}
	if !s.open(key, response) {
		http.Error(w, "This request or stream is already open.", http.StatusConflict)
		return
	}
	defer s.shut(key)

	w.Header().Set("Content-Type", "text/event-stream")
	flush := func() { _ = http.NewResponseController(w).Flush() } // a failed write also ends r's context
	write := func(m message) {
		_, _ = fmt.Fprintf(w, "event: message\ndata: %s\n\n", []byte(encode(m)))
		flush()
	}
	if request != nil {
		s.relay.fromClient(r.Context(), from, *request)
	} else {
		flush()
	}
	for admitted := time.Now(); ; {
		select {
		case m := <-s.unasked:
			if s.relay.Team != nil && time.Since(admitted) > readmitAfter {
				if why := lapsed(r.Context(), from); why != "" {
					if request != nil {
						write(failure(request.ID, codeInternal, why+" The call may still have its effect."))
					}
					return
				}
				admitted = time.Now()
			}
			write(m)
		case m := <-response:
			if m.challenge != nil {
				w.Header()[challengeHeader] = m.challenge.header
				w.Header().Del(sessionHeader)
				http.Error(w, "The MCP server wants you to sign in.", m.challenge.status)
				return
			}
			s.drain(write) // progress comes before its result
			write(m)
			return
		case <-r.Context().Done():
			return
		case <-s.alive.Done():
			if len(response) == 0 {
				return
			}
		}
	}
}

// leave ends the session of a single request. If that has no answer yet, its client has cancelled it by hanging up.
func (s *httpSession) leave(ctx context.Context, request message) {
	if request.isRequest() && ctx.Err() != nil {
		s.relay.cancel(context.WithoutCancel(ctx), message{Version: "2.0", Method: methodCancelled, Params: withField([]byte("{}"), request.ID, "requestId")})
	}
	s.end()
}

func (s *httpSession) drain(write func(message)) {
	for {
		select {
		case m := <-s.unasked:
			write(m)
		default:
			return
		}
	}
}

func (s *httpSession) open(key string, response chan message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting[key] != nil {
		return false
	}
	s.waiting[key] = response
	s.idle.Stop()
	s.lastUse = time.Time{}
	return true
}

func (s *httpSession) shut(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.waiting, key); len(s.waiting) == 0 && s.alive.Err() == nil {
		s.idle.Reset(sessionIdle)
		s.lastUse = time.Now()
	}
}

func (s *httpSession) idleSince() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastUse
}
