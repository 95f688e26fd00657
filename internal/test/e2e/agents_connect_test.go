package e2e

import (
	"net/http"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestConnectPageShowsTheFirstCallAsItArrives(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	admin := s.SignIn("admin")
	admin.Get("/admin/connect").WantWords("keys create --agent my-agent", "COUNTERSIGN_URL="+s.URL, "hook claude-code --install")
	admin.Get("/admin/connect?agent=nobody").Want(http.StatusNotFound)
	s.SignIn("reviewer").Get("/admin/connect").Want(http.StatusForbidden)

	s.Agent("billing").Ask("s", "send_invoice", `{}`)
	support := s.Agent("support")
	admin.Get("/admin/connect").WantWords("Create a key for support", "add another agent")
	tab := s.Browser("admin")
	tab.Open("/admin/connect?agent=support")
	tab.Follow(testkit.Labelled("LangChain"))
	tab.WaitText("countersignMiddleware()")
	tab.WaitText("Waiting for the first call from support")
	tab.Screenshots("connect-waiting")

	support.Ask("s", "refund", `{"amount": 20}`)
	tab.WaitText("support is connected")
	tab.WaitText("refund")
	tab.Open("/admin/connect?agent=billing")
	tab.WaitText("send_invoice")
	tab.Screenshots("connect-done")
}
