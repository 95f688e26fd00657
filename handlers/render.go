package handlers

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/views"
)

// An action is shown whole, and escaping can make its 8 MiB many times as long.
const maxHeldPage = 2 << 20

// render sends a page only once it is known to be whole, so that a failure never looks like a short page.
// One that is too large to hold is rendered a second time, straight to the browser.
func render(c echo.Context, status int, page templ.Component) error {
	r := c.Request()
	frame := views.FrameOf(r.Context())
	frame.URL, frame.Zone, frame.Person, frame.Flash = r.URL, views.ZoneOf(r), person(c), takeFlash(c)
	frame.Waiting, _ = c.Get(waitingKey).([]approval.Request)
	frame.Posted = r.PostForm
	if status >= http.StatusBadRequest && status < http.StatusInternalServerError {
		frame.Labels = map[string]string{}
		_ = page.Render(views.WithFrame(r.Context(), frame), io.Discard) // the next drawing reports any failure
	}
	html, _ := heldPages.Get().(*heldPage)
	defer html.release()
	if err := page.Render(views.WithFrame(r.Context(), frame), html); err != nil {
		return fmt.Errorf("render the page: %w", err)
	}
	if html.size <= maxHeldPage {
		html.stamped = stampOf(c).AppendStamped(html.stamped, html.held.Bytes())
		c.Response().Header().Set("Content-Length", strconv.Itoa(len(html.stamped)))
		return c.HTMLBlob(status, html.stamped)
	}
	c.Response().Header().Set("Content-Length", strconv.Itoa(html.size))
	if err := c.HTMLBlob(status, nil); err != nil {
		return err
	}
	return page.Render(views.WithFrame(r.Context(), frame), c.Response())
}

type heldPage struct {
	held    bytes.Buffer
	stamped []byte
	size    int
}

var heldPages = sync.Pool{New: func() any { return new(heldPage) }}

func (p *heldPage) release() {
	const worthKeeping = 256 << 10
	if p.size <= worthKeeping {
		p.held.Reset()
		p.stamped, p.size = p.stamped[:0], 0
		heldPages.Put(p)
	}
}

func (p *heldPage) Write(html []byte) (int, error) {
	if p.size += len(html); p.size > maxHeldPage {
		return len(html), nil
	}
	return p.held.Write(html)
}
