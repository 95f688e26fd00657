package views

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"
	_ "time/tzdata" // viewers' zones must resolve on hosts without a zone database

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
)

// Frame is what every page shows around its content.
type Frame struct {
	Person identity.Person // zero when nobody is signed in
	Demo   bool
	Flash  Flash
	URL    *url.URL
	Zone   *time.Location

	Labels  map[string]string  // of its fields, by id. Drawing the page fills it, for a second drawing to use.
	Posted  url.Values         // the form that this page answers
	Waiting []approval.Request // changes to what it shows that wait for a second admin
}

// Flash is a message for the page that follows a redirect.
type Flash struct {
	Tone     Tone // Good unless set
	Text     string
	Link     string
	LinkText string
}

// NewFrame returns the frame of r, for someone who is not signed in.
func NewFrame(r *http.Request) Frame { return Frame{URL: r.URL, Zone: ZoneOf(r)} }

type frameKey struct{}

// WithFrame returns the context in which a page is rendered.
func WithFrame(ctx context.Context, f Frame) context.Context {
	return context.WithValue(ctx, frameKey{}, f)
}

// FrameOf returns the frame that WithFrame stored, or an empty one.
func FrameOf(ctx context.Context) Frame {
	if f, ok := ctx.Value(frameKey{}).(Frame); ok {
		return f
	}
	return Frame{URL: &url.URL{Path: "/"}, Zone: time.UTC}
}

// zones caches by name, because loading a zone reads a file.
var zones sync.Map

// ZoneOf returns the zone that the viewer's browser reported, or UTC.
func ZoneOf(r *http.Request) *time.Location {
	cookie, err := r.Cookie("zone")
	if err != nil {
		return time.UTC
	}
	return ZoneNamed(cookie.Value)
}

// ZoneNamed returns the zone with an IANA name, or UTC if there is none.
func ZoneNamed(name string) *time.Location {
	if !zoneName.MatchString(name) || name == "Local" {
		return time.UTC
	}
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location)
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return time.UTC
	}
	zones.Store(name, zone)
	return zone
}

// zoneName admits one spelling of each path, which bounds the cache.
var zoneName = regexp.MustCompile(`^[\w+-]+(/[\w+-]+){0,2}$`)

// WithQuery returns the current page's address with each name set to the value
// that follows it. An empty value removes the name.
func WithQuery(ctx context.Context, pairs ...string) string {
	current := FrameOf(ctx).URL
	return withPairs(current.Path, current.Query(), pairs)
}

// Link returns path with a query of names and values, leaving out empty values.
func Link(path string, pairs ...string) string { return withPairs(path, url.Values{}, pairs) }

func withPairs(path string, query url.Values, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		query.Del(pair[0])
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}
