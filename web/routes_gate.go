package web

import "github.com/countersign-desk/countersign/internal/identity"

func (s *Server) gateRoutes() []Route {
	agents := Scopes(identity.ScopeGate)
	readers := Scopes(identity.ScopeGate, identity.ScopeRead)
	// The request itself says which people may see it.
	viewers := readers.OrSignedIn()
	return []Route{
		{Method: POST, Path: "/v1/gate", Access: agents, Handler: s.api.Gate, Rechecked: true},
		{Method: POST, Path: "/v1/tools", Access: agents, Handler: s.api.DescribeTools},
		{Method: GET, Path: "/v1/requests/:id", Access: readers, Handler: s.api.Request, Waits: true},
		{Method: POST, Path: "/v1/requests/:id/claim", Access: agents, Handler: s.api.Claim, Rechecked: true},
		{Method: POST, Path: "/v1/requests/:id/cancel", Access: agents, Handler: s.api.CancelRequest},
		{Method: POST, Path: "/v1/requests/:id/appeal", Access: agents, Handler: s.api.AppealRequest},
		{Method: GET, Path: "/v1/requests/:id/evidence", Access: viewers, Handler: s.api.RequestEvidence},
		{Method: GET, Path: "/v1/requests/:id/event", Access: viewers, Handler: s.api.RequestEvent},
		{Method: GET, Path: "/v1/requests/:id/signature", Access: viewers, Handler: s.api.RequestSignature},
	}
}
