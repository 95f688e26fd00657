package views

import (
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/identity"
)

type navLink struct {
	path, label, icon string
	roles             []string // any one of them; none means everyone
}

type navGroup struct {
	heading string
	links   []navLink
}

var (
	forCompliance = []string{identity.Compliance}
	forAdmin      = []string{identity.Admin}
	forAnyRole    = []string{identity.Reviewer, identity.Admin, identity.Override, identity.Compliance}
	forBoth       = []string{identity.Compliance, identity.Admin}
)

// navigation only decides what is offered. The route table decides who gets in.
var navigation = []navGroup{
	{"", []navLink{
		{"/requests", "Desk", "inbox", nil},
		{StandingPath, "Standing approvals", "clock", nil},
		{"/credentials", "Your logins", "key", nil},
		{"/passkeys", "Your passkeys", "lock", forAnyRole},
		{"/verify", "Verify", "seal", nil},
	}},
	{"Compliance", []navLink{
		{"/compliance", "Dashboard", "chart", forCompliance},
		{"/compliance/oversight", "Oversight", "eye", forCompliance},
		{"/compliance/records", "Records", "list", forCompliance},
		{"/compliance/sessions", "Sessions", "agent", forCompliance},
		{"/compliance/requests", "Requests", "check-circle", forCompliance},
		{"/compliance/trace", "Trace", "graph", forCompliance},
		{"/compliance/alerts", "Alerts", "warning", forBoth},
		{"/compliance/holds", "Legal holds", "lock", forBoth},
		{"/compliance/exports", "Exports", "download", forCompliance},
		{"/compliance/quarantine", "Quarantine", "box", forCompliance},
	}},
	{"Admin", []navLink{
		{"/admin", "Set-up", "flag", forAdmin},
		{"/admin/people", "People", "person", forAdmin},
		{"/admin/passkeys", "Passkeys", "lock", forAdmin},
		{"/admin/agents", "Agents", "agent", forAdmin},
		{"/admin/connect", "Connect", "terminal", forAdmin},
		{"/admin/policy", "Policy", "shield", forAdmin},
		{"/admin/retention", "Retention", "clock", forAdmin},
		{"/admin/schedules", "Schedules", "calendar", forAdmin},
		{"/admin/destinations", "Destinations", "send", forAdmin},
		{"/admin/alert-rules", "Alert rules", "pulse", forBoth},
		{"/admin/notifications", "Notifications", "bell", forAdmin},
		{"/admin/event-keys", "Event keys", "key", forAdmin},
	}},
}

// navigationFor returns the links that p may follow, and the path of the one
// under which the page at path lies.
func navigationFor(p identity.Person, path string) (groups []navGroup, current string) {
	if p.ID == "" {
		return nil, ""
	}
	for _, group := range navigation {
		var links []navLink
		for _, link := range group.links {
			if link.roles != nil && !slices.ContainsFunc(link.roles, p.Has) {
				continue
			}
			links = append(links, link)
			if strings.HasPrefix(path+"/", link.path+"/") && len(link.path) > len(current) {
				current = link.path
			}
		}
		if links != nil {
			groups = append(groups, navGroup{group.heading, links})
		}
	}
	return groups, current
}
