package handlers

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/views"
)

const (
	recordsPerPage = 50
	stepsPerPage   = 200
)

// Records lists the entries that a filter selects, newest first.
func (p *Pages) Records(c echo.Context) error {
	query, zoned := withViewerZone(c)
	filter, filterErr := search.Parse(query, "before")
	before, beforeErr := search.Number(query, "before", 0, 1, math.MaxInt64)
	page := views.RecordList{Filter: filter, Later: before > 0, PublicURL: p.PublicURL}
	page.Form = views.Form{Values: query, Err: fault.From(cmp.Or(filterErr, beforeErr))}
	switch {
	case page.Form.Err != nil:
		return render(c, http.StatusBadRequest, views.Records(page))
	case zoned:
		return c.Redirect(http.StatusSeeOther, filter.URL())
	}

	ctx := c.Request().Context()
	var err error
	if page.Found, err = p.Store.Search(ctx, filter, store.Scan{To: before, Backward: true, Limit: recordsPerPage}); err != nil {
		return err
	}
	switch {
	case page.Found.Done && !page.Later:
		page.Total = int64(len(page.Found.Entries))
	case filter.Text == "":
		page.Total, err = p.Store.CountEntries(ctx, filter)
	default:
		page.Total = views.Uncounted
	}
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Records(page))
}

// withViewerZone returns the query with the viewer's zone added to the times
// that a form sends without one, and whether there were any. The caller then
// redirects, so that the address means the same to whoever opens it.
func withViewerZone(c echo.Context) (query url.Values, zoned bool) {
	query = maps.Clone(c.QueryParams())
	zone := views.ZoneOf(c.Request())
	if query.Has("zone") { // the viewer's may have changed in another tab since the form was shown
		zone = views.ZoneNamed(query.Get("zone"))
		query.Del("zone")
	}
	return inZone(zone, query)
}

func inZone(zone *time.Location, query url.Values) (_ url.Values, zoned bool) {
	for _, name := range []string{"from", "to"} {
		for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05"} {
			if t, err := time.ParseInLocation(layout, query.Get(name), zone); err == nil {
				query.Set(name, t.UTC().Format(time.RFC3339Nano))
				zoned = true
			}
		}
	}
	return query, zoned
}

// Record shows one entry of any kind, with its proof.
func (p *Pages) Record(c echo.Context) error {
	index, err := strconv.ParseInt(c.Param("index"), 10, 64)
	if err != nil {
		return fault.NotFound("entry")
	}
	entry, err := p.Store.ProveEntry(c.Request().Context(), index)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Record(entry))
}

// sessionKinds leaves out the entries that only accompany another.
var sessionKinds = []string{
	string(ledger.KindAudit), string(ledger.KindRequest), string(ledger.KindBallot), string(ledger.KindRefusal),
	string(ledger.KindEvent), string(ledger.KindClaim), string(ledger.KindOutcome), string(ledger.KindUnpermitted),
}

// Session shows what one session did, and how its taint moved.
func (p *Pages) Session(c echo.Context) error {
	query := c.QueryParams()
	page := views.SessionTimeline{ID: query.Get("session_id"), Agent: query.Get("agent_id")}
	if page.ID == "" {
		return render(c, http.StatusOK, views.SessionLookup())
	}
	filter, err := search.Parse(url.Values{"session_id": {page.ID}, "agent_id": {page.Agent}})
	if err != nil {
		return err
	}
	from, err := search.Number(query, "start", 0, 0, math.MaxInt64)
	if err != nil {
		return err
	}
	page.Filter, page.Later = filter, from > 0
	scan := store.Scan{From: from, Limit: stepsPerPage}
	if page.Found, err = p.Store.Search(c.Request().Context(), filter.With(search.Kind, sessionKinds...), scan); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Session(page))
}
