package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/countersign-desk/countersign/internal/test/bundletest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestAnOfficerAnswersARegulatorAlone(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(keepingPolicy)
	k := &keeping{Server: s, t: t, agent: s.Agent("support")}
	for _, customer := range []string{"c-1042", "c-7"} {
		k.respond(customer, "lookup", k.call(customer, "maker@example.com", "lookup", customer), "the customer's file")
		s.SignIn("reviewer").Approve(k.call(customer, "maker@example.com", "refund", customer).Request.ID).Want(http.StatusSeeOther)
	}
	k.call("c-1042", "maker@example.com", "wipe", "c-1042")
	k.days(40)

	officer := s.Browser("compliance")
	testkit.Eventually(t, "the dashboard has caught up", func() bool {
		officer.Open("/compliance?window=all")
		return strings.Contains(officer.Text(), "never")
	})
	officer.Follow(`svg a[href*="decision=BLOCK"]`)
	officer.WaitText("wipe")

	officer.Open("/compliance/holds/new")
	officer.Fill("matter", "Complaint 77")
	officer.Fill("records", "c-1042")
	officer.Do(chromedp.Evaluate[chromedp.Void](`addEventListener("submit", e => e.preventDefault(), {once: true})`)) // a slow answer
	officer.Click(testkit.Labelled("Show what it covers"))
	officer.WaitText("Counting…")
	officer.Follow(testkit.Labelled("Place hold"))
	officer.WaitText("Complaint 77")

	officer.Open("/compliance/exports")
	officer.Fill("record_id", "c-1042")
	officer.Follow(testkit.Labelled("Start export"))
	officer.WaitText("Digest of the file")
	officer.Screenshots("export")
	downloads := officer.Downloads()
	officer.Click(testkit.Labelled("Download"))
	var saved []string
	testkit.Eventually(t, "the bundle is saved", func() bool {
		saved, _ = filepath.Glob(filepath.Join(downloads, "*.zip"))
		return saved != nil
	})
	officer.Open("/compliance/exports")
	officer.Screenshots("exports")

	admin := s.Browser("admin")
	admin.Open("/admin/retention")
	admin.Fill("entry_days", "30")
	admin.Follow(testkit.Labelled("Save periods"))
	admin.WaitText("What would go")
	if strings.Contains(admin.Text(), "No entry is old enough") {
		t.Error("the preview shows nothing to go")
	}

	keys, otherKeys := s.Stranger().Save("/v1/keys"), testkit.Start(t, testkit.NoJobs).Stranger().Save("/v1/keys")
	s.Stop()
	wantExit(t, testkit.Exec(t, "verify", saved[0], "--keys", keys), 0, "signed by a trusted key")
	wantExit(t, testkit.Exec(t, "verify", saved[0], "--keys", otherKeys), 1, "unknown_key")
	file, err := os.ReadFile(saved[0])
	testkit.Check(t, err)
	wantCounts(t, string(bundletest.Unzip(t, file)["entries.jsonl"]), map[string]int{`"kind":"event"`: 1, `"decision":"BLOCK"`: 1, `"c-7"`: 0})
	for _, fault := range bundletest.Faults {
		wantExit(t, testkit.Exec(t, "verify", testkit.TempFile(t, fault.Apply(t, file)), "--keys", keys), 1, "Not valid: "+fault.Code)
	}
}
