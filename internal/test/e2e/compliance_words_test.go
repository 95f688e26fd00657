package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestPagesNameThePersonWhoseEntryItIs(t *testing.T) {
	k := startKeeping(t)
	k.Restart(testkit.OnLocalhost)
	passkeytest.Enrol(t, k.SignIn("senior"), k.URL)
	officer := k.SignIn("compliance")
	list := officer.Get("/compliance/records?kind=change&q=passkey_enrolled").WantWords("Passkey enrolled for Senior Reviewer")
	officer.Get(shown(t, list, `/compliance/records/\d+`)).WantWords("User Senior Reviewer", "Source Senior Reviewer")
	officer.Get("/compliance/records?kind=sign_in").WantWords("By Senior Reviewer")
}

func TestEveryoneWhoCanHaveAPasskeyFindsThePage(t *testing.T) {
	startKeeping(t).SignIn("compliance").Get("/compliance").WantWords("Your passkeys")
}

func TestWhoeverGetsABundleIsToldOfPasskeysAndWitnesses(t *testing.T) {
	k := startKeeping(t)
	path := k.log.StartExport("bundle")
	_, err := k.Store.Exports.RunExport(t.Context())
	testkit.Check(t, err)
	file := k.log.Get(path + "/download").Body
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	testkit.Check(t, err)
	report, err := fs.ReadFile(archive, "report.html")
	testkit.Check(t, err)
	wantCounts(t, string(report), map[string]int{"--passkeys": 1, "--witness": 1})
	k.SignIn("compliance").Get(strings.Replace(path, "/v1", "/compliance", 1)).WantWords("--passkeys", "--witness")
}

func TestListsNameTheRuleOfAnAdminChangeInWords(t *testing.T) {
	k := startKeeping(t)
	admin, other := k.SignIn("admin"), k.Person("second", identity.Admin)
	shorter := retention.Periods{Entries: 200, Lineage: 90, Sessions: 30}
	admin.Submit("/admin/retention", periodsForm(shorter, "confirm", "yes")...).Want(http.StatusSeeOther)
	desk := other.Get("/requests")
	other.Reject(shown(t, desk, `req_\w+`), "No.").Want(http.StatusSeeOther)
	officer := k.SignIn("compliance")
	for _, page := range []testkit.Response{desk, officer.Get("/compliance/requests"), officer.Get("/compliance/oversight")} {
		wantCounts(t, page.WantWords("Needs a second admin").Words(), map[string]int{"four_eyes": 0})
	}
}

func TestAnObservationThatHasEndedIsPointedOut(t *testing.T) {
	k, _ := markedServer(t)
	const warning = "Observing has ended"
	wantCounts(t, k.SignIn("compliance").Get("/compliance").Words(), map[string]int{warning: 0})
	k.days(9)
	admin := k.SignIn("admin")
	for _, page := range []testkit.Response{k.SignIn("compliance").Get("/compliance"), admin.Get("/admin/policy"), admin.Get("/admin/agents/trial")} {
		wantCounts(t, page.Words(), map[string]int{warning: 1, "observed, not enforced": 0})
	}
	wantCounts(t, admin.Get("/admin/agents/support").Words(), map[string]int{warning: 0})
	wantExit(t, testkit.Exec(t, "policy", "check", testkit.TempFile(t, fmt.Appendf(nil, markedPolicy, "2025-01-31"))), 0, "observe.until has passed")
}
