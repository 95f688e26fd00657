package web

import (
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/identity"
)

func (s *Server) recordRoutes() []Route {
	officers := Roles(identity.Compliance)
	return []Route{
		{Method: POST, Path: "/v1/records", Access: Scopes(identity.ScopeIngest), Handler: s.api.AddRecords, MaxBody: audit.MaxBatchBytes, Rechecked: true},
		{Method: GET, Path: "/v1/records", Access: Scopes(identity.ScopeRead).OrRoles(identity.Compliance), Handler: s.api.Records},
		{Method: GET, Path: "/v1/requests", Access: Scopes(identity.ScopeRead).OrRoles(identity.Compliance), Handler: s.api.Requests},
		{Method: GET, Path: "/compliance", Access: officers, Handler: s.pages.Dashboard},
		{Method: GET, Path: "/compliance/oversight", Access: officers, Handler: s.pages.Oversight},
		{Method: GET, Path: "/compliance/records", Access: officers, Handler: s.pages.Records},
		{Method: GET, Path: "/compliance/records/:index", Access: officers, Handler: s.pages.Record},
		{Method: GET, Path: "/compliance/sessions", Access: officers, Handler: s.pages.Session},
		{Method: GET, Path: "/compliance/requests", Access: officers, Handler: s.pages.RequestSearch},
	}
}
