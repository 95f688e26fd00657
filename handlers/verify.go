package handlers

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/views"
)

// MaxVerifyBytes bounds what the verify page takes. It is held in memory, so that no file is kept.
const MaxVerifyBytes = 32 << 20

// VerifyForm asks for a file to check.
func (p *Pages) VerifyForm(c echo.Context) error {
	return render(c, http.StatusOK, views.Verify(views.Form{}, nil))
}

// Verify checks an event or a bundle as the command does, and records a failure.
func (p *Pages) Verify(c echo.Context) error {
	result, err := p.verifyUpload(c)
	if form, refused := refusedForm(c, err); refused {
		return render(c, form.Err.Status, views.Verify(form, nil))
	}
	if err == nil && !result.Report.Valid {
		result.Entry, err = p.Store.Intake.RecordFailedVerification(c.Request().Context(), person(c), result.Report)
	}
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Verify(views.Form{}, &result)) // the next file has another digest
}

func (p *Pages) verifyUpload(c echo.Context) (result views.Verification, err error) {
	r := c.Request()
	if err := r.ParseMultipartForm(MaxVerifyBytes); errors.As(err, new(*http.MaxBytesError)) {
		return result, err
	} else if err != nil {
		return result, fault.Invalid("invalid_form", "The upload cannot be read: %v.", err)
	}
	file, err := uploaded(r, "file", func(content []byte) ([]byte, error) { return content, nil })
	if err != nil {
		return result, err
	}
	if file == nil {
		return result, fault.Incomplete("missing_field", "Choose a file to verify.").At("/file")
	}
	result.FileName = r.MultipartForm.File["file"][0].Filename
	keys, err := uploaded(r, "keys", event.ParseKeySet)
	if err == nil && keys == nil {
		keys, result.Signers, err = p.knownKeys(c)
	}
	if err != nil {
		return result, err
	}
	if bundle.IsBundle(bytes.NewReader(file)) {
		result.Report, err = verifyBundleUpload(r, file, keys)
	} else {
		result.Report, err = verifyEventUpload(r, file, keys)
	}
	return result, err
}

// knownKeys returns the keys that this server trusts, and whose each is.
func (p *Pages) knownKeys(c echo.Context) (event.KeySet, map[string]string, error) {
	keys, err := p.Store.Intake.OwnKeySet(c.Request().Context())
	if err != nil {
		return nil, nil, err
	}
	signers := map[string]string{}
	for _, key := range keys {
		signers[key.ID] = "This server"
	}
	registered, err := p.Store.Intake.EventKeys(c.Request().Context())
	for _, key := range registered {
		if signers[key.ID] == "" { // another system's key cannot borrow the id of one of ours
			keys, signers[key.ID] = append(keys, key.Key), key.System+", a registered system"
		}
	}
	return keys, signers, err
}

func verifyEventUpload(r *http.Request, file []byte, keys event.KeySet) (report event.Report, err error) {
	switch {
	case len(file) > audit.MaxRecordBytes:
		return report, fault.TooLarge("An event is at most %d MiB.", audit.MaxRecordBytes>>20).At("/file")
	case r.MultipartForm.File["since"] != nil:
		return report, fault.Incomplete("invalid_field", "An earlier checkpoint can be compared only with a bundle.").At("/since")
	}
	against := event.Against{Keys: keys}
	if against.Digest, err = event.ParseDigest(r.PostFormValue("digest")); err != nil {
		return report, err
	}
	if against.Signature, err = uploaded(r, "signature", event.ParseSignature); err != nil {
		return report, err
	}
	return event.Verify(file, against), nil
}

func verifyBundleUpload(r *http.Request, file []byte, keys event.KeySet) (report event.Report, err error) {
	if r.PostFormValue("digest") != "" || r.MultipartForm.File["signature"] != nil {
		return report, fault.Incomplete("invalid_field", "A digest and a signature are for events. A bundle carries its own.").At("/digest")
	}
	since, err := uploaded(r, "since", func(content []byte) ([]byte, error) {
		signed, _, err := bundle.EarlierCheckpoint(bytes.NewReader(content), int64(len(content)))
		return signed, err
	})
	if err != nil {
		return report, err
	}
	return bundle.Verify(bytes.NewReader(file), int64(len(file)), bundle.Against{Keys: keys, Since: since}), nil
}

// uploaded parses the file in a form's field. It yields the zero value when none was chosen.
func uploaded[T any](r *http.Request, field string, parse func([]byte) (T, error)) (value T, err error) {
	file, _, err := r.FormFile(field)
	if errors.Is(err, http.ErrMissingFile) {
		return value, nil
	} else if err != nil {
		return value, err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err != nil {
		return value, err
	}
	if value, err = parse(content); err != nil {
		return value, fault.Incomplete("invalid_field", "This file cannot be used. %v", err).At("/" + field)
	}
	return value, nil
}
