package api

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/store/gate"
)

// Gate answers POST /v1/gate.
func (a *API) Gate(c echo.Context) (err error) {
	var call gate.Call
	if call.IdempotencyKey, err = idempotencyKey(c); err != nil {
		return err
	}
	if call.Body, err = readWithInput(c, &call.Call, &call.Input); err != nil {
		return err
	}
	fillTrace(&call.Correlation, c.Request().Header.Get("Traceparent"))
	answer, err := a.Store.Gate.Ask(c.Request().Context(), key(c), call)
	if err != nil {
		return err
	}
	if answer.Request != nil {
		answer.Request.URL = a.requestURL(answer.Request.ID)
	}
	return writeJSON(c, http.StatusOK, answer)
}

// Claim answers POST /v1/requests/{id}/claim.
func (a *API) Claim(c echo.Context) error {
	once, err := idempotencyKey(c)
	if err != nil {
		return err
	}
	var body client.Claim
	if _, err := readWithInput(c, &body, &body.Input); err != nil {
		return err
	}
	claim, err := a.Store.Gate.Claim(c.Request().Context(), key(c), c.Param("id"), body.Input, once)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, claim)
}

func idempotencyKey(c echo.Context) (string, error) {
	value := c.Request().Header.Get("Idempotency-Key")
	return value, audit.CheckID("/Idempotency-Key", value)
}

var traceparent = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}`)

// fillTrace takes the trace from a W3C traceparent header, and ignores one that is not valid.
func fillTrace(correlation *client.Correlation, header string) {
	if header == "" || correlation.TraceID != "" || correlation.SpanID != "" {
		return
	}
	if m := traceparent.FindStringSubmatch(header); m != nil && strings.Trim(m[1], "0") != "" && strings.Trim(m[2], "0") != "" {
		correlation.TraceID, correlation.SpanID = m[1], m[2]
	}
}
