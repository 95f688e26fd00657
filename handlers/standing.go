package handlers

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/views"
)

// StandingApprovals lists those in force that the person may see.
func (p *Pages) StandingApprovals(c echo.Context) error {
	inForce, err := p.Store.Approvals.StandingApprovals(c.Request().Context(), person(c))
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.StandingApprovals(inForce))
}

// RevokeStanding ends a standing approval.
func (p *Pages) RevokeStanding(c echo.Context) error {
	_, err := p.Store.Approvals.RevokeStanding(c.Request().Context(), person(c), c.Param("id"), commentIn(c.Request().PostForm))
	if errors.Is(err, approval.ErrStandingIsOver) {
		return redirectWith(c, views.StandingPath, views.Flash{Tone: views.Neutral, Text: err.Error()})
	}
	if err != nil {
		return err
	}
	return redirect(c, views.StandingPath, "The standing approval is revoked. The next such call will wait for a person.")
}

// units turns a length of time as people type it into the form of a policy file.
var units = strings.NewReplacer(" ", "", "minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h", "days", "d", "day", "d")

// standingIn reads an approver's "and the like". It is nil when both fields are empty.
func standingIn(form url.Values) (*approval.Scope, error) {
	length, uses := units.Replace(strings.ToLower(form.Get("standing_for"))), strings.TrimSpace(form.Get("standing_uses"))
	if length == "" && uses == "" || form.Get("action") != approval.Approve {
		return nil, nil
	}
	scope := &approval.Scope{}
	if length != "" && (scope.For.UnmarshalText([]byte(length)) != nil || scope.For == 0) {
		return nil, fault.Incomplete("invalid_field", "Write for how long like 30m or 2h, or leave it empty.").At("/standing_for")
	}
	if uses != "" {
		if scope.Uses, _ = strconv.Atoi(uses); scope.Uses < 1 {
			return nil, fault.Incomplete("invalid_field", "Write how many more calls as a whole number from 1, or leave it empty.").At("/standing_uses")
		}
	}
	return scope, nil
}
