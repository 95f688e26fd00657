package web

import "github.com/countersign-desk/countersign/internal/identity"

func (s *Server) streamRoutes() []Route {
	admin, watchers := Roles(identity.Admin), Roles(identity.Admin, identity.Compliance)
	return []Route{
		{Method: GET, Path: "/admin/destinations", Access: admin, Handler: s.pages.Destinations},
		{Method: POST, Path: "/admin/destinations", Access: admin, Handler: s.pages.AddStream},
		{Method: GET, Path: "/admin/destinations/:id", Access: admin, Handler: s.pages.Destination},
		{Method: POST, Path: "/admin/destinations/:id/test", Access: admin, Handler: s.pages.TestDestination},
		{Method: POST, Path: "/admin/destinations/:id/resume", Access: admin, Handler: s.pages.ResumeDestination},
		{Method: POST, Path: "/admin/destinations/:id/replay", Access: admin, Handler: s.pages.ReplayDestination},
		{Method: POST, Path: "/admin/destinations/:id/secret", Access: admin, Handler: s.pages.ReplaceDestinationSettings},
		{Method: POST, Path: "/admin/destinations/:id/remove", Access: admin, Handler: s.pages.RemoveDestination},

		{Method: GET, Path: "/admin/notifications", Access: admin, Handler: s.pages.Notifications},
		{Method: POST, Path: "/admin/notifications", Access: admin, Handler: s.pages.AddChannel},
		{Method: GET, Path: "/admin/notifications/:id", Access: admin, Handler: s.pages.Destination},

		{Method: GET, Path: "/admin/alert-rules", Access: watchers, Handler: s.pages.AlertRules},
		{Method: GET, Path: "/admin/alert-rules/:id", Access: watchers, Handler: s.pages.AlertRule},
		{Method: POST, Path: "/admin/alert-rules/:id", Access: watchers, Handler: s.pages.SubmitAlertRule},
		{Method: POST, Path: "/admin/alert-rules/:id/switch", Access: admin, Handler: s.pages.SwitchAlertRule},
		{Method: POST, Path: "/admin/alert-rules/:id/remove", Access: admin, Handler: s.pages.RemoveAlertRule},

		{Method: GET, Path: "/compliance/alerts", Access: watchers, Handler: s.pages.Alerts},
		{Method: GET, Path: "/compliance/alerts/:id", Access: watchers, Handler: s.pages.Alert},
		{Method: POST, Path: "/compliance/alerts/:id/acknowledge", Access: watchers, Handler: s.pages.AcknowledgeAlert},
	}
}
