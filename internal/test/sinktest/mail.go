package sinktest

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/textproto"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/sink"
)

// Mail is an SMTP relay without TLS. It knows no mailbox whose name starts with "unknown".
func Mail(t testing.TB) *Receiver {
	r := &Receiver{Config: sink.Config{Kind: sink.Email, From: "countersign@example.com"}, mailboxes: map[string]int{}}
	r.Config.URL = "smtp+plain://" + listen(t, func(conn net.Conn) { r.relay(conn, "") })
	return r
}

// OAuthMail is a relay over TLS that takes mail only after XOAUTH2 with token.
func OAuthMail(t testing.TB, token string) *Receiver {
	const mailbox = "countersign@example.com"
	certificate, config := serverTLS(t)
	r := &Receiver{Config: sink.Config{Kind: sink.Email, From: mailbox, Username: mailbox, CA: certificate}}
	signIn := "AUTH XOAUTH2 " + base64.StdEncoding.EncodeToString([]byte("user="+mailbox+"\x01auth=Bearer "+token+"\x01\x01"))
	r.Config.URL = "smtps://" + listen(t, func(conn net.Conn) { r.relay(tls.Server(conn, config), signIn) })
	return r
}

// AnswerMailbox makes a relay give code for a recipient, or for "" to all; 0 ends that.
func (r *Receiver) AnswerMailbox(address string, code int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mailboxes[address] = code
}

func (r *Receiver) mailboxCode(address string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	code := cmp.Or(r.mailboxes[""], r.mailboxes[address], 250)
	if strings.HasPrefix(address, "unknown") {
		code = 550
	}
	r.attempts = append(r.attempts, code == 250)
	return code
}

// relay holds one conversation. It demands the command signIn first, unless that is empty.
func (r *Receiver) relay(conn net.Conn, signIn string) {
	text := textproto.NewConn(conn)
	for reply := "220 ready"; text.PrintfLine("%s", reply) == nil; {
		command, err := text.ReadLine()
		switch reply = "250 ok"; {
		case err != nil:
			return
		case command == "QUIT":
			reply = "221 bye"
		case signIn != "" && strings.HasPrefix(command, "EHLO"):
			reply = "250-hello\r\n250 AUTH XOAUTH2"
		case signIn != "" && command == signIn:
			reply, signIn = "235 welcome", ""
		case signIn != "":
			reply = "535 sign in first"
		case strings.HasPrefix(command, "RCPT TO:"):
			reply = fmt.Sprint(r.mailboxCode(strings.Trim(command[len("RCPT TO:"):], "<>")), " noted")
		case command == "DATA" && text.PrintfLine("354 go on") == nil:
			letter, _ := text.ReadDotBytes() // a broken connection ends the loop next
			r.mu.Lock()
			r.messages = append(r.messages, string(letter))
			r.mu.Unlock()
		}
	}
}
