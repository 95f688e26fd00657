// Package client talks to a Countersign server. [Run] wraps a function in the
// whole exchange: ask, wait, claim, run, report. Every rule lives on the server,
// and anything short of its clear permission is a [Refusal].
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"
)

// DefaultURL is where a server listens unless told otherwise.
const DefaultURL = "http://127.0.0.1:8080"

// UntilItEnds is the MaxWait of a client that waits for as long as a request lives.
const UntilItEnds = time.Duration(math.MaxInt64)

// Client is safe for concurrent use. Set its fields before the first call.
type Client struct {
	// HTTP sends the requests. Leave its Timeout unset: waits and downloads are long.
	HTTP *http.Client
	// Patience is how long a call is retried while the server is away or busy.
	Patience time.Duration
	// MaxWait is how long Authorize and Run wait for a reviewer.
	MaxWait time.Duration
	// Confirm asks the person at the keyboard, for a rule with the effect confirm. call has the input
	// that would run. Without it, such calls go to a reviewer.
	Confirm func(ctx context.Context, call Call, reason string) bool
	// OnWait is told when a call begins to wait for a reviewer, and done when it stops.
	OnWait func(Request) (done func())

	url, key string
}

// New returns a client of the server at baseURL, acting as the agent that owns key.
func New(baseURL, key string) (*Client, error) {
	baseURL, key = strings.TrimRight(strings.TrimSpace(baseURL), "/"), strings.TrimSpace(key)
	u, err := url.Parse(baseURL)
	switch {
	case err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https"):
		return nil, fmt.Errorf("%q is not the URL of a Countersign server, such as %s", baseURL, DefaultURL)
	case key == "":
		return nil, errors.New("there is no API key: set COUNTERSIGN_API_KEY")
	case strings.ContainsFunc(key, unicode.IsControl):
		return nil, errors.New("the API key contains a line break or another control character")
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     30 * time.Second,
	}
	// A redirect would turn a POST into a GET, or carry the key elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		HTTP:     &http.Client{Transport: transport, CheckRedirect: stay},
		Patience: 15 * time.Second,
		MaxWait:  UntilItEnds,
		url:      baseURL,
		key:      key,
	}, nil
}

// WithKey returns a client like c, on the same connections, that presents another key.
func (c *Client) WithKey(key string) *Client {
	other := *c
	other.key = key
	return &other
}

// FromEnv returns a client configured by COUNTERSIGN_URL and COUNTERSIGN_API_KEY.
func FromEnv() (*Client, error) {
	return New(cmp.Or(os.Getenv("COUNTERSIGN_URL"), DefaultURL), os.Getenv("COUNTERSIGN_API_KEY"))
}
