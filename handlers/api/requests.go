package api

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/approvals"
)

const maxWaitSeconds = 60

// Request answers GET /v1/requests/{id}, and waits for its end if asked to.
func (a *API) Request(c echo.Context) error {
	var seconds float64
	if text := c.QueryParam("wait"); text != "" {
		var err error
		if seconds, err = strconv.ParseFloat(text, 64); err != nil || seconds < 0 || math.IsNaN(seconds) {
			return fault.Invalid("invalid_parameter", "wait must be a number of seconds, up to %d.", maxWaitSeconds)
		}
	}
	wait := time.Duration(min(seconds, maxWaitSeconds) * float64(time.Second))
	r, err := a.Store.Approvals.AwaitRequest(c.Request().Context(), key(c), c.Param("id"), wait)
	if err == nil {
		a.Store.Approvals.NoteTold(c.Request().Context(), key(c), r)
		err = a.noteReading(c, r)
	}
	return a.writeRequest(c, r, err)
}

// CancelRequest answers POST /v1/requests/{id}/cancel.
func (a *API) CancelRequest(c echo.Context) error {
	comment, err := readComment(c)
	if err != nil {
		return err
	}
	r, err := a.Store.Approvals.Cancel(c.Request().Context(), key(c), c.Param("id"), comment)
	return a.writeRequest(c, &r, err)
}

// AppealRequest answers POST /v1/requests/{id}/appeal with the request that this opens.
func (a *API) AppealRequest(c echo.Context) error {
	comment, err := readComment(c)
	if err != nil {
		return err
	}
	r, err := a.Store.Approvals.AppealAsAgent(c.Request().Context(), key(c), c.Param("id"), comment)
	return a.writeRequest(c, &r, err)
}

// RequestEvidence answers GET /v1/requests/{id}/evidence with the bytes that the digest is of.
func (a *API) RequestEvidence(c echo.Context) error {
	r, err := a.readableRequest(c)
	if err != nil {
		return err
	}
	evidence, err := a.Store.Approvals.Evidence(c.Request().Context(), r)
	if err != nil {
		return err
	}
	return writeRaw(c, http.StatusOK, evidence.Canonical)
}

// RequestEvent answers GET /v1/requests/{id}/event with the bytes that were signed.
func (a *API) RequestEvent(c echo.Context) error {
	record, err := a.readableEvent(c)
	if err != nil {
		return err
	}
	return writeRaw(c, http.StatusOK, record.Event)
}

// RequestSignature answers GET /v1/requests/{id}/signature.
func (a *API) RequestSignature(c echo.Context) error {
	record, err := a.readableEvent(c)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, record.Signature)
}

func (a *API) readableRequest(c echo.Context) (r approval.Request, err error) {
	if by, _ := person(c); key(c).ID == "" {
		r, _, err = a.Store.Approvals.RequestForPerson(c.Request().Context(), by, c.Param("id"))
	} else {
		r, err = a.Store.Approvals.RequestForKey(c.Request().Context(), key(c), c.Param("id"))
	}
	if err != nil {
		return r, err
	}
	return r, a.noteReading(c, &r)
}

// noteReading records a look by someone who may see every request. A reviewer's and the agent's own are their work.
func (a *API) noteReading(c echo.Context, r *approval.Request) error {
	if by, _ := person(c); !by.Has(identity.Compliance) && (key(c).ID == "" || r.AskedWith(key(c))) {
		return nil
	}
	return a.Store.Readings.NoteRequest(c.Request().Context(), reader(c), *r)
}

func (a *API) readableEvent(c echo.Context) (approvals.EventRecord, error) {
	r, err := a.readableRequest(c)
	if err != nil {
		return approvals.EventRecord{}, err
	}
	return a.Store.Approvals.Event(c.Request().Context(), r)
}

// readComment reads {"comment": …}, or an empty body.
func readComment(c echo.Context) (string, error) {
	var form struct {
		Comment string `json:"comment"`
	}
	var err error
	if len(bodyOf(c)) > 0 {
		err = readJSON(c, &form)
	}
	return form.Comment, err
}

func (a *API) writeRequest(c echo.Context, r *approval.Request, err error) error {
	if err != nil {
		return err
	}
	view := r.ForAgent()
	view.URL = a.requestURL(r.ID)
	return writeJSON(c, http.StatusOK, view)
}

func (a *API) requestURL(id string) string { return a.PublicURL + "/requests/" + id }
