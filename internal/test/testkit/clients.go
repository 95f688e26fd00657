package testkit

import (
	"net"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
)

// AwaitPending waits until n requests are pending, and returns their ids, oldest first.
func (s *Server) AwaitPending(n int) (ids []string) {
	s.t.Helper()
	conn := s.SQL()
	defer conn.Close(s.t.Context())
	Eventually(s.t, "the expected requests are pending", func() bool {
		rows, _ := conn.Query(s.t.Context(), "SELECT id FROM requests WHERE status = 'pending' ORDER BY idx")
		var err error
		ids, err = pgx.CollectRows(rows, pgx.RowTo[string])
		Check(s.t, err)
		return len(ids) == n
	})
	return ids
}

// RestartAfterKnock stops the server, and starts it again once a client has tried it in vain.
func (s *Server) RestartAfterKnock() {
	s.t.Helper()
	s.Stop()
	listener, err := net.Listen("tcp", s.Config.Listen)
	Check(s.t, err)
	defer time.AfterFunc(patience, func() { listener.Close() }).Stop()
	knock, err := listener.Accept()
	Check(s.t, err)
	Check(s.t, listener.Close())
	Check(s.t, knock.Close())
	s.Restart()
}

// ApproveEdited previews a new number at an argument's path, and approves what the preview shows.
func (c *Caller) ApproveEdited(requestID, path, number string) Response {
	c.t.Helper()
	preview := c.Submit("/requests/"+requestID+"/edit", "value:"+path, number).Want(http.StatusOK)
	digest := digestField.FindSubmatch(preview.Body)
	if digest == nil {
		c.t.Fatalf("the preview offers no decision: %s", preview.Words())
	}
	return c.Submit("/requests/"+requestID+"/decision", "action", "approve", "confirm", "yes", "evidence_digest", string(digest[1]), "edit:"+path, number)
}

// Env is the variables that make a client program act as this caller.
func (c *Caller) Env() []string {
	return []string{"COUNTERSIGN_URL=" + c.url, "COUNTERSIGN_API_KEY=" + c.Key}
}
