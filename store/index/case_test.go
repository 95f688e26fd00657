package index

import (
	"fmt"
	"testing"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/writer"
)

func TestAUserIsFoundInAnyCaseWithOrWithoutTheIndex(t *testing.T) {
	m := newSearchModel(t)
	people := [][]string{{"ΟΔΥΣΣΕΥΣ", "οδυσσευς", "οδυσσευσ"}, {"İLKER", "ilker"}, {"ÅSA", " åsa ", "A\u030asa"}}
	source := ledger.SourceOf(identity.Actor{Type: identity.ActorIngest, ID: "log"})
	m.must(m.writer.Change(t.Context(), func(tx *writer.SQLTx) error {
		for _, spellings := range people {
			for _, name := range spellings {
				tx.Append(ledger.Seal(ledger.KindAudit, source, fmt.Appendf(nil, `{"user_id":%q}`, name)))
			}
		}
		return nil
	}))
	compare := func(when string) {
		for _, spellings := range people {
			for _, name := range spellings {
				found, err := m.Search(t.Context(), search.Records().With(search.UserID, name), Scan{Limit: 10})
				if m.must(err); len(found.Entries) != len(spellings) {
					t.Errorf("%s, %q finds %d entries, want %d", when, name, len(found.Entries), len(spellings))
				}
			}
		}
	}
	compare("before indexing")
	m.add(2100)
	m.index()
	compare("after indexing")
}
