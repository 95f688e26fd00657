package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/client"
)

// DescribeTools answers POST /v1/tools.
func (a *API) DescribeTools(c echo.Context) error {
	var list client.ToolList
	body, err := readCanonical(c)
	if err == nil {
		err = decodeJSON(body, &list)
	}
	if err != nil {
		return err
	}
	changed, err := a.Store.Alerts.DescribeTools(c.Request().Context(), key(c), list)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, client.ToolChanges{Changed: changed})
}
