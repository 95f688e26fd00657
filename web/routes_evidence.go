package web

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/handlers"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/schemas"
)

func (s *Server) evidenceRoutes() []Route {
	officers, admins := Roles(identity.Compliance), Roles(identity.Admin)
	readers := Scopes(identity.ScopeRead).OrRoles(identity.Compliance)
	published := echo.WrapHandler(http.FileServerFS(schemas.Files))
	return []Route{
		{Method: GET, Path: "/ai-agent-approval-event/v1/schema.json", Access: Public, Handler: published, plain: true},
		{Method: GET, Path: "/ai-agent-approval-event/v1/examples/approved.json", Access: Public, Handler: published, plain: true},
		{Method: GET, Path: "/ai-agent-approval-event/v1/examples/rejected.json", Access: Public, Handler: published, plain: true},
		{Method: GET, Path: "/evidence-bundle/v1/manifest.schema.json", Access: Public, Handler: published, plain: true},
		{Method: GET, Path: "/evidence-bundle/v2/manifest.schema.json", Access: Public, Handler: published, plain: true},
		{Method: GET, Path: "/v1/keys", Access: Public, Handler: s.api.PublicKeys},
		// Not public, because a failure is written to the ledger.
		{Method: GET, Path: "/verify", Access: AnyRole, Handler: s.pages.VerifyForm},
		{Method: POST, Path: "/verify", Access: AnyRole, Handler: s.pages.Verify, MaxBody: handlers.MaxVerifyBytes},

		{Method: POST, Path: "/v1/approval-events", Access: Scopes(identity.ScopeIngest), Handler: s.api.AddEvents, MaxBody: audit.MaxBatchBytes},
		{Method: GET, Path: "/compliance/quarantine", Access: officers, Handler: s.pages.Quarantine},
		{Method: POST, Path: "/compliance/quarantine/:index/review", Access: officers, Handler: s.pages.ReviewQuarantined},
		{Method: GET, Path: "/admin/event-keys", Access: admins, Handler: s.pages.EventKeys},
		{Method: POST, Path: "/admin/event-keys", Access: admins, Handler: s.pages.RegisterEventKeys},
		{Method: POST, Path: "/admin/event-keys/remove", Access: admins, Handler: s.pages.RemoveEventKey},

		{Method: POST, Path: "/v1/exports", Access: readers, Handler: s.api.StartExport},
		{Method: GET, Path: "/v1/exports/:id", Access: readers, Handler: s.api.Export},
		{Method: GET, Path: "/v1/exports/:id/download", Access: readers, Handler: s.api.DownloadExport},
		{Method: GET, Path: "/compliance/exports", Access: officers, Handler: s.pages.Exports},
		{Method: POST, Path: "/compliance/exports", Access: officers, Handler: s.pages.StartExport},
		{Method: GET, Path: "/compliance/exports/:id", Access: officers, Handler: s.pages.Export},

		{Method: GET, Path: "/admin/schedules", Access: admins, Handler: s.pages.Schedules},
		{Method: POST, Path: "/admin/schedules", Access: admins, Handler: s.pages.AddSchedule},
		{Method: GET, Path: "/admin/schedules/:name", Access: admins, Handler: s.pages.Schedule},
		{Method: POST, Path: "/admin/schedules/:name/run", Access: admins, Handler: s.pages.RunSchedule},
		{Method: POST, Path: "/admin/schedules/:name/key", Access: admins, Handler: s.pages.ReplaceScheduleKey},
		{Method: POST, Path: "/admin/schedules/:name/remove", Access: admins, Handler: s.pages.RemoveSchedule},
	}
}
