package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestLongNamesStayInTheirTablesAndBoxes(t *testing.T) {
	s := startSending(t, testkit.NoJobs)
	long := strings.Repeat("Platform_Engineering_", 9)
	s.admin.Submit("/admin/people/grants", "role", "reviewer", "kind", "group", "value", long).Want(http.StatusSeeOther)
	stream := s.stream(long, sinktest.Syslog(t).Config)
	s.add("/admin/notifications", long, sinktest.Slack(t).Config, "roles", "reviewer")
	lines := `{"lineage_id":"source","origin":{"record_id":"c-1","source_name":"crm"}}`
	for i, name := range []string{strings.Repeat("W", 40), strings.Repeat("顧客", 20), "SEND_MONTHLY_WAREHOUSE_SUMMARY_NOW", long} {
		lines += fmt.Sprintf(`{"lineage_id":"n-%d","origin":{"source_name":%q},"current_location":{"session_id":%[2]q},`+
			`"transformations":[{"input_lineage_ids":["source"]}]}`, i, name)
	}
	s.agent.Post("/v1/lineage", lines).Want(http.StatusOK)
	s.Person("admin", identity.Admin, identity.Compliance)
	tab := s.Browser("admin")

	const outOfPlace = `[
		...[...document.querySelectorAll(".table-scroll")].filter(table => table.scrollWidth > table.clientWidth + 1),
		...[...document.querySelectorAll(".trace-graph text")].filter(label => label.getBBox().x + label.getBBox().width > label.parentNode.firstChild.getBBox().width),
		...[...document.querySelectorAll(".button")].filter(button => button.getBoundingClientRect().right > innerWidth),
	].map(element => element.textContent.slice(0, 60))`
	for name, path := range map[string]string{
		"people": "/admin/people", "destinations": "/admin/destinations", "destination": "/admin/destinations/" + stream,
		"notifications": "/admin/notifications?kind=email", "trace": "/compliance/trace?record_id=c-1",
	} {
		tab.Open(path)
		for _, width := range []int64{testkit.Phone, testkit.Wide} {
			tab.Look(width, testkit.Light)
			if found := testkit.Eval[[]string](tab, outOfPlace); len(found) > 0 {
				t.Errorf("%s at %d pixels has no room for %q", path, width, found)
			}
		}
		tab.Screenshots("long-" + name)
	}
}
