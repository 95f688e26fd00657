// Package dbproxy is the network between a server and PostgreSQL, in the hands of a test.
// It counts round trips, and can be slow, lose packets or lead somewhere else.
package dbproxy

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Packet is some bytes on their way.
type Packet struct {
	Link       *Link
	ToDatabase bool
	Data       []byte
}

// Proxy listens on loopback until the test ends.
type Proxy struct {
	// URL reaches the same database, as the same role, through the proxy.
	URL string

	t          testing.TB
	ended      context.Context
	database   atomic.Pointer[pgconn.Config]
	delay      atomic.Int64
	roundTrips atomic.Int64
	watcher    atomic.Pointer[func(Packet)]
	dropping   atomic.Pointer[chan struct{}] // closed when packets pass again
	links      sync.Map                      // of *Link
}

// Start puts a proxy in front of the database at databaseURL.
func Start(t testing.TB, databaseURL string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ended, end := context.WithCancel(context.Background())
	p := &Proxy{t: t, ended: ended}
	p.LeadTo(databaseURL)
	c := p.database.Load()
	address := url.URL{Scheme: "postgres", User: url.UserPassword(c.User, c.Password), Host: listener.Addr().String(), Path: c.Database, RawQuery: "sslmode=disable"}
	p.URL = address.String()
	t.Cleanup(func() {
		end()
		_ = listener.Close()
		p.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.connect(client)
		}
	}()
	return p
}

// LeadTo sends new connections to another PostgreSQL, as a change of DNS does. Open ones stay where they are.
func (p *Proxy) LeadTo(databaseURL string) {
	p.t.Helper()
	config, err := pgconn.ParseConfig(databaseURL)
	if err != nil {
		p.t.Fatal(err)
	}
	p.database.Store(config)
}

// Delay makes each round trip longer by d. It does not limit how much is under way at once.
func (p *Proxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

// RoundTrips counts the times that a connection has spoken again after an answer.
func (p *Proxy) RoundTrips() int64 { return p.roundTrips.Load() }

// Watch shows each packet to see before it passes, so see can cut its link or drop it. Nil ends that.
func (p *Proxy) Watch(see func(Packet)) { p.watcher.Store(&see) }

// Drop lets nothing pass, not even the news that one end has closed, until Mend is called.
// What was sent meanwhile then arrives, as TCP would send it again.
func (p *Proxy) Drop() { p.dropping.CompareAndSwap(nil, new(make(chan struct{}))) }

// Mend ends Drop.
func (p *Proxy) Mend() {
	if mended := p.dropping.Swap(nil); mended != nil {
		close(*mended)
	}
}

// Cut closes every open connection.
func (p *Proxy) Cut() {
	for link := range p.links.Range {
		link.(*Link).Cut()
	}
}

// Strand lets nothing pass on any open connection, ever again, as when the database's machine loses power.
func (p *Proxy) Strand() {
	for link := range p.links.Range {
		link.(*Link).stranded.Store(true)
	}
}

// awaitPassage returns when something may pass on link.
func (p *Proxy) awaitPassage(link *Link) {
	if p.awaitMended(); link.stranded.Load() {
		<-p.ended.Done()
	}
}

func (p *Proxy) awaitMended() {
	if mended := p.dropping.Load(); mended != nil {
		select {
		case <-*mended:
		case <-p.ended.Done():
		}
	}
}

// Link is one connection through the proxy.
type Link struct {
	client, database net.Conn
	unanswered       atomic.Int64
	stranded         atomic.Bool
}

// Cut closes both ends.
func (l *Link) Cut() {
	_ = l.client.Close()
	_ = l.database.Close()
}

// Unanswered is how many bytes the database has been sent since it last spoke.
func (l *Link) Unanswered() int64 { return l.unanswered.Load() }

func (p *Proxy) connect(client net.Conn) {
	p.awaitMended()
	config := p.database.Load()
	database, err := net.Dial(pgconn.NetworkAddress(config.Host, config.Port))
	if err != nil {
		_ = client.Close()
		return
	}
	link := &Link{client: client, database: database}
	p.links.Store(link, nil)
	defer p.links.Delete(link)
	go p.carryAnswers(link)
	read(client, func(data []byte) {
		if link.unanswered.Add(int64(len(data))) == int64(len(data)) {
			p.roundTrips.Add(1)
		}
		p.admit(Packet{link, true, data})
		_, _ = database.Write(data) // the other direction notices a closed end
	})
	p.awaitPassage(link)
	link.Cut()
}

// carryAnswers adds the whole delay on the way back, because a timer cannot keep half a millisecond.
func (p *Proxy) carryAnswers(link *Link) {
	type answer struct {
		data []byte
		due  time.Time
	}
	answers := make(chan answer, 256)
	go func() {
		defer close(answers)
		read(link.database, func(data []byte) {
			answers <- answer{bytes.Clone(data), time.Now().Add(time.Duration(p.delay.Load()))}
		})
	}()
	for a := range answers {
		time.Sleep(time.Until(a.due))
		p.admit(Packet{link, false, a.data})
		link.unanswered.Store(0)
		_, _ = link.client.Write(a.data) // as above
	}
	p.awaitPassage(link)
	link.Cut()
}

// admit returns when the packet may pass.
func (p *Proxy) admit(packet Packet) {
	if see := p.watcher.Load(); see != nil && *see != nil {
		(*see)(packet)
	}
	p.awaitPassage(packet.Link)
}

// read hands over what arrives, until conn ends.
func read(conn net.Conn, take func([]byte)) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := conn.Read(buffer)
		if n > 0 {
			take(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}
