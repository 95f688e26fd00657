package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/fault"
)

// ProposePolicy answers POST /v1/policy/proposals.
func (a *API) ProposePolicy(c echo.Context) error {
	var proposal struct {
		Source *string `json:"source"`
		Reason string  `json:"reason"`
	}
	if err := readJSON(c, &proposal); err != nil {
		return err
	}
	if proposal.Source == nil {
		return fault.Invalid("missing_field", "source is required.").At("/source")
	}
	r, asked, err := a.Store.Policies.ProposePolicy(c.Request().Context(), key(c), []byte(*proposal.Source), proposal.Reason)
	if err != nil {
		return err
	}
	var answer client.Proposed
	if asked {
		answer.Request = new(r.ForAgent())
		answer.Request.URL = a.requestURL(r.ID)
	}
	return writeJSON(c, http.StatusOK, answer)
}
