package sinktest

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"regexp"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/sink"
)

// Certificate returns a self-signed certificate for 127.0.0.1 and names, and its key, in PEM form.
func Certificate(t testing.TB, names ...string) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "127.0.0.1"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: names,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	public, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	check(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB, handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// Silent returns the address of something that accepts connections and never answers.
func Silent(t testing.TB) string {
	return listen(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
}

var syslogMessage = regexp.MustCompile(`(?s)^<\d{1,3}>1 \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,6})?Z [!-~]{1,255} [!-~]{1,48} [!-~]{1,128} [!-~]{1,32} - \x{feff}(.*)$`)

// Syslog takes RFC 5425 frames of at most 8,192 bytes, and hangs up on anything else.
func Syslog(t testing.TB) *Receiver {
	return syslog(t, func(conn *tls.Conn) { _ = conn.Close() })
}

// HalfClosingSyslog ignores close_notify and sends none, as Java does under TLS 1.3.
func HalfClosingSyslog(t testing.TB) *Receiver {
	return syslog(t, func(conn *tls.Conn) { _, _ = io.Copy(io.Discard, conn.NetConn()) })
}

// EmptyProxy ends TLS, finds nothing behind it, and hangs up in good order.
func EmptyProxy(t testing.TB) sink.Config {
	certificate, config := serverTLS(t)
	return sink.Config{Kind: sink.Syslog, CA: certificate, URL: "tls://" + listen(t, func(raw net.Conn) {
		if conn := tls.Server(raw, config); conn.Handshake() == nil && conn.CloseWrite() == nil {
			_, _ = io.Copy(io.Discard, raw)
		}
	})}
}

func syslog(t testing.TB, end func(*tls.Conn)) *Receiver {
	certificate, config := serverTLS(t)
	r := &Receiver{Config: sink.Config{Kind: sink.Syslog, CA: certificate}}
	r.Config.URL = "tls://" + listen(t, func(raw net.Conn) {
		conn := tls.Server(raw, config)
		defer end(conn)
		for frames := bufio.NewReader(conn); r.takeFrame(frames); {
			continue
		}
	})
	return r
}

func serverTLS(t testing.TB) (certificate string, config *tls.Config) {
	certificate, key := Certificate(t)
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	check(t, err)
	return certificate, &tls.Config{Certificates: []tls.Certificate{pair}}
}

func (r *Receiver) takeFrame(frames *bufio.Reader) bool {
	var length int
	if _, err := fmt.Fscanf(frames, "%d ", &length); err != nil || length > 8192 {
		return false
	}
	message := make([]byte, length)
	if _, err := io.ReadFull(frames, message); err != nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var it Item
	if match := syslogMessage.FindSubmatch(message); match == nil || json.Unmarshal(match[1], &it) != nil || r.refuses(it) {
		return false
	}
	r.items = append(r.items, it)
	return true
}
