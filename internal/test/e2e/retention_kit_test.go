package e2e

import (
	"fmt"
	"html"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/desk"
	"github.com/countersign-desk/countersign/store/index"
)

const keepingPolicy = `
sources: {lookup: CONFIDENTIAL}
channels: {chat: PUBLIC, mail: RESTRICTED}
recipients: {"*": RESTRICTED}
outputs:
  post: {channel: chat}
records: {customer: args.customer}
agents:
  helper: {ceiling: RESTRICTED, callers: [support]}
rules:
  - {id: mail, hooks: [PRE_OUTPUT], when: 'input.target_channel == "mail"', effect: require_approval}
  - {id: reads, when: 'tool in ["lookup", "post"]', effect: allow}
  - {id: never, when: tool == "wipe", effect: block}
  - {id: refunds, when: tool == "refund", effect: require_approval, override: true}
  - {id: slow, when: tool == "close_account", effect: require_approval, expires_in: 240h}
`

// keeping is a server whose purges run only when the test says so.
type keeping struct {
	*testkit.Server
	t          *testing.T
	sql        *pgx.Conn
	agent, log *testkit.Caller
}

func startKeeping(t *testing.T) *keeping {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Publish(keepingPolicy)
	return &keeping{s, t, s.SQL(), s.Agent("support"), s.Agent("log", identity.ScopeIngest, identity.ScopeRead)}
}

func (k *keeping) days(n int) { k.Advance(time.Duration(n) * retention.Day) }

func (k *keeping) purge() {
	k.t.Helper()
	testkit.Check(k.t, k.Store.Purge.Purge(k.t.Context()))
}

func (k *keeping) number(query string, args ...any) (n int64) {
	k.t.Helper()
	testkit.Check(k.t, k.sql.QueryRow(k.t.Context(), query, args...).Scan(&n))
	return n
}

// wantKept counts the entries that still have their body and meet a condition.
func (k *keeping) wantKept(want int64, where string) {
	k.t.Helper()
	if got := k.number("SELECT count(*) FROM entries WHERE body IS NOT NULL AND " + where); got != want {
		k.t.Fatalf("%d entries are kept where %s, want %d", got, where, want)
	}
}

func (k *keeping) importLines(lines string) {
	k.t.Helper()
	k.log.Post("/v1/records", []byte(lines)).Want(http.StatusOK)
}

// hold places a hold from the page, and returns its path.
func (k *keeping) hold(fields ...string) string {
	k.t.Helper()
	fields = append([]string{"matter", "Inquiry"}, fields...)
	return k.SignIn("compliance").Submit("/compliance/holds", fields...).Want(http.StatusSeeOther).Location()
}

func (k *keeping) release(path string) {
	k.t.Helper()
	k.SignIn("admin").Submit(path+"/release", "reason", "Settled").Want(http.StatusSeeOther)
}

func periodsForm(p retention.Periods, more ...string) []string {
	return append(more, "entry_days", strconv.Itoa(p.Entries), "lineage_days", strconv.Itoa(p.Lineage), "session_days", strconv.Itoa(p.Sessions))
}

func (k *keeping) keepFor(p retention.Periods) {
	k.t.Helper()
	k.SignIn("admin").Submit("/admin/retention", periodsForm(p, "confirm", "yes")...).Want(http.StatusSeeOther)
}

// call asks about a tool on behalf of user, naming a customer.
func (k *keeping) call(session, user, tool, customer string) client.Answer {
	k.t.Helper()
	return k.agent.Gate(client.Call{SessionID: session, RequestedBy: user, Input: testkit.ToolInput(tool, customerArguments(customer))})
}

func customerArguments(customer string) string { return fmt.Sprintf(`{"customer":%q}`, customer) }

func (k *keeping) respond(session, tool string, to client.Answer, response string) client.Answer {
	k.t.Helper()
	input := fmt.Appendf(nil, `{"tool_name":%q,"action_id":%q,"response":%q}`, tool, to.ActionID, response)
	return k.agent.Gate(client.Call{HookType: "POST_TOOL_RESPONSE", SessionID: session, Input: input})
}

// tablesWith names the tables in which text appears anywhere, as text or as bytes.
func (k *keeping) tablesWith(text string) (found []string) {
	k.t.Helper()
	rows, _ := k.sql.Query(k.t.Context(), "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	testkit.Check(k.t, err)
	for _, table := range tables {
		query := "SELECT count(*) FROM " + table + " t WHERE strpos(t::text, $1) > 0 OR strpos(t::text, $2) > 0"
		if k.number(query, text, fmt.Sprintf("%x", text)) > 0 {
			found = append(found, table)
		}
	}
	return found
}

var (
	anyLink     = regexp.MustCompile(`(?s)<a [^>]*?href="(/compliance/re[^"]*)"[^>]*>(.*?)</a>`)
	linkedCount = regexp.MustCompile(`^([\d,]+)$|"stat-value">([\d,]+)<|: ([\d,]+)</title>`)
)

// wantTrueFigures compares every linked figure and bar of a page with the count of what its link selects.
func (k *keeping) wantTrueFigures(officer *testkit.Caller, path string, headers ...string) (figures int) {
	k.t.Helper()
	counts := map[string]int64{}
	for _, link := range anyLink.FindAllStringSubmatch(string(officer.Get(path, headers...).Want(http.StatusOK).Body), -1) {
		digits := linkedCount.FindStringSubmatch(link[2])
		if digits == nil {
			continue
		}
		href := html.UnescapeString(link[1])
		if _, counted := counts[href]; !counted {
			counts[href] = k.countAt(href)
		}
		if shown := strings.ReplaceAll(digits[1]+digits[2]+digits[3], ",", ""); shown != strconv.FormatInt(counts[href], 10) {
			k.t.Fatalf("%s shows %s for %s, which selects %d", path, shown, href, counts[href])
		}
	}
	return len(counts)
}

func (k *keeping) countAt(href string) int64 {
	k.t.Helper()
	address, err := url.Parse(href)
	testkit.Check(k.t, err)
	var count int64
	if address.Path == "/compliance/requests" {
		filter, refused := search.ParseRequests(address.Query())
		testkit.Check(k.t, refused)
		var found desk.FoundRequests
		found, err = k.Store.Desk.FindRequests(k.t.Context(), filter, index.Scan{Limit: 1}, math.MaxInt64)
		count = found.Total
	} else {
		filter, refused := search.Parse(address.Query())
		testkit.Check(k.t, refused)
		count, err = k.Store.Index.CountEntries(k.t.Context(), filter)
	}
	testkit.Check(k.t, err)
	return count
}
