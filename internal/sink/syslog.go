package sink

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
)

const (
	syslogMessageBytes = 8000      // rsyslog cuts at 8,096 by default
	syslogInfo         = "<110>1 " // facility 13, "log audit"
	syslogWarning      = "<108>1 "
	byteOrderMark      = "\ufeff"
	syslogGrace        = 50 * time.Millisecond // for a receiver to show that it hangs up unasked
)

// syslog is RFC 5424 over TLS, framed as RFC 5425 says.
type syslog struct {
	url *url.URL
	tls *tls.Config
}

func newSyslog(c Config) (*Stream, error) {
	u, err := c.address("tls", "syslog+tls", "syslog", "syslogs", "tcp+tls")
	if err != nil {
		return nil, err
	}
	config, err := c.tlsConfig()
	if err != nil {
		return nil, err
	}
	config.ServerName = u.Hostname()
	if c.Secret != "" {
		certificate, err := tls.X509KeyPair([]byte(c.Secret), []byte(c.Secret))
		if err != nil {
			return nil, invalid("secret", "The secret for syslog is a client certificate with its key, in PEM form. Leave it out if the receiver asks for none.")
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return &Stream{service: syslog{u, config}, maxItems: 5000, maxBytes: 4 << 20}, nil
}

func (syslog) frame(b []byte, it *Item) []byte {
	start := len(b)
	if it.Decision == string(audit.Block) {
		b = append(b, syslogWarning...)
	} else {
		b = append(b, syslogInfo...)
	}
	b = append(appendTime(b, it.At), " - countersign - "...)
	b = append(append(b, it.label()...), " - "+byteOrderMark...)
	b = it.appendJSON(b, syslogMessageBytes-(len(b)-start))
	return slices.Insert(b, start, []byte(strconv.Itoa(len(b)-start)+" ")...)
}

// send uses one connection for each batch. Syslog has no acknowledgement, but
// a receiver that hangs up after us, without a reset, has read all that came before.
func (s syslog) send(ctx context.Context, batch []byte) error {
	raw, err := dialer(s.url).DialContext(ctx, "tcp", hostPort(s.url, "6514"))
	if err != nil {
		return err
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	began := time.Now()
	if err := raw.SetDeadline(began.Add(answerTimeout)); err != nil {
		return err
	}
	conn := tls.Client(raw, s.tls)
	if err := conn.HandshakeContext(ctx); err != nil {
		return err
	}
	grace := syslogGrace + time.Since(began) // a handshake takes a round trip or two
	if _, err := conn.Write(batch); err != nil {
		return err
	}
	// A proxy with nothing behind it takes the connection, and hangs up first.
	if err := awaitHangUp(conn, time.Now().Add(grace)); !errors.Is(err, os.ErrDeadlineExceeded) {
		return cmp.Or[error](err, fail(Retry, "The receiver hung up before we did, so it may not have read everything."))
	}
	// Under TLS 1.3 a Java receiver does not answer close_notify, and waits for the end of TCP's stream.
	if err := cmp.Or(conn.CloseWrite(), raw.(*net.TCPConn).CloseWrite(), awaitHangUp(conn, began.Add(answerTimeout))); err != nil {
		return err
	}
	// A receiver that hung up with bytes unread resets the connection, which only TCP shows.
	_, err = io.Copy(io.Discard, raw)
	return err
}

func awaitHangUp(conn *tls.Conn, deadline time.Time) error {
	if err := conn.SetReadDeadline(deadline); err != nil {
		return err
	}
	if n, err := io.CopyN(io.Discard, conn, 1); n > 0 {
		return wrongService("it talks back, which a syslog receiver never does")
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
