package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/delivery"
)

func TestADestinationIsNotCalledHealthyBeforeItHasTakenAnything(t *testing.T) {
	s := startSending(t, testkit.NoJobs)
	s.admin.Get("/admin/destinations/" + s.stream("siem", sinktest.Splunk(t).Config)).WantWords("State Nothing sent yet")
}

func TestRefusedEntryIsSetAsideInPlainViewAndCanBeReplayed(t *testing.T) {
	s, r := startSending(t), sinktest.Splunk(t)
	s.importRecords(60, "s", lastYear)
	r.Refuse(func(it sinktest.Item) bool { return it.Index == 30 })
	id := s.stream("siem", r.Config)
	page, size := "/admin/destinations/"+id, s.drain(id)
	if got := r.Indexes(); int64(len(got)) != size-1 || got[29] != 29 || got[30] != 31 {
		t.Fatalf("got %v", got)
	}
	s.admin.Get(page).WantWords("Set aside", "Entry 30", "invalid data format", "Healthy")

	r.Refuse(nil)
	s.admin.Submit(page+"/replay", "from", "99999").Want(http.StatusUnprocessableEntity).WantWords("cannot skip")
	s.admin.Submit(page+"/replay", "from", "30").Want(http.StatusSeeOther)
	s.drain(id)
	items := r.Items(sink.TypeEntry)
	if again := items[size-1:]; again[0].Index != 30 || again[1].ID != items[30].ID || s.destination(id).SetAside != 0 {
		t.Errorf("the replay began with %+v, and entry 31 was %s before", again[:2], items[30].ID)
	}
}

func TestRetentionNamesTheDestinationThatHasAnEntrySetAside(t *testing.T) {
	s, r := startSending(t), sinktest.Splunk(t)
	s.importRecords(60, "s", lastYear)
	r.Refuse(func(it sinktest.Item) bool { return it.Index == 30 })
	s.drain(s.stream("siem", r.Config))
	s.Advance(366 * 24 * time.Hour)
	s.admin = s.SignIn("admin")
	s.admin.Get("/admin/retention").WantWords("What “siem” has refused")
}

func TestWrongTokenPausesAndAlertsUntilItIsReplaced(t *testing.T) {
	s, r := startSending(t), sinktest.Splunk(t)
	wrong := r.Config
	wrong.Secret = "a-token-that-is-wrong"
	id := s.stream("siem", wrong)
	page := "/admin/destinations/" + id
	s.awaitState(id, delivery.Paused)
	s.awaitAlert("Destination stalled")
	s.admin.Get("/compliance/alerts/1").WantWords("Stall siem")
	s.admin.Get("/admin/destinations").WantWords("Paused", "403 Forbidden")
	s.admin.Submit(page+"/test").Want(http.StatusFailedDependency).WantWords("The test did not arrive", "403")

	s.admin.Submit(page+"/secret", "secret", r.Config.Secret).Want(http.StatusSeeOther)
	wantFirstDeliveriesInOrder(t, r, s.drain(id))
	s.admin.Submit(page+"/test").Follow().WantWords("The receiver took the test", "Healthy")
	if len(r.Items(sink.TypeTest)) != 1 {
		t.Error("the test did not arrive")
	}
	k := keeping{Server: s.Server, t: t, sql: s.SQL()}
	for _, secret := range []string{wrong.Secret, r.Config.Secret} {
		if tables := k.tablesWith(secret); tables != nil || bytes.Contains(s.admin.Get(page).Body, []byte(secret)) {
			t.Errorf("a secret can be read on the page or in %v", tables)
		}
	}
}

func TestDownDestinationStallsAfterFiveMinutesAndAGoneOneWaitsForAnAdmin(t *testing.T) {
	s, r := startSending(t), sinktest.Webhook(t)
	r.Answer(http.StatusBadGateway)
	id := s.stream("siem", r.Config)
	s.awaitState(id, delivery.Failing)
	if s.destination(id).Stalled {
		t.Error("stalled at once")
	}
	s.Advance(5 * time.Minute)
	s.awaitAlert("Destination stalled")

	r.Answer(http.StatusGone)
	s.awaitState(id, delivery.Disabled)
	r.Answer(0)
	s.admin.Submit("/admin/destinations/" + id + "/resume").Want(http.StatusSeeOther)
	wantFirstDeliveriesInOrder(t, r, s.drain(id))
	s.awaitState(id, delivery.Healthy)
}

