package web

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
)

// checkAddress refuses a URL that would be misread. net/http drops a malformed
// parameter in silence, which would turn a filter into no filter.
func checkAddress(c echo.Context) error {
	address := c.Request().URL
	if !utf8.ValidString(address.Path) || strings.ContainsRune(address.Path, 0) {
		return fault.NotFound("page")
	}
	if address.RawQuery == "" {
		return nil
	}
	if _, err := url.ParseQuery(address.RawQuery); err != nil {
		return fault.Invalid("invalid_query", "The query string cannot be read: %v.", err)
	}
	return nil
}

// limitBody caps the body, and reads a page's form at once so that a broken one is not taken for an empty one.
func limitBody(c echo.Context, limit int64) error {
	r := c.Request()
	if r.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	if r.ContentLength < 0 || !isAPI(r.URL.Path) {
		c.Set(uncappedBody, r.Body)
		r.Body = http.MaxBytesReader(c.Response().Writer, r.Body, limit)
	}
	if isAPI(r.URL.Path) {
		return nil
	}
	err := r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
		return fault.Invalid("invalid_form", "The form cannot be read: %v.", err)
	}
	return err
}

const uncappedBody = "uncapped body"

// drainBody lets a caller finish sending a large body after it has been refused. Closing at once
// would reset the connection, and many clients would report that in place of our reason.
// Call it before the refusal is written, and finish afterwards.
func drainBody(c echo.Context) (finish func()) {
	const (
		small    = 256 << 10 // net/http reads this much by itself
		maxBytes = 256 << 20
		maxTime  = 5 * time.Second
	)
	r, control := c.Request(), http.NewResponseController(c.Response())
	if 0 <= r.ContentLength && r.ContentLength < small || control.EnableFullDuplex() != nil {
		return func() {}
	}
	body, capped := c.Get(uncappedBody).(io.Reader)
	if !capped {
		body = r.Body
	}
	c.Response().Header().Set("Connection", "close")
	return func() {
		if errors.Join(control.Flush(), control.SetReadDeadline(time.Now().Add(maxTime))) == nil {
			_, _ = io.CopyN(io.Discard, body, maxBytes) // however this ends, the connection closes
		}
	}
}
