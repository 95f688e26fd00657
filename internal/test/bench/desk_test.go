//go:build bench

package bench

import "fmt"

func init() {
	pages = append(pages, func(l *large) []page {
		return []page{
			{name: "Desk, all requests", as: "reviewer", path: "/requests?view=all"},
			{name: "Desk, decided by me", as: "reviewer", path: "/requests?view=decided"},
			{name: "Desk, a filter that matches nothing", as: "reviewer", path: "/requests?view=all&agent_id=nobody"},
			{name: "Desk, common values that never meet", as: "reviewer", path: "/requests?view=decided&outcome=pending"},
			{name: "Desk, a queue that matches nothing", as: "reviewer", path: "/requests?tool=none"},
			{name: "Desk of the maker of every request", as: "maker", path: "/requests"},
			{name: "Desk, made for me", as: "maker", path: "/requests?view=mine"},
			{name: "Desk, arrivals", as: "reviewer", path: fmt.Sprint("/requests/arrivals?seen=", l.ledgerSize())},
			{name: "Desk, break-glass", as: "override", path: "/requests?view=override"},
			{name: "Desk of an admin", as: "admin", path: "/requests"},
		}
	})
}
