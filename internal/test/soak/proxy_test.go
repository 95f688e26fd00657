//go:build soak

package soak

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// proxy stands between the servers and PostgreSQL's socket.
type proxy struct {
	address     string
	open        sync.Map     // of net.Conn
	loseCommits atomic.Int64 // how many more confirmations of a commit to cut the connection at
}

func startProxy(t *testing.T, socket string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	p := &proxy{address: listener.Addr().String()}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.carry(client, socket)
		}
	}()
	return p
}

func (p *proxy) carry(client net.Conn, socket string) {
	defer client.Close()
	database, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	defer database.Close()
	p.open.Store(client, nil)
	defer p.open.Delete(client)
	go func() {
		_, _ = io.Copy(database, client)
		_ = database.Close()
	}()
	writer := false // known by its copying a single row
	for buffer := make([]byte, 64<<10); ; {
		n, err := database.Read(buffer)
		writer = writer || bytes.Contains(buffer[:n], []byte("COPY 1\x00"))
		if writer && bytes.Contains(buffer[:n], []byte("COMMIT\x00")) && p.loseCommits.Load() > 0 {
			p.loseCommits.Add(-1)
			return
		}
		if _, writeErr := client.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func (p *proxy) cutAll() {
	p.open.Range(func(conn, _ any) bool {
		_ = conn.(net.Conn).Close()
		return true
	})
}
