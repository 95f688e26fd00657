//go:build bench

package bench

import "net/http"

// The pages that no area's own file times.
func init() {
	pages = append(pages, func(l *large) (list []page) {
		ended := l.openRequests(1)[0]
		l.SignIn("reviewer").Approve(ended).Want(http.StatusSeeOther)
		for _, group := range []struct {
			as    string
			paths []string
		}{
			{"admin", []string{
				"/admin", "/admin/agents", "/admin/agents/bench", "/admin/alert-rules", "/admin/connect", "/admin/destinations",
				"/admin/event-keys", "/admin/notifications", "/admin/people", "/admin/policy/history", "/admin/policy/versions/1", "/admin/schedules",
			}},
			{"compliance", []string{"/compliance/alerts", "/compliance/holds/new", "/requests/standing", "/verify"}},
			{"", []string{
				"/readyz", "/v1/keys", "/v1/ledger/checkpoint", "/v1/openapi.json", "/v1/trace/forward?record_id=cust_none",
				"/healthz", "/evidence-bundle/v1/manifest.schema.json", "/evidence-bundle/v2/manifest.schema.json", "/ai-agent-approval-event/v1/schema.json",
				"/ai-agent-approval-event/v1/examples/approved.json", "/ai-agent-approval-event/v1/examples/rejected.json",
			}},
		} {
			for _, path := range group.paths {
				list = append(list, page{as: group.as, path: path})
			}
		}
		for _, form := range []string{"decision", "assign", "cancel", "revoke", "appeal"} {
			list = append(list, page{name: "Reload after " + form, as: "reviewer", path: "/requests/" + ended + "/" + form, status: http.StatusSeeOther})
		}
		return append(list,
			page{name: "News of an open page", as: "reviewer", path: "/requests/" + ended + "/news"},
			page{name: "Outcomes of an open list", as: "reviewer", path: "/requests/outcomes?id=" + ended},
			page{name: "Receipt", as: "reviewer", path: "/requests/" + ended + "/receipt"},
			page{name: "Evidence file", as: "reviewer", path: "/requests/" + ended + "/evidence.json"},
			page{name: "Event file", as: "reviewer", path: "/requests/" + ended + "/event.json"},
			page{name: "Signature file", as: "reviewer", path: "/requests/" + ended + "/signature.json"},
			page{name: "Event, API", path: "/v1/requests/" + ended + "/event"},
			page{name: "Signature, API", path: "/v1/requests/" + ended + "/signature"},
		)
	})
}
