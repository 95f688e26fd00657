// Package testkit runs the whole service inside a test: a database of its own,
// the background jobs, and an OpenID provider that people really sign in through.
//
//	s := testkit.Start(t)
//	s.Publish("default: require_approval")
//	agent := s.Agent("support") // owned by the account "maker"
//	answer := agent.Ask("session-1", "refund", `{"amount": 20}`)
//	s.SignIn("reviewer").Approve(answer.Request.ID).Want(http.StatusSeeOther)
//	agent.Get("/v1/requests/" + answer.Request.ID).Want(http.StatusOK).Text("decision")
//
//	tab := s.Browser("compliance")
//	tab.Open("/compliance")
//	tab.WaitText("Blocked")
//
// The accounts are those of [idp.Accounts]: reviewer, senior, compliance, admin,
// override and maker. [Server.Person] adds more. Helpers end the test when they fail.
package testkit
