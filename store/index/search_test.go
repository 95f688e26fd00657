package index

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/test/testdb"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
)

// searchModel is a ledger, and what a plain reading of it says each entry can be found by.
type searchModel struct {
	*Store
	writer  *writer.Writer
	t       *testing.T
	random  *rand.Rand
	entries []searchEntry
}

type searchEntry struct {
	index  int64
	at     time.Time
	reason string
	values map[search.Field][]string
}

var searchEpoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

func newSearchModel(t *testing.T) *searchModel {
	t.Parallel()
	conns, err := database.Open(t.Context(), database.URLs{Primary: testdb.New(t)}, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conns.Close)
	w, err := writer.Open(t.Context(), conns, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return &searchModel{Store: New(conns), writer: w, t: t, random: rand.New(rand.NewPCG(7, 7))}
}

func (m *searchModel) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// add writes records that are roughly in the order of time, with common and rare values.
func (m *searchModel) add(n int) {
	source := ledger.SourceOf(identity.Actor{Type: identity.ActorIngest, ID: "log"})
	m.must(m.writer.Change(m.t.Context(), func(tx *writer.SQLTx) error {
		for range n {
			i := len(m.entries)
			e := searchEntry{index: tx.Next(), at: searchEpoch.Add(time.Duration(i+m.random.IntN(500)) * time.Second)}
			session, tool := fmt.Sprint("s", m.random.IntN(3000)), fmt.Sprint("t", int(m.random.ExpFloat64()))
			decision := []string{"ALLOW", "ALLOW", "ALLOW", "BLOCK"}[m.random.IntN(4)]
			ids := make([]string, 2, 1100)
			if i%3001 == 0 {
				ids = ids[:cap(ids)] // too many to index
			}
			for j := range ids {
				ids[j] = fmt.Sprint("r", m.random.IntN(2000))
			}
			e.reason = fmt.Sprintf(`Größe "%d"`, i%700)
			e.values = map[search.Field][]string{search.SessionID: {session}, search.Tool: {tool}, search.Decision: {decision}, search.RecordID: ids}
			tx.Append(ledger.Seal(ledger.KindAudit, source, fmt.Appendf(nil,
				`{"decision":%q,"input":{"tool_name":%q},"metadata":{"record_ids":["%s"]},"reason":%q,"session_id":%q,"timestamp":%q}`,
				decision, tool, strings.Join(ids, `","`), e.reason, session, canon.At(e.at))))
			m.entries = append(m.entries, e)
		}
		return nil
	}))
}

func (m *searchModel) index() {
	for worked := true; worked; {
		var err error
		worked, err = m.IndexStep(m.t.Context())
		m.must(err)
	}
}

func (m *searchModel) purge(goes func(searchEntry) bool) {
	var indexes []int64
	var purge ledger.Purge
	for _, e := range m.entries {
		if goes(e) {
			indexes, purge.Ranges = append(indexes, e.index), ledger.Extend(purge.Ranges, e.index)
		}
	}
	m.entries = slices.DeleteFunc(m.entries, goes)
	ctx, by := m.t.Context(), int64(0)
	m.must(m.writer.Change(ctx, func(tx *writer.SQLTx) error {
		by = tx.Record(ledger.KindPurge, identity.System(), purge)
		return nil
	}))
	m.must(m.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if err := tx.Q.BlankEntries(ctx, by, indexes); err != nil {
			return err
		}
		return Forget(ctx, tx, indexes)
	}))
}

func (m *searchModel) randomFilter() search.Filter {
	f := search.Records()
	for _, field := range []search.Field{search.SessionID, search.Tool, search.Decision, search.RecordID} {
		for m.random.IntN(5) < 2 {
			f = f.With(field, append(f.Values[field], m.entries[m.random.IntN(len(m.entries))].values[field][0])...)
		}
	}
	if m.random.IntN(2) == 0 || len(f.Values) == 1 {
		f.From = m.entries[m.random.IntN(len(m.entries))].at
		f.To = f.From.Add(time.Duration(m.random.IntN(1<<m.random.IntN(15))) * time.Second)
	}
	if m.random.IntN(6) == 0 {
		f.Text = fmt.Sprintf(`GRÖßE "%d`, m.random.IntN(70))
	}
	return f
}

func (m *searchModel) expected(f search.Filter) (indexes []int64) {
	for _, e := range m.entries {
		selected := f.Contains(e.at) && (f.Text == "" || strings.Contains(strings.ToUpper(e.reason), f.Text))
		for field, wanted := range f.Values {
			selected = selected && (field == search.Kind || slices.ContainsFunc(wanted, func(v string) bool { return slices.Contains(e.values[field], v) }))
		}
		if selected {
			indexes = append(indexes, e.index)
		}
	}
	return indexes
}

