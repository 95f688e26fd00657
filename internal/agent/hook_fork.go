package agent

import "errors"

// A fork has a new id, and everything that its source has read. So at the gate
// it goes on as that session, with its taint.

func (h Hook) noteFork(event hookEvent) error {
	if event.Source != "fork" {
		return nil
	}
	return h.State.forkNote(event.SessionID).write("") // its transcript is not written yet
}

// sessionOf returns the id under which the gate knows the event's session.
func (h Hook) sessionOf(event hookEvent) (string, error) {
	if session := h.knownAs(event.SessionID); session != "" {
		return session, nil
	}
	for _, source := range h.Host.forkedFrom(event) {
		if session := h.knownAs(source); session != "" {
			return session, h.State.forkNote(event.SessionID).write(session)
		}
	}
	return "", errors.New("this session is a fork, and its transcript does not show of which, so what it has read is unknown: resume the original, or start a new session")
}

// knownAs is empty for a fork whose source has not been looked for yet.
func (h Hook) knownAs(session string) string {
	var origin string
	if h.State.forkNote(session).read(&origin) {
		return origin
	}
	return session
}
