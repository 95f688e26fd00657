package api

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/readings"
)

// Checkpoint answers GET /v1/ledger/checkpoint.
func (a *API) Checkpoint(c echo.Context) error {
	head, err := a.Store.Writer.Head(c.Request().Context())
	if err != nil {
		return err
	}
	return c.Blob(http.StatusOK, "text/plain; charset=utf-8", head.Checkpoint)
}

// LedgerEntry answers GET /v1/ledger/entries/{index} with the leaf and the body in their exact bytes.
func (a *API) LedgerEntry(c echo.Context) error {
	index, err := wholeNumber("index", c.Param("index"))
	if err != nil {
		return err
	}
	entry, err := a.Store.Writer.Entry(c.Request().Context(), index)
	if err == nil {
		err = a.Store.Readings.NoteEntries(c.Request().Context(), reader(c), readings.Entry(index), entry)
	}
	if err != nil {
		return err
	}
	answer := slices.Concat([]byte(`{"leaf":`), entry.Leaf)
	if entry.Body != nil {
		answer = append(append(answer, `,"body":`...), entry.Body...)
	}
	return writeRaw(c, http.StatusOK, append(answer, '}'))
}

// InclusionProof answers GET /v1/ledger/proof/{index}.
func (a *API) InclusionProof(c echo.Context) error {
	index, err := wholeNumber("index", c.Param("index"))
	if err != nil {
		return err
	}
	size, err := a.treeSize(c, "size")
	if err != nil {
		return err
	}
	hashes, err := a.Store.Writer.InclusionProof(c.Request().Context(), index, size)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, struct {
		Index  int64         `json:"index"`
		Size   int64         `json:"size"`
		Hashes []ledger.Hash `json:"hashes"`
	}{index, size, hashes})
}

// ConsistencyProof answers GET /v1/ledger/consistency.
func (a *API) ConsistencyProof(c echo.Context) error {
	from, err := wholeNumber("from", c.QueryParam("from"))
	if err != nil {
		return err
	}
	to, err := a.treeSize(c, "to")
	if err != nil {
		return err
	}
	hashes, err := a.Store.Writer.ConsistencyProof(c.Request().Context(), from, to)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, struct {
		From   int64         `json:"from"`
		To     int64         `json:"to"`
		Hashes []ledger.Hash `json:"hashes"`
	}{from, to, hashes})
}

// treeSize reads a size from the query. The default is the ledger's.
func (a *API) treeSize(c echo.Context, name string) (int64, error) {
	if text := c.QueryParam(name); text != "" {
		return wholeNumber(name, text)
	}
	head, err := a.Store.Writer.Head(c.Request().Context())
	return head.Size, err
}

func wholeNumber(name, text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 63)
	if err != nil || n < 0 {
		return 0, fault.Invalid("invalid_parameter", "%s must be a whole number from 0 up.", name)
	}
	return n, nil
}
