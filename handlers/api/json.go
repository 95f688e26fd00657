package api

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/plain"
)

var (
	jsonType   = []string{"application/json"}
	errNotText = fault.Invalid("invalid_json", "The body is not text.")
)

// readJSON decodes the body into v and refuses fields that v lacks.
func readJSON(c echo.Context, v any) error {
	body, err := plain.Bytes(bodyOf(c))
	if err != nil {
		return errNotText
	}
	return decodeJSON(body, v)
}

// readWithInput decodes the canonical form of the body into v, and returns that form.
// Its input, which may be megabytes, goes into that field of v as it is.
func readWithInput(c echo.Context, v any, input *stdjson.RawMessage) ([]byte, error) {
	body, err := readCanonical(c)
	if err != nil {
		return nil, err
	}
	sent, rest := canon.Member(body, "input"), body
	if sent != nil {
		rest = canon.With(body, "input", []byte("0"))
	}
	err = decodeJSON(rest, v)
	*input = slices.Clip(stdjson.RawMessage(sent))
	return body, err
}

func readCanonical(c echo.Context) ([]byte, error) {
	body, err := plain.Bytes(bodyOf(c))
	if err != nil {
		return nil, errNotText
	}
	if body, err = canon.Canonicalize(body); err != nil {
		return nil, err
	}
	return body, audit.CheckCanonicalSize("body", body)
}

func decodeJSON(body []byte, v any) error {
	err := json.Unmarshal(body, v, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.JSONPointer == "" {
		return fault.Invalid("invalid_json", "The body must be a JSON object.")
	}
	return canon.Explain(err)
}

func writeJSON(c echo.Context, status int, v any) error {
	body, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Errorf("encode the answer: %w", err)
	}
	return writeRaw(c, status, body)
}

// writeRaw sends JSON whose exact bytes matter.
func writeRaw(c echo.Context, status int, body []byte) error {
	w := c.Response()
	if w.Header()["Content-Type"] == nil {
		w.Header()["Content-Type"] = jsonType
	}
	w.WriteHeader(status)
	_, err := w.Write(body)
	return err
}

// WriteProblem answers with an RFC 9457 problem document.
func WriteProblem(c echo.Context, refusal *fault.Error) error {
	problem := problemOf(refusal)
	problem.Type, problem.Title, problem.Status = "about:blank", http.StatusText(refusal.Status), refusal.Status
	body, err := json.Marshal(problem, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Errorf("encode the problem: %w", err)
	}
	c.Response().Header().Set("Content-Type", "application/problem+json")
	c.Response().Header().Set("Content-Length", strconv.Itoa(len(body))) // so that it is whole while the caller still sends
	return writeRaw(c, refusal.Status, body)
}

func problemOf(refusal *fault.Error) client.Problem {
	problem := client.Problem{Code: refusal.Code, Detail: refusal.Message, Pointer: refusal.Pointer, Line: refusal.Line}
	for _, cause := range refusal.Causes {
		problem.Errors = append(problem.Errors, problemOf(cause))
	}
	return problem
}
