package api

import (
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/exports"
)

// StartExport starts an export, and answers as Export does.
func (a *API) StartExport(c echo.Context) error {
	// The filter stays raw, so that an id sent as a long number keeps its digits.
	var body struct {
		Format    string                    `json:"format"`
		Filter    map[string]jsontext.Value `json:"filter"`
		SinceSize int64                     `json:"since_size"`
	}
	if err := readJSON(c, &body); err != nil {
		return err
	}
	filter, err := filterOf(body.Filter)
	if err != nil {
		return err
	}
	id, err := a.Store.Exports.StartExport(c.Request().Context(), exporter(c), exports.NewExport{Format: body.Format, Filter: filter, SinceSize: body.SinceSize})
	if refusal := fault.From(err); refusal != nil && refusal.Pointer != "" && filter.Has(refusal.Pointer[1:]) {
		return refusal.At("/filter" + refusal.Pointer)
	} else if err != nil {
		return err
	}
	return a.writeExport(c, id)
}

// filterOf refuses empty values. A search skips them, but an unset variable
// in a caller's script must not turn one customer's export into everyone's.
func filterOf(members map[string]jsontext.Value) (url.Values, error) {
	filter := url.Values{}
	for name, raw := range members {
		refusal := fault.Invalid("invalid_filter", "%.64q must be a string, a number, a boolean or a list of them, and not empty.", name).At("/filter/" + name)
		list, err := canon.Canonicalize(raw)
		if err != nil {
			return nil, refusal
		}
		if list.Kind() != '[' {
			list = []byte("[" + string(list) + "]")
		}
		for value := range canon.Elements(list) {
			switch kind := value.Kind(); {
			case kind == '0' || kind == 't' || kind == 'f':
				filter.Add(name, string(value))
			case strings.TrimSpace(canon.Text(value)) != "":
				filter.Add(name, canon.Text(value))
			default:
				return nil, refusal
			}
		}
		if !filter.Has(name) {
			return nil, refusal
		}
	}
	return filter, nil
}

// Export says how far an export has come.
func (a *API) Export(c echo.Context) error { return a.writeExport(c, c.Param("id")) }

func (a *API) writeExport(c echo.Context, id string) error {
	e, err := a.Store.Exports.Export(c.Request().Context(), id)
	if err != nil {
		return err
	}
	answer := client.Export{
		ID: e.ID, Format: string(e.Format), Status: e.Status, Progress: float64(e.Reached) / float64(e.TreeSize), TreeSize: e.TreeSize,
		Entries: e.Entries, Purged: e.Purged, Bytes: e.Bytes, Digest: e.Digest, Error: e.Error, Warning: e.Warning(), CreatedAt: e.CreatedAt.UTC(),
	}
	if e.Status == exports.Done {
		answer.ExpiresAt = e.ExpiresAt().UTC()
	}
	return writeJSON(c, http.StatusOK, answer)
}

// DownloadExport sends the file, or the range of it that was asked for.
func (a *API) DownloadExport(c echo.Context) error {
	r := c.Request()
	e, file, err := a.Store.Exports.OpenExport(r.Context(), c.Param("id"))
	if err == nil && r.Method == http.MethodGet {
		err = a.Store.Exports.RecordDownload(r.Context(), exporter(c), e)
	}
	if err != nil {
		return err
	}
	header := c.Response().Header()
	header.Set("Content-Type", e.Format.MediaType())
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": e.FileName()}))
	header.Set("ETag", `"`+e.Digest+`"`)
	http.ServeContent(c.Response(), r, "", e.EndedAt, file)
	return nil
}

func exporter(c echo.Context) identity.Actor {
	if p, signedIn := person(c); signedIn {
		return p.Actor()
	}
	return key(c).Actor(identity.ActorAgent)
}
