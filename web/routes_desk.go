package web

// Who may see or change a request depends on the request: its roles and its
// makers, who need no role. So the rules decide, and record what they refuse.
func (s *Server) deskRoutes() []Route {
	routes := []Route{
		{Method: GET, Path: "/requests", Access: SignedIn, Handler: s.pages.Desk},
		{Method: GET, Path: "/requests/arrivals", Access: SignedIn, Handler: s.pages.Arrivals},
		{Method: GET, Path: "/requests/outcomes", Access: SignedIn, Handler: s.pages.Outcomes},
		{Method: GET, Path: "/requests/:id/news", Access: SignedIn, Handler: s.pages.RequestNews},
		{Method: GET, Path: "/requests/:id", Access: SignedIn, Handler: s.pages.Request},
		{Method: GET, Path: "/requests/:id/receipt", Access: SignedIn, Handler: s.pages.Receipt},
		{Method: GET, Path: "/requests/:id/evidence.json", Access: SignedIn, Handler: s.pages.EvidenceFile},
		{Method: GET, Path: "/requests/:id/event.json", Access: SignedIn, Handler: s.pages.EventFile},
		{Method: GET, Path: "/requests/:id/signature.json", Access: SignedIn, Handler: s.pages.SignatureFile},
		{Method: GET, Path: "/requests/:id/edit", Access: SignedIn, Handler: s.pages.EditRequest},
		{Method: POST, Path: "/requests/:id/edit", Access: SignedIn, Handler: s.pages.PreviewEdit},
		{Method: POST, Path: "/requests/:id/decision", Access: SignedIn, Handler: s.pages.Decide},
		{Method: POST, Path: "/requests/:id/assign", Access: SignedIn, Handler: s.pages.Assign},
		{Method: POST, Path: "/requests/:id/cancel", Access: SignedIn, Handler: s.pages.Withdraw},
		{Method: POST, Path: "/requests/:id/revoke", Access: SignedIn, Handler: s.pages.Revoke},
		{Method: GET, Path: "/requests/standing", Access: SignedIn, Handler: s.pages.StandingApprovals},
		{Method: POST, Path: "/requests/:id/standing/revoke", Access: SignedIn, Handler: s.pages.RevokeStanding},
		{Method: POST, Path: "/requests/:id/appeal", Access: SignedIn, Handler: s.pages.Appeal},
	}
	for _, form := range []string{"decision", "assign", "cancel", "revoke", "appeal"} {
		routes = append(routes, Route{Method: GET, Path: "/requests/:id/" + form, Access: SignedIn, Handler: s.pages.BackToRequest})
	}
	return routes
}