// compare holds every way of searching to the model.
func (m *searchModel) compare(when string, filters int) {
	ctx := m.t.Context()
	for range filters {
		f := m.randomFilter()
		want := m.expected(f)
		count, err := m.CountEntries(ctx, f)
		m.must(err)
		listed, err := m.MatchingIndexes(ctx, f, 0, math.MaxInt64)
		m.must(err)

		var paged []int64
		found := Found{Rest: Scan{Backward: m.random.IntN(2) == 0, Limit: 1 + len(want)/(1+m.random.IntN(4))}}
		for !found.Done {
			found, err = m.searchFor(ctx, f, found.Rest, 0) // so a search for text stops at every chance
			m.must(err)
			for _, entry := range found.Entries {
				paged = append(paged, entry.Index)
			}
		}
		if found.Rest.Backward {
			slices.Reverse(paged)
		}
		if count != int64(len(want)) || !slices.Equal(listed, want) || !slices.Equal(paged, want) {
			m.t.Fatalf("%s, %s: want %d entries; counted %d, listed %d, paged %d", when, f.URL(), len(want), count, len(listed), len(paged))
		}
	}
	if damaged, err := m.CheckSearchIndex(ctx); err != nil || damaged != nil {
		m.t.Fatalf("%s: the check found %v, %v", when, damaged, err)
	}
}

func TestSearchAgreesWithAPlainReading(t *testing.T) {
	m := newSearchModel(t)
	m.add(5000)
	m.compare("with no index", 8)
	m.purge(func(e searchEntry) bool { return e.index%97 == 0 })
	m.index()
	m.compare("with short runs", 12)
	m.add(search.LongSpan)
	m.index()
	m.compare("with a long run, short runs and an end", 25)

	gone := m.entries[100].values[search.SessionID]
	m.purge(func(e searchEntry) bool { return e.index%41 == 0 || slices.Equal(e.values[search.SessionID], gone) })
	m.compare("just after a purge", 8)
	m.index()
	m.compare("after the purged terms were dropped", 8) // the check would now find any that were left
	if start, err := m.db.Q.FirstSearchPurge(t.Context()); err != nil || start >= 0 {
		t.Errorf("terms from %d are still to be dropped: %v", start, err)
	}
}

func TestTheCheckFindsADamagedIndex(t *testing.T) {
	m := newSearchModel(t)
	m.add(3 * search.ShortSpan)
	for _, damage := range []string{
		"DELETE FROM search_blocks WHERE (start, last_term) = (SELECT start, max(last_term) FROM search_blocks WHERE start = 2048 GROUP BY 1)",
		"UPDATE search_blocks SET data = set_byte(data, 20, get_byte(data, 20) # 1) WHERE start = 2048",
		"UPDATE search_blocks SET last_term = last_term - 1 WHERE start = 2048",
		"UPDATE search_runs SET latest = earliest WHERE start = 2048",
		"DELETE FROM search_runs WHERE start = 2048",
		"INSERT INTO search_purged VALUES (2048); DELETE FROM search_blocks WHERE start = 2048 AND last_term > 0",
	} {
		m.index()
		_, err := m.db.Quick.Exec(t.Context(), damage)
		m.must(err)
		if got, err := m.CheckSearchIndex(t.Context()); err != nil || !slices.Equal(got, []ledger.Range{{From: 2048, To: 4095}}) {
			t.Errorf("after %s the check found %v, %v", damage, got, err)
		}
		_, err = m.db.Quick.Exec(t.Context(), "TRUNCATE search_runs, search_blocks")
		m.must(err)
	}
	m.index()
	m.compare("after a rebuild", 5)
}

func TestAPageOfLargeEntriesEndsEarlyAndGoesOn(t *testing.T) {
	m := newSearchModel(t)
	m.must(m.writer.Change(t.Context(), func(tx *writer.SQLTx) error {
		for _, last := range "abcde" {
			tx.Record(ledger.KindAudit, identity.System(), map[string]string{"reason": strings.Repeat("x", pageBytes/2) + string(last)})
		}
		return nil
	}))
	for text, want := range map[string][]int{"": {2, 2, 1}, "xe": {1}} {
		f, pages := search.Records(), []int{}
		f.Text = text
		m.must(m.EachMatch(t.Context(), f, 0, math.MaxInt64, func(entries []ledger.Entry) error {
			pages = append(pages, len(entries))
			return nil
		}))
		if !slices.Equal(pages, want) {
			t.Errorf("for %q the pages held %v entries, want %v", text, pages, want)
		}
	}
}
