package api

import (
	"cmp"
	"math"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/readings"
)

const (
	usualRequests = 100
	mostRequests  = 1000
)

// listedRequest is a line of GET /v1/requests.
type listedRequest struct {
	ID        string     `json:"id"`
	Index     int64      `json:"index"`
	URL       string     `json:"url"`
	AgentID   string     `json:"agent_id,omitempty"`
	SessionID string     `json:"session_id,omitempty"`
	Tool      string     `json:"tool"`
	Rules     []string   `json:"rules"`
	Outcome   string     `json:"outcome"`
	Time      canon.Time `json:"time"`
	Reviewers []string   `json:"reviewers"`
	Override  bool       `json:"override"`
	Claimed   bool       `json:"claimed"`
	Revoked   bool       `json:"revoked"`
	RanAnyway bool       `json:"ran_anyway"`
}

// Requests answers one page of the requests that a filter selects, oldest first.
func (a *API) Requests(c echo.Context) error {
	query := c.QueryParams()
	filter, filterErr := search.ParseRequests(query, "limit", "after")
	limit, limitErr := search.Number(query, "limit", usualRequests, 1, mostRequests)
	after, afterErr := search.Number(query, "after", -1, -1, math.MaxInt64-1)
	if err := cmp.Or(filterErr, limitErr, afterErr); err != nil {
		return err
	}
	found, err := a.Store.Desk.FindRequests(c.Request().Context(), filter, index.Scan{From: after + 1, Limit: int(limit) + 1}, 0)
	if err == nil && len(found.Requests) > 0 {
		err = a.Store.Readings.Note(c.Request().Context(), reader(c), readings.Requests(filter), found.Requests[0].Index)
	}
	if err != nil {
		return err
	}
	page := struct {
		Requests []listedRequest `json:"requests"`
		Next     int64           `json:"next"`
		More     bool            `json:"more"`
	}{Next: after, More: len(found.Requests) > int(limit)}
	for _, r := range found.Requests[:min(len(found.Requests), int(limit))] {
		page.Next = r.Index
		page.Requests = append(page.Requests, listedRequest{
			ID: r.ID, Index: r.Index, URL: a.requestURL(r.ID), AgentID: r.AgentID, SessionID: r.SessionID, Tool: r.Tool, Rules: r.Rules,
			Outcome: r.Outcome, Time: canon.At(r.Time), Reviewers: r.Reviewers, Override: r.Override, Claimed: r.Claimed, Revoked: r.Revoked,
			RanAnyway: slices.Contains(found.RanAnyway, r.ID),
		})
	}
	return writeJSON(c, http.StatusOK, page)
}
