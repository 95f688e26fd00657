package sink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/wneessen/go-mail"
)

// plainSMTP is the scheme for a relay without TLS, which must be on a private network.
const plainSMTP = "smtp+plain"

// email sends through an SMTP relay: smtp:// with STARTTLS, or smtps://.
type email struct {
	config Config
	url    *url.URL
	tls    *tls.Config
	oauth  *mailTokens // nil for a password, or for none
}

func newEmail(c Config) (*email, error) {
	u, err := c.address("smtp", "smtps", plainSMTP)
	if err != nil {
		return nil, err
	}
	switch {
	case mail.NewMsg().From(c.From) != nil:
		return nil, invalid("from", "Enter the address that mail is sent from, like countersign@example.com.")
	case c.TokenURL != "" && (c.Username == "" || c.Secret == ""):
		return nil, invalid("username", "With OAuth, enter the mailbox as the user name, and the client's secret.")
	case (c.Username == "") != (c.Secret == ""):
		return nil, invalid("username", "Enter both the user name and the password, or neither.")
	case c.Username != "" && unencrypted(u):
		return nil, invalid("url", "A password is sent only over TLS. Use smtp:// or smtps://.")
	}
	config, err := c.tlsConfig()
	if err != nil {
		return nil, err
	}
	config.ServerName = u.Hostname()
	oauth, err := newMailTokens(c)
	return &email{c, u, config, oauth}, err
}

func (e *email) Notify(ctx context.Context, m Message) error {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(letter.From(e.config.From), letter.To(m.To)); err != nil {
		return fail(Refuse, "The recipient's address is not valid.")
	}
	letter.Subject(m.subject())
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	var text strings.Builder
	for _, l := range m.lines() {
		fmt.Fprintf(&text, "%s\n%s\n\n", l.text, l.url)
	}
	text.WriteString("These links only open a page. Nothing is decided until you sign in and decide there.\n")
	letter.SetBodyString(mail.TypeTextPlain, text.String())

	// Ending ctx closes the connection, which the library leaves open when the greeting fails.
	ctx, hangUp := context.WithTimeout(ctx, answerTimeout)
	defer hangUp()
	client, err := e.client(ctx)
	if err != nil {
		return FailureOf(err)
	}
	if err = client.DialAndSendWithContext(ctx, letter); letter.IsDelivered() {
		return nil
	}
	return mailFailure(err)
}

func (e *email) client(ctx context.Context) (*mail.Client, error) {
	port := map[string]string{"smtp": "587", "smtps": "465", plainSMTP: "25"}[e.url.Scheme]
	options := []mail.Option{
		mail.WithTLSConfig(e.tls), mail.WithTimeout(answerTimeout),
		mail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) {
			conn, err := dialer(e.url).DialContext(ctx, "tcp", hostPort(e.url, port))
			if err != nil {
				return nil, err
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			if e.url.Scheme == "smtps" {
				return tls.Client(conn, e.tls), nil
			}
			return conn, nil
		}),
	}
	if e.url.Scheme != "smtp" {
		options = append(options, mail.WithTLSPolicy(mail.NoTLS)) // no STARTTLS
	}
	switch {
	case e.oauth != nil:
		token, err := e.oauth.token(ctx)
		if err != nil {
			return nil, err
		}
		options = append(options, mail.WithUsername(e.config.Username), mail.WithPassword(token), mail.WithSMTPAuth(mail.SMTPAuthXOAUTH2))
	case e.config.Username != "":
		options = append(options, mail.WithUsername(e.config.Username), mail.WithPassword(e.config.Secret),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin, mail.SMTPAuthSCRAMSHA256, mail.SMTPAuthCramMD5))
	}
	return mail.NewClient(e.url.Hostname(), options...)
}

// mailFailure separates a fault of one recipient from a fault of the relay.
func mailFailure(err error) *Failure {
	var code int
	var recipient bool
	step := "greeting it or signing in"
	if sendErr, ok := errors.AsType[*mail.SendError](err); ok {
		code, recipient, step = sendErr.ErrorCode(), sendErr.Reason == mail.ErrSMTPRcptTo, sendErr.Reason.String()
	} else if reply, ok := errors.AsType[*textproto.Error](err); ok {
		code = reply.Code
	}
	verdict := Pause
	switch {
	case code == 0:
		return FailureOf(err)
	case recipient && code >= 450 && code <= 452:
		verdict = Postpone
	case recipient && code >= 500:
		verdict = Refuse
	case code < 500:
		verdict = Retry
	}
	return fail(verdict, "The mail server answered %d while %s.", code, step)
}
