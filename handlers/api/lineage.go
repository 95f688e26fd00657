package api

import (
	"bufio"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/lineage"
)

// AddLineage takes a batch of lineage records.
func (a *API) AddLineage(c echo.Context) error {
	once, err := idempotencyKey(c)
	if err != nil {
		return err
	}
	result, err := a.Store.Intake.AddLineage(c.Request().Context(), key(c), bodyOf(c), once)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, result)
}

// Trace returns the handler that answers one of the three questions.
func (a *API) Trace(asks lineage.Ask) echo.HandlerFunc {
	return func(c echo.Context) error {
		question, err := lineage.ParseQuestion(asks, c.QueryParams(), lineage.MaxNodes)
		if err != nil {
			return err
		}
		trace, err := a.Store.Trace.Trace(c.Request().Context(), question)
		if err == nil {
			err = a.Store.Readings.NoteTrace(c.Request().Context(), reader(c), question, trace)
		}
		if err != nil {
			return err
		}
		// A trace can be tens of megabytes, so it is written as it is encoded.
		c.Response().Header()["Content-Type"] = jsonType
		out := bufio.NewWriterSize(c.Response(), 64<<10)
		if err := json.MarshalWrite(out, trace, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
			return fmt.Errorf("write the trace: %w", err)
		}
		return out.Flush()
	}
}
