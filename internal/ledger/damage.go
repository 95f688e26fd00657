package ledger

import (
	"cmp"
	"fmt"
	"slices"
)

// What can be wrong with a range of entries.
const (
	Missing        = "missing"
	Inserted       = "inserted"
	Changed        = "changed"
	ColumnsChanged = "search_columns_changed"
	IndexChanged   = "search_index_changed"
	FalsePurge     = "purge_not_recorded"
	TileChanged    = "tree_changed"
	NotSigned      = "not_signed"
	RolledBack     = "rolled_back"
	KeysChanged    = "keys_changed"
)

var explanations = map[string]string{
	Missing:        "removed",
	Inserted:       "inserted outside the signed tree",
	Changed:        "changed after being recorded",
	ColumnsChanged: "a search column does not match the entry",
	IndexChanged:   "the search index does not match the entries",
	FalsePurge:     "blanked or marked as purged, but covered by no purge entry",
	TileChanged:    "the stored tree does not match the entries",
	NotSigned:      "not what a trusted checkpoint signed: the tree has been rebuilt, or the checkpoint replaced",
	RolledBack:     "seen by this server, but no longer in the ledger: it has been rolled back or its tail cut",
	KeysChanged:    "the table of keys does not match the key entries",
}

// Damage is one thing wrong with a range of entries, or with a working table.
type Damage struct {
	Range
	Problem string `json:"problem"`
	// In place of the range, for a working table.
	Table string `json:"table,omitempty"`
	Row   string `json:"row,omitempty"`
}

func (d Damage) String() string {
	if d.Table != "" {
		return Tampering{d.Table, d.Row, d.Problem}.Error()
	}
	if d.From == d.To {
		return fmt.Sprintf("entry %d: %s", d.From, explanations[d.Problem])
	}
	return fmt.Sprintf("entries %d to %d: %s", d.From, d.To, explanations[d.Problem])
}

// Findings gathers damage, and joins neighbours that have the same problem.
type Findings map[string][]Range

// Add notes a problem with the entries from to to.
func (f Findings) Add(problem string, from, to int64) {
	ranges := f[problem]
	if last := len(ranges) - 1; last >= 0 && ranges[last].From <= from && from <= ranges[last].To+1 {
		ranges[last].To = max(ranges[last].To, to)
		return
	}
	f[problem] = append(ranges, Range{from, to})
}

// List returns the damage in the order of the ledger.
func (f Findings) List() []Damage {
	var all []Damage
	for problem, ranges := range f {
		for _, r := range ranges {
			all = append(all, Damage{Range: r, Problem: problem})
		}
	}
	slices.SortFunc(all, func(a, b Damage) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Problem, b.Problem)) })
	return all
}
