package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// newRecentModel is a ledger whose writer's rows do not age.
func newRecentModel(t *testing.T) *searchModel {
	m := newSearchModel(t)
	m.stop()
	m.background.Wait()
	return m
}

// recalls reports whether the entries come from memory, and fails unless they are what the database holds either way.
func (m *searchModel) recalls(from, to int64) bool {
	m.t.Helper()
	for _, scan := range []columnScan{searchScan, tallyScan, timesScan} {
		read := func(source rowSource) (rows []string) {
			m.must(source(m.t.Context(), scan, func(row columnRow) { rows = append(rows, fmt.Sprintf("%#v", row)) }))
			return rows
		}
		if got, want := read(m.recent.rowsOf(m.pool, from, to)), read(storedRows(m.pool, from, to)); !slices.Equal(got, want) {
			m.t.Fatalf("entries %d to %d are %d rows that differ from the %d stored", from, to, len(got), len(want))
		}
	}
	recalled, err := m.recent.recall(m.t.Context(), m.pool, from, to, timesScan, func(columnRow) {})
	m.must(err)
	return recalled
}

func TestFollowersGetFromMemoryWhatTheDatabaseHolds(t *testing.T) {
	m := newRecentModel(t)
	for range 12 {
		m.add(1 + m.random.IntN(200))
		m.must(m.write(t.Context(), func(tx *Tx) error {
			tx.Record(ledger.KindAlert, identity.System(), map[string]string{"user_id": "Åsa\x00"})
			return nil
		}))
	}
	size := m.entries[len(m.entries)-1].index + 2
	for range 20 {
		from := m.random.Int64N(size)
		if to := from + 1 + m.random.Int64N(size-from); !m.recalls(from, to) {
			t.Errorf("entries %d to %d were read back", from, to)
		}
	}
	if m.recalls(0, size+1) {
		t.Error("an entry was recalled that nobody wrote")
	}
	m.recent.forget(0)
	if m.add(5); m.recalls(size-1, size+5) || !m.recalls(size, size+5) {
		t.Error("only what was written after forgetting may be recalled")
	}
}

func TestNothingIsRecalledThatTheDatabaseNoLongerHolds(t *testing.T) {
	m := newRecentModel(t)
	m.add(20)
	first := m.entries[0].index
	m.purge(func(e searchEntry) bool { return e.index == first+3 })
	if m.add(20); m.recalls(first, first+10) || !m.recalls(first+21, first+41) {
		t.Error("only what was written after the purge may be recalled")
	}

	_, err := m.pool.Exec(t.Context(), fmt.Sprintf(`BEGIN; SET LOCAL session_replication_role = replica;
		UPDATE entries SET leaf = 'of another history', decision = 'REDACT' WHERE idx > %d; COMMIT`, first+25))
	if m.must(err); m.recalls(first+21, first+30) {
		t.Error("entries were recalled after others had taken their place")
	}
}

func TestACommitTooLargeToKeepIsReadBack(t *testing.T) {
	m := newRecentModel(t)
	m.add(1)
	rules := strings.Repeat(`"`+strings.Repeat("r", 1000)+`",`, 1000)
	draft := ledger.Seal(ledger.KindAudit, ledger.SourceOf(identity.System()), []byte(`{"rules_evaluated":[`+rules+`"r"]}`))
	var from int64
	m.must(m.write(t.Context(), func(tx *Tx) error {
		for from = tx.Next(); tx.Next() < from+recentBytes>>20+4; {
			tx.Append(draft)
		}
		return nil
	}))
	if m.recalls(from, from+1) || m.recent.bytes != 0 {
		t.Errorf("%d bytes were kept", m.recent.bytes)
	}
}
