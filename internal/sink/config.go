package sink

import (
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/countersign-desk/countersign/internal/fault"
)

// Kind names a service.
type Kind string

// The services.
const (
	Splunk  Kind = "splunk"
	Datadog Kind = "datadog"
	Syslog  Kind = "syslog"
	Webhook Kind = "webhook"
	Email   Kind = "email"
	Slack   Kind = "slack"
	Teams   Kind = "teams"
)

// StreamKinds can carry the ledger; ChannelKinds can carry notifications.
var (
	StreamKinds  = []Kind{Splunk, Datadog, Syslog, Webhook}
	ChannelKinds = []Kind{Email, Slack, Teams, Webhook}
)

// Label is what pages call the service.
func (k Kind) Label() string {
	return map[Kind]string{
		Splunk: "Splunk HEC", Datadog: "Datadog", Syslog: "Syslog over TLS", Webhook: "Webhook",
		Email: "Email", Slack: "Slack", Teams: "Microsoft Teams",
	}[k]
}

// Config says how to reach a service. All of it is secret: a Slack URL is a credential.
type Config struct {
	Kind   Kind   `json:"kind"`
	URL    string `json:"url"`
	Secret string `json:"secret,omitempty"`
	CA     string `json:"ca,omitempty"`  // PEM; replaces the system's roots
	Pin    string `json:"pin,omitempty"` // fingerprints of the only certificates to trust

	// Email only. With a TokenURL, Secret is that of the OAuth client.
	From     string `json:"from,omitempty"`
	Username string `json:"username,omitempty"`
	TokenURL string `json:"token_url,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	Scope    string `json:"scope,omitempty"`
}

const maxSettingBytes = 64 << 10

// ErrConfig is the code of every refusal of a Config. The pointer names the field.
var ErrConfig = fault.Incomplete("invalid_destination", "The destination is not set up correctly.")

func invalid(field, format string, args ...any) error {
	return ErrConfig.Saying(format, args...).At("/" + field)
}

// Host is the part of the address that may be shown and recorded.
func (c Config) Host() string {
	u, err := c.parseURL()
	if err != nil {
		return ""
	}
	return u.Host
}

func (c Config) parseURL() (*url.URL, error) {
	if c.Kind == Syslog && !strings.Contains(c.URL, "://") {
		return url.Parse("tls://" + c.URL)
	}
	return url.Parse(c.URL)
}

// address checks the URL, which must use one of schemes. The first is the one to suggest.
func (c Config) address(schemes ...string) (*url.URL, error) {
	if len(c.URL+c.Secret+c.CA+c.Pin+c.From+c.Username+c.TokenURL+c.ClientID+c.Scope) > maxSettingBytes {
		return nil, invalid("url", "The settings are longer than the limit of %d bytes.", maxSettingBytes)
	}
	u, err := c.parseURL()
	switch {
	case err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme):
		return nil, invalid("url", "Enter a URL that starts with %s:// and names a host.", schemes[0])
	case !validPort(u.Port()):
		return nil, invalid("url", "The port must be from 1 to 65535.")
	case u.User != nil:
		return nil, invalid("url", "Leave the user name and password out of the URL.")
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil {
		if err := checkAddress(ip, unencrypted(u)); err != nil {
			return nil, invalid("url", "%s", err)
		}
	}
	return u, nil
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && n > 0
}

func unencrypted(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == plainSMTP }

// token checks a secret that travels in a header.
func (c Config) token(what string) error {
	if c.Secret == "" || strings.ContainsFunc(c.Secret, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return invalid("secret", "Enter the %s, without spaces or line breaks.", what)
	}
	return nil
}
