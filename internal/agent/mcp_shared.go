package agent

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const subscriptionID = "io.modelcontextprotocol/subscriptionId"

// sharedCommand is one running server for the requests that come without a
// session, as all do from protocol 2026-07-28 on. Their clients choose ids and
// progress tokens without regard to each other, so each gets a number of ours.
type sharedCommand struct {
	mu     sync.Mutex
	server *commandUpstream
	seats  map[string]*seat // by idKey of their number
	last   int
	idle   *time.Timer
}

// seat is the upstream of one such request.
type seat struct {
	shared    *sharedCommand
	server    *commandUpstream
	relay     *relay
	number    jsontext.Value
	id, token jsontext.Value // the client's own; under shared.mu
}

func (s *sharedCommand) join(argv []string, r *relay) (*seat, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server == nil {
		seats := map[string]*seat{}
		server, err := startCommand(argv, func(raw []byte) { s.receive(seats, raw) }, func(cause error) { s.gone(seats, cause) })
		if err != nil {
			return nil, err
		}
		s.server, s.seats, s.idle = server, seats, time.AfterFunc(sessionIdle, s.stop)
	}
	s.idle.Stop()
	s.last++
	joined := &seat{shared: s, server: s.server, relay: r, number: jsontext.Value(strconv.Itoa(s.last))}
	s.seats[string(joined.number)] = joined
	return joined, nil
}

func (s *sharedCommand) stop() {
	s.mu.Lock()
	server := s.server
	s.mu.Unlock()
	if server != nil {
		server.close()
	}
}

// gone makes way for a new server, which the next request starts.
func (s *sharedCommand) gone(seats map[string]*seat, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.server = nil
	s.idle.Stop()
	for _, seated := range seats {
		seated.relay.serverGone(cause)
	}
}

func (s *sharedCommand) receive(seats map[string]*seat, raw []byte) {
	m, err := parseFromServer(raw)
	if err != nil {
		return
	}
	s.mu.Lock()
	var to *seat
	token, subscription := field(m.Params, "progressToken"), field(m.Params, "_meta", subscriptionID)
	switch {
	case m.isResponse():
		if to = seats[idKey(m.ID)]; to != nil {
			m.ID = to.id
		}
	case token != nil:
		if to = seats[idKey(token)]; to != nil {
			m.Params = withField(m.Params, to.token, "progressToken")
		}
	case subscription != nil:
		if to = seats[idKey(subscription)]; to != nil {
			m.Params = withField(m.Params, to.id, "_meta", subscriptionID)
		}
	default: // a log line, say, which is most likely about the latest request
		to = seats[strconv.Itoa(s.last)]
	}
	s.mu.Unlock()
	if to != nil {
		to.relay.fromServer(m)
	}
}

func (s *seat) send(ctx context.Context, m message) error {
	switch {
	case m.isRequest():
		token := field(m.Params, "_meta", "progressToken")
		s.shared.mu.Lock()
		s.id, s.token = m.ID, token
		s.shared.mu.Unlock()
		if m.ID = s.number; token != nil {
			m.Params = withField(m.Params, s.number, "_meta", "progressToken")
		}
	case m.Method == methodCancelled:
		m.Params = withField(m.Params, s.number, "requestId")
	}
	return s.server.send(ctx, m)
}

func (s *seat) close() {
	s.shared.mu.Lock()
	defer s.shared.mu.Unlock()
	if delete(s.shared.seats, string(s.number)); len(s.shared.seats) == 0 && s.shared.server != nil {
		s.shared.idle.Reset(sessionIdle)
	}
	s.relay.serverGone(errors.New("the connection was closed"))
}
