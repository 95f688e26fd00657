package export

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/ledger"
)

const reasonBytes = 4000

// Row is an entry as a person reads it in a table.
type Row struct {
	ledger.Columns
	Index            int64
	Kind, RecordedAt string
	Reason, Reviewer string
	Outcome          string // of a call to the gate
	Purged           bool
	Record           jsontext.Value
}

// RowOf picks an entry's main facts out of its record.
func RowOf(e ledger.Entry) Row {
	text := func(value []byte, names ...string) string { return canon.Text(canon.Member(value, names...)) }
	row := Row{Index: e.Index, Kind: text(e.Leaf, "kind"), RecordedAt: text(e.Leaf, "recorded_at"), Purged: e.Body == nil}
	record, source := ledger.Split(e.Body)
	row.Record, row.Columns = record, ledger.ColumnsOf(ledger.Kind(row.Kind), source, record)
	switch ledger.Kind(row.Kind) {
	case ledger.KindAudit:
		row.Reason = text(record, "reason")
	case ledger.KindEvent, ledger.KindExternal:
		ended := canon.Member(record, "event")
		row.Decision, row.Reason = text(ended, "decision"), text(ended, "reason_code")
		row.Reviewer = cmp.Or(text(ended, "reviewer", "display_name"), text(ended, "reviewer", "id"))
		if ledger.Kind(row.Kind) == ledger.KindExternal {
			row.Reason = strings.TrimSpace(Vouching(record) + ". " + row.Reason)
		}
	case ledger.KindWitness:
		row.Decision, row.Reason = text(record, "state"), strings.TrimSuffix(row.Channel+": "+text(record, "error"), ": ")
	default:
		row.Decision = cmp.Or(text(record, "what"), text(record, "action"))
		row.Reason = cmp.Or(text(record, "comment"), text(record, "reason"), text(record, "reason_code"))
		row.Reviewer = cmp.Or(text(record, "by", "name"), text(record, "by", "id"))
	}
	if row.Tool == "" && row.RequestID != "" {
		row.Tool = text(record, "name") // the steps of a request name its action
	}
	row.Reason = shorten(row.Reason, reasonBytes)
	return row
}

// Visible spells out control characters, and those that reorder or hide text, as JSON would.
func Visible(text string) string {
	hidden := func(r rune) bool {
		return r < ' ' || r > '~' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
	}
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var shown strings.Builder
	for _, r := range text {
		if !hidden(r) {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	return shown.String()
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + " [cut here; a jsonl export or a bundle has all of it]"
}