func TestRetentionWaitsForAStreamWhichOnlyTwoAdminsCanRemove(t *testing.T) {
	s, r := startSending(t), sinktest.Webhook(t)
	r.Answer(http.StatusGone)
	index, id := s.importRecords(1, "s", lastYear), s.stream("siem", r.Config)
	purged := func() bool {
		testkit.Check(t, s.Store.Purge.Purge(t.Context()))
		entry, err := s.Store.Writer.Entry(t.Context(), index)
		testkit.Check(t, err)
		return entry.Body == nil
	}
	s.Advance(400 * 24 * time.Hour)
	second := s.Person("second-admin", identity.Admin)
	s.admin = s.SignIn("admin")
	s.admin.Submit("/admin/destinations/" + id + "/remove").Follow().WantWords("Waiting for a second admin")
	if purged() {
		t.Fatal("an undelivered entry was purged")
	}
	s.admin.Get("/admin/retention").WantWords("Waiting for undelivered entries", "destination siem")

	var request string
	testkit.Check(t, s.SQL().QueryRow(t.Context(), "SELECT id FROM requests").Scan(&request))
	second.Approve(request).Want(http.StatusSeeOther)
	s.admin.Get("/admin/destinations/" + id).Want(http.StatusNotFound)
	testkit.Eventually(t, "the entry is purged", purged)
}

func TestDestinationsFileKeepsItsPlaceAcrossRestarts(t *testing.T) {
	kept, dropped := sinktest.Webhook(t), sinktest.Datadog(t)
	from := func(named ...sink.Named) testkit.Option { return func(c *app.Config) { c.Destinations = named } }
	s := startSending(t, from(sink.Named{Name: "kept", Config: kept.Config}, sink.Named{Name: "dropped", Config: dropped.Config}))
	list := func() []delivery.Destination {
		all, err := s.Store.Delivery.Destinations(t.Context(), delivery.ForStream)
		testkit.Check(t, err)
		return all
	}
	onPage, id := s.stream("on the page", sinktest.Splunk(t).Config), list()[1].ID
	s.drain(id)

	path := filepath.Join(t.TempDir(), "destinations.yaml")
	testkit.Check(t, os.WriteFile(path, fmt.Appendf(nil, "- {name: kept, kind: webhook, url: %q, secret_env: A_VARIABLE_THAT_IS_UNSET}\n", kept.Config.URL), 0o600))
	if refused := s.Exec("serve", "--oidc-issuer", s.Config.OIDC.Issuer, "--oidc-client-id", "x", "--destinations", path); !strings.Contains(refused.Stderr, "is not set") {
		t.Errorf("a missing secret gave: %s", refused.Stderr)
	}
	s.Restart(from(sink.Named{Name: "kept", Config: kept.Config}))
	if all := list(); len(all) != 2 || all[0].ID != id || all[1].ID != onPage {
		t.Errorf("left are %+v", all)
	}
	if repeats := wantFirstDeliveriesInOrder(t, kept, s.drain(id)); repeats > 0 {
		t.Errorf("%d entries were sent again", repeats)
	}
}

// The address is refused as the form is read, and nothing is saved that could be dialled.
func TestDestinationFormRefusesBadInputAndKeepsAllButTheSecret(t *testing.T) {
	s := startSending(t, testkit.NoJobs)
	page := s.admin.Submit("/admin/destinations", "kind", "splunk", "name", "typed-name", "url", "ftp://127.0.0.1", "secret", "typed-secret").
		Want(http.StatusUnprocessableEntity).WantWords("starts with https://")
	if !bytes.Contains(page.Body, []byte("typed-name")) || bytes.Contains(page.Body, []byte("typed-secret")) {
		t.Error("the form lost the name, or showed the secret")
	}
	hook := []string{"kind", "webhook", "name", "hook", "url", "http://127.0.0.1:1"}
	s.admin.Submit("/admin/destinations", hook...).Want(http.StatusOK).WantWords("whsec_", "not shown again")
	s.admin.Submit("/admin/destinations", hook...).Want(http.StatusConflict)
	s.admin.Submit("/admin/destinations", "kind", "webhook", "name", "a\x00b", "url", "http://127.0.0.1:1").Want(http.StatusBadRequest)
}

