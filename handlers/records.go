package handlers

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/readings"
	"github.com/countersign-desk/countersign/views"
)

const (
	recordsPerPage = 50
	stepsPerPage   = 200
)

// Records lists the entries that a filter selects, newest first.
func (p *Pages) Records(c echo.Context) error {
	query, zoned, zoneErr := withViewerZone(c)
	filter, filterErr := search.Parse(query, "before")
	before, beforeErr := search.Number(query, "before", 0, 1, math.MaxInt64)
	page := views.RecordList{Filter: filter, Later: before > 0, PublicURL: p.PublicURL}
	page.Form = views.Form{Values: query, Err: fault.From(cmp.Or(zoneErr, filterErr, beforeErr))}
	switch {
	case page.Form.Err != nil:
		return render(c, http.StatusBadRequest, views.Records(page))
	case zoned:
		return c.Redirect(http.StatusSeeOther, filter.URL())
	}

	ctx := c.Request().Context()
	var err error
	if page.Found, err = p.Store.Index.Search(ctx, filter, index.Scan{To: before, Backward: true, Limit: recordsPerPage}); err != nil {
		return err
	}
	switch {
	case page.Found.Done && !page.Later:
		page.Total = int64(len(page.Found.Entries))
	case filter.Text == "":
		page.Total, err = p.Store.Index.CountEntries(ctx, filter)
	default:
		page.Total = views.Uncounted
	}
	if err == nil {
		page.Shown, err = p.show(c, readings.Search(filter), page.Found.Entries...)
	}
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Records(page))
}

// show records that the viewer is about to read entries, and finds what became of the calls among them.
func (p *Pages) show(c echo.Context, target readings.Target, entries ...ledger.Entry) (views.Shown, error) {
	ctx := c.Request().Context()
	if err := p.Store.Readings.NoteEntries(ctx, readings.ByPerson(person(c)), target, entries...); err != nil {
		return views.Shown{}, err
	}
	fates, fatesErr := p.Store.Approvals.FatesOf(ctx, entries...)
	names, namesErr := p.Store.Access.Names(ctx, views.PeopleIn(entries...))
	return views.Shown{Fates: fates, Names: names, Readings: p.Store.Readings.Of(target)}, errors.Join(fatesErr, namesErr)
}

// Record shows one entry of any kind, with its proof.
func (p *Pages) Record(c echo.Context) error {
	index, err := strconv.ParseInt(c.Param("index"), 10, 64)
	if err != nil {
		return fault.NotFound("entry")
	}
	entry, err := p.Store.Writer.ProveEntry(c.Request().Context(), index)
	if err != nil {
		return err
	}
	shown, err := p.show(c, readings.Entry(index), entry.Entry)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Record(entry, shown))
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
	scan := index.Scan{From: from, Limit: stepsPerPage}
	if page.Found, err = p.Store.Index.Timeline(c.Request().Context(), filter.With(search.Kind, sessionKinds...), scan); err != nil {
		return err
	}
	if page.Shown, err = p.show(c, readings.Session(page.ID), page.Found.Entries...); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Session(page))
}
