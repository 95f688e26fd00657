package handlers

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/views"
)

const retentionPath = "/admin/retention"

var errNotConfirmed = fault.Incomplete("confirmation_required", "Tick the box to confirm that purged data cannot be brought back.").At("/confirm")

// Retention shows the periods, and how purging stands.
func (p *Pages) Retention(c echo.Context) error {
	r, err := p.Store.Purge.Retention(c.Request().Context())
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Retention(r, views.RetentionForm(r.Goal())))
}

// SetRetention saves longer periods at once. For shorter ones it first shows what would go.
func (p *Pages) SetRetention(c echo.Context) error {
	ctx := c.Request().Context()
	r, err := p.Store.Purge.Retention(ctx)
	if err != nil {
		return err
	}
	days := func(name string) int {
		return int(wholeNumberOr(strings.TrimSuffix(strings.TrimSuffix(c.FormValue(name), "days"), "d"), 0)) // Check refuses 0
	}
	wanted := retention.Periods{Entries: days("entry_days"), Lineage: days("lineage_days"), Sessions: days("session_days")}
	if form, refused := refusedForm(c, wanted.Check()); refused {
		return render(c, form.Err.Status, views.Retention(r, form))
	}

	done := "The periods are saved."
	if wanted.Shortens(r.Goal()) {
		if c.FormValue("confirm") != "yes" {
			return p.previewRetention(c, r.Periods, wanted)
		}
		done = "The shorter periods take effect in 7 days."
	}
	requestID, err := p.Store.Purge.SetRetention(ctx, person(c), wanted)
	if err != nil {
		return err
	}
	if requestID != "" && wanted.AtLeast(r.Goal()) != r.Goal() {
		return redirectWith(c, retentionPath, waiting(requestID, "The longer periods are saved. The shorter ones wait for a second admin."))
	}
	return proposed(c, requestID, retentionPath, done)
}

func (p *Pages) previewRetention(c echo.Context, old, wanted retention.Periods) error {
	ctx := c.Request().Context()
	expiry, err := p.Store.Purge.PreviewRetention(ctx, wanted, effortOf(c.FormValue("count")))
	if err != nil {
		return err
	}
	fourEyes, err := p.Store.Approvals.FourEyes(ctx)
	if err != nil {
		return err
	}
	status, form := http.StatusOK, views.Form{}
	if c.FormValue("previewed") != "" {
		status, form.Err = errNotConfirmed.Status, errNotConfirmed
	}
	return render(c, status, views.RetentionPreview(old, wanted, expiry, fourEyes, form))
}

// ResumePurges lets purging go on after a rollback.
func (p *Pages) ResumePurges(c echo.Context) error {
	requestID, err := p.Store.Access.ResumePurges(c.Request().Context(), person(c))
	if err != nil {
		return err
	}
	return proposed(c, requestID, retentionPath, "Purging is resumed.")
}
