package sink

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// endpoint posts JSON to one host. It follows no redirect.
type endpoint struct {
	url    *url.URL
	client *http.Client
}

// newEndpoint gives a URL that has no path the service's usual one.
func newEndpoint(c Config, defaultPath string) (endpoint, error) {
	u, err := c.address("https", "http")
	if err != nil {
		return endpoint{}, err
	}
	if u.Path == "" || u.Path == "/" {
		u.Path = defaultPath
	}
	transport := transportTo(u)
	if transport.TLSClientConfig, err = c.tlsConfig(); err != nil {
		return endpoint{}, err
	}

	return endpoint{u, &http.Client{
		Transport:     transport,
		Timeout:       answerTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

type answer struct {
	status     int
	body       []byte
	retryAfter time.Duration
}

func (e endpoint) post(ctx context.Context, header map[string]string, body []byte) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, FailureOf(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "Countersign")
	for name, value := range header {
		req.Header.Set(name, value)
	}
	resp, err := e.client.Do(req)
	if err != nil {
		return answer{}, FailureOf(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, 16<<10))
	if err != nil {
		return answer{}, FailureOf(err)
	}
	if resp.StatusCode/100 == 2 && isWebPage(resp.Header, reply) {
		return answer{}, wrongService("the answer is a web page")
	}
	return answer{resp.StatusCode, bytes.TrimSpace(reply), retryAfter(resp.Header.Get("Retry-After"))}, nil
}

// isWebPage does not go by the content type alone: web frameworks call a plain "ok" HTML.
func isWebPage(header http.Header, body []byte) bool {
	body = bytes.TrimLeft(body, byteOrderMark+" \t\r\n")
	types := strings.ToLower(header.Get("Content-Type")) + http.DetectContentType(body)
	return bytes.HasPrefix(body, []byte("<")) && strings.Contains(types, "html")
}

// wrongService is a success that is not the service's own, such as that of a sign-in page or a health check.
func wrongService(why string) *Failure {
	return fail(Pause, "Something else answers at this address: %s. Check the URL and the port.", why)
}

// send posts. A 2xx counts as delivery only if taken says that the service answers so.
func (e endpoint) send(ctx context.Context, header map[string]string, body []byte, taken func(answer) bool) error {
	switch a, err := e.post(ctx, header, body); {
	case err != nil:
		return err
	case !a.ok():
		return a.failure()
	case !taken(a):
		return a.unexpected()
	}
	return nil
}

func (a answer) unexpected() *Failure {
	return wrongService(fmt.Sprintf("its %d is not how this service confirms a delivery", a.status))
}

func (a answer) accepted() bool { return a.status == http.StatusAccepted }

func (a answer) ok() bool { return a.status/100 == 2 }

// failure reads a status as most services mean it. It never quotes the body,
// which may echo what we sent.
func (a answer) failure() *Failure {
	f := fail(Pause, "The service answered %d %s.", a.status, http.StatusText(a.status))
	f.RetryAfter = a.retryAfter
	switch s := a.status; {
	case s == http.StatusBadRequest, s == http.StatusRequestEntityTooLarge, s == http.StatusUnprocessableEntity:
		f.Verdict = Refuse
	case s == http.StatusGone:
		f.Verdict = Disable
	case s == http.StatusRequestTimeout, s == http.StatusTooManyRequests, s >= 500:
		f.Verdict = Retry
	case s/100 == 3:
		f.Reason += " Redirects are not followed."
	}
	return f
}

// retryAfter reads seconds or a date, and believes at most an hour.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, time.Hour)
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(time.Until(at), time.Hour)
	}
	return 0
}
