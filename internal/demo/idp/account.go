package idp

import (
	"maps"
	"time"

	"github.com/countersign-desk/countersign/internal/identity"
)

// Account is someone who can sign in. The address is Subject@example.com.
type Account struct {
	Subject string
	Name    string
	Groups  []string
	About   string // shown on the sign-in page
	// Claims are laid over those of the ID token, and nil removes one. Tests use them to make the provider misbehave.
	Claims map[string]any
}

// Accounts has one for each role. Their groups are named after the roles that they are meant to hold.
var Accounts = []Account{
	{Subject: "reviewer", Name: "Reviewer", Groups: []string{identity.Reviewer}, About: "Approves, rejects and escalates what agents ask for. Start here."},
	{Subject: "senior", Name: "Senior Reviewer", Groups: []string{identity.Reviewer, "senior"}, About: "Also decides changes of bank details, and escalated requests."},
	{Subject: "compliance", Name: "Compliance Officer", Groups: []string{identity.Compliance}, About: "Searches, traces, holds and exports the ledger."},
	{Subject: "admin", Name: "Administrator", Groups: []string{identity.Admin}, About: "Manages people, agents, policy and retention."},
	{Subject: "override", Name: "Duty Manager", Groups: []string{identity.Override}, About: "May break the glass where a rule allows it."},
	{Subject: "maker", Name: "Agent Owner", Groups: []string{identity.Reviewer}, About: "A reviewer who owns the agent, and so may not decide for it."},
}

// Email is the account's verified address.
func (a Account) Email() string { return a.Subject + "@example.com" }

// Describe returns what issuer says about the account when it authenticated at authTime.
func (a Account) Describe(issuer string, authTime time.Time) identity.Claims {
	groups := make([]any, len(a.Groups))
	for i, group := range a.Groups {
		groups[i] = group
	}
	return identity.Claims{
		"iss": issuer, "sub": a.Subject, "name": a.Name, "preferred_username": a.Subject,
		"email": a.Email(), "email_verified": true, "groups": groups, "auth_time": float64(authTime.Unix()),
	}
}

func (a Account) override(claims identity.Claims) {
	maps.Copy(claims, a.Claims)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
}
