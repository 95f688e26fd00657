package demo

import (
	"bytes"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/schemas"
	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/store/exports"
)

const disputedCustomer = "cus_1012"

// addEvidence gives the pages for quarantine, exports and schedules something to show.
// The demo's own jobs write the files once it is running.
func (h *history) addEvidence(ctx context.Context, dataDir string) error {
	if err := h.receiveEvents(ctx); err != nil {
		return err
	}
	officer, err := h.signedIn(ctx, "compliance")
	if err != nil {
		return err
	}
	custody := url.Values{export.ParamOf: {export.OfCustody}, "record_id": {disputedCustomer}}
	if _, err := h.server.Store.Exports.StartExport(ctx, officer.Actor(), exports.NewExport{Format: string(export.Bundle), Filter: custody}); err != nil {
		return err
	}
	admin, err := h.signedIn(ctx, "admin")
	if err != nil {
		return err
	}
	folder, err := filepath.Abs(filepath.Join(dataDir, "archive"))
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return err
	}
	_, err = h.server.Store.Exports.AddSchedule(ctx, admin, exports.Schedule{Name: "nightly", Cron: "0 2 * * *", Zone: "UTC", Archive: sink.Archive{Folder: folder}})
	return err
}

// receiveEvents has another system send one good event, and one of a version that nobody knows.
func (h *history) receiveEvents(ctx context.Context) error {
	token, err := h.server.Store.Access.CreateKeyByCommand(ctx, access.NewKey{Agent: "partner-desk", Scopes: []string{identity.ScopeIngest}}, owner)
	if err != nil {
		return err
	}
	key, err := h.server.Store.Writer.Authenticate(ctx, token)
	if err != nil {
		return err
	}
	example, err := schemas.Files.ReadFile("ai-agent-approval-event/v1/examples/approved.json")
	if err != nil {
		return err
	}
	newer := bytes.Replace(example, []byte(event.Version), []byte("2.0.0"), 1)
	_, err = h.server.Store.Intake.AddEvents(ctx, key, slices.Concat(example, newer))
	return err
}
