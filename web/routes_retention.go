package web

import "github.com/countersign-desk/countersign/internal/identity"

func (s *Server) retentionRoutes() []Route {
	admins, both := Roles(identity.Admin), Roles(identity.Compliance, identity.Admin)
	return []Route{
		{Method: GET, Path: "/compliance/holds", Access: both, Handler: s.pages.Holds},
		{Method: GET, Path: "/compliance/holds/new", Access: both, Handler: s.pages.NewHold},
		{Method: POST, Path: "/compliance/holds", Access: both, Handler: s.pages.PlaceHold},
		{Method: GET, Path: "/compliance/holds/:id", Access: both, Handler: s.pages.Hold},
		{Method: POST, Path: "/compliance/holds/:id/release", Access: admins, Handler: s.pages.ReleaseHold},

		{Method: GET, Path: "/admin/retention", Access: admins, Handler: s.pages.Retention},
		{Method: POST, Path: "/admin/retention", Access: admins, Handler: s.pages.SetRetention},
		{Method: POST, Path: "/admin/retention/resume", Access: admins, Handler: s.pages.ResumePurges},
	}
}
