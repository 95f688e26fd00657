package dbpool

import (
	"net"
	"sync"
)

// sockets is the open connections to one database.
type sockets struct{ open sync.Map }

type socket struct {
	net.Conn
	all *sockets
}

func (all *sockets) add(conn net.Conn) net.Conn {
	s := &socket{conn, all}
	all.open.Store(s, nil)
	return s
}

func (s *socket) Close() error {
	s.all.open.Delete(s)
	return s.Conn.Close()
}

// HangUp closes every connection made through d, in use or not. Whoever waits on one gets an error, and pools connect anew.
func (d Database) HangUp() {
	for s := range d.sockets.open.Range {
		_ = s.(*socket).Close() // its user may have been quicker
	}
}