func TestSettingsAreReplacedOneByOneAndOnlyByTwoAdmins(t *testing.T) {
	s, r, other := startSending(t, testkit.NoJobs), sinktest.Syslog(t), sinktest.Syslog(t)
	certificate, key := sinktest.Certificate(t)
	wrong := r.Config
	wrong.CA, wrong.Secret = other.Config.CA, certificate+key
	id := s.stream("archive", wrong)
	page := "/admin/destinations/" + id
	secret := func() string {
		config, err := s.Store.Delivery.DestinationConfig(t.Context(), id)
		testkit.Check(t, err)
		return config.Secret
	}
	s.admin.Submit(page+"/test").Want(http.StatusFailedDependency).WantWords("not trusted", "Paused")
	s.admin.Submit(page+"/secret", "secret", " ").Want(http.StatusUnprocessableEntity).WantWords("Nothing would change")
	s.admin.Submit(page+"/secret", "url", other.Config.URL).Want(http.StatusUnprocessableEntity).WantWords("enter the secret again")
	s.admin.Submit(page+"/secret", "ca", r.Config.CA).Want(http.StatusSeeOther)
	if s.admin.Submit(page + "/test").Follow().WantWords("Healthy"); secret() == "" {
		t.Error("replacing the authority wiped the client certificate")
	}
	if s.admin.Submit(page+"/secret", "drop_secret", "yes").Want(http.StatusSeeOther); secret() != "" {
		t.Error("the client certificate was not removed")
	}

	room, moved := sinktest.Slack(t), sinktest.Slack(t)
	channel := "/admin/destinations/" + s.channel(room, "reviewer")
	second := s.Person("second", identity.Admin)
	s.admin.Submit(channel+"/secret", "url", moved.Config.URL).Follow().WantWords("Waiting for a second admin")
	s.admin.Submit(channel + "/test").Want(http.StatusSeeOther)
	second.Approve(s.AwaitPending(1)[0]).Want(http.StatusSeeOther)
	if s.admin.Submit(channel + "/test"); len(room.Messages()) != 1 || len(moved.Messages()) != 1 {
		t.Errorf("the old room has %d tests, and the new %d", len(room.Messages()), len(moved.Messages()))
	}
	if tables := (&keeping{Server: s.Server, t: t, sql: s.SQL()}).tablesWith(sinktest.HookPath); tables != nil {
		t.Errorf("the URL can be read in %v", tables)
	}
}

func TestADeadChannelStaysDeadUntilSomethingArrivesAndIsReportedEachTime(t *testing.T) {
	s, room := startSending(t), sinktest.Teams(t)
	s.SignIn("reviewer")
	id := s.channel(room, "reviewer")
	page := "/admin/destinations/" + id
	for alert := 1; alert <= 2; alert++ {
		room.Answer(http.StatusNotFound)
		request := s.agent.Ask(fmt.Sprint("s-", alert), "refund", "{}").Request.ID
		testkit.Eventually(t, "the failure has its own alert", func() bool { return len(s.alerts()) == alert })
		s.admin.Submit(fmt.Sprintf("/compliance/alerts/%d/acknowledge", alert)).Want(http.StatusSeeOther)
		s.agent.Post("/v1/requests/"+request+"/cancel", nil).Want(http.StatusOK)
		s.admin.Submit(page + "/resume").Want(http.StatusSeeOther)
		s.drain(id)
		s.admin.Get(page).WantWords("State Paused")
		room.Answer(0)
		s.admin.Submit(page + "/test").Follow().WantWords("State Healthy")
	}
}

func TestWhatADestinationRefusedIsKeptUntilItIsDelivered(t *testing.T) {
	s, r := startSending(t), sinktest.Splunk(t)
	refused := s.importRecords(3, "s", lastYear)
	r.Refuse(func(it sinktest.Item) bool { return it.Index == refused })
	id := s.stream("siem", r.Config)
	s.drain(id)
	s.Advance(400 * retention.Day)
	awaitKept := func(want int) {
		testkit.Eventually(t, fmt.Sprint(want, " records are left"), func() bool {
			testkit.Check(t, s.Store.Purge.Purge(t.Context()))
			return gateCount(t, s.Server, "kind = 'audit' AND body IS NOT NULL") == want
		})
	}
	awaitKept(1)

	r.Refuse(nil)
	s.SignIn("admin").Submit("/admin/destinations/"+id+"/replay", "from", fmt.Sprint(refused)).Want(http.StatusSeeOther)
	awaitKept(0)
	if !slices.ContainsFunc(r.Items(sink.TypeEntry), func(it sinktest.Item) bool { return it.Index == refused && it.Body != nil }) {
		t.Error("the replay did not bring the record")
	}
}
