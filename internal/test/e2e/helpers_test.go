package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/writer"
)

const pastedToken = "ghp_0123456789abcdefghijABCDEFGHIJ"

// shown finds the first match of pattern in a page's markup.
func shown(t *testing.T, page testkit.Response, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).Find(page.Body)
	if match == nil {
		t.Fatalf("no %s in: %s", pattern, page.Words())
	}
	return string(match)
}

func wantExit(t *testing.T, result testkit.Result, status int, words string) {
	t.Helper()
	if result.Status != status || !strings.Contains(result.Stdout+result.Stderr, words) {
		t.Fatalf("got %+v, want status %d and %q", result, status, words)
	}
}

func wantCounts(t *testing.T, text string, want map[string]int) {
	t.Helper()
	for part, n := range want {
		if got := strings.Count(text, part); got != n {
			t.Errorf("%q is there %d times, want %d", part, got, n)
		}
	}
}

// logLine is an audit record. more is further members, each after a comma.
func logLine(reason, more string) string {
	return fmt.Sprintf(`{"timestamp":"2025-01-29T10:00:00Z","hook_type":"PRE_OUTPUT","session_id":"s-1","decision":"ALLOW","reason":%q%s}`+"\n", reason, more)
}

// gateCount counts the entries that an SQL condition selects.
func gateCount(t *testing.T, s *testkit.Server, where string, args ...any) (n int) {
	t.Helper()
	conn := s.SQL()
	defer conn.Close(t.Context())
	testkit.Check(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM entries WHERE "+where, args...).Scan(&n))
	return n
}

func ledgerWantSound(t *testing.T, s *testkit.Server) {
	t.Helper()
	if check, err := s.Store.Integrity.CheckLedger(t.Context(), nil); !check.OK {
		t.Fatalf("the ledger check found %v, %v", check.Damage, err)
	}
}

// stopPurges does what acknowledging a rollback would.
func stopPurges(t *testing.T, s *testkit.Server) {
	t.Helper()
	testkit.Check(t, s.Store.Writer.Change(t.Context(), func(tx *writer.SQLTx) error { return tx.Q.SetPurgesStopped(t.Context(), true) }))
}

func ledgerTamper(t *testing.T, s *testkit.Server, sql string) {
	t.Helper()
	_, err := s.SQL().Exec(t.Context(), "SET session_replication_role = replica; "+sql)
	testkit.Check(t, err)
}

// followSlowly holds a link's or a button's answer back, checks what it says meanwhile, and then follows it.
func followSlowly(t *testing.T, tab *testkit.Tab, label, meanwhile string) {
	t.Helper()
	testkit.Eval[bool](tab, `window.heldBack = new Promise(done =>
		navigation.addEventListener("navigate", e => done(e.preventDefault()), {once: true})), true`)
	tab.Click(testkit.Labelled(label))
	if got := testkit.Eval[string](tab, `heldBack.then(() => document.querySelector("[aria-busy=true]")?.textContent ?? "")`); got != meanwhile {
		t.Fatalf("%s says %q while it works, want %q", label, got, meanwhile)
	}
	tab.Follow("[aria-busy=true]")
}
