package export

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// What a spreadsheet can hold.
const (
	SpreadsheetRows = 1<<20 - 1 // below the header
	cellBytes       = 32_000    // a cell takes 32,767 UTF-16 units, and none is shorter than a byte
	numberDigits    = 15
)

// The mark makes Excel read the file as UTF-8.
const csvHeader = "\uFEFFindex,kind,recorded_at,timestamp,source,agent_id,session_id,user_id,hook_type,tool,decision,reason," +
	"reviewer,rules,taint_before,taint_after,request_id,correlation_id,lineage_id,record_ids,purged,content_hash,record,channel,outcome,marks\r\n"

type csvWriter struct {
	out    *bufio.Writer
	fateOf FateOf
}

// FateOf says what became of the call that the gate recorded at an index. It returns nil if that is no longer on file.
type FateOf func(index int64) (*approval.Fate, error)

// NewCSV returns a writer of CSV for spreadsheets. It alters cells to keep them
// harmless and whole, so hashes are checked on the other formats.
func NewCSV(out io.Writer, fateOf FateOf) Writer {
	w := csvWriter{bufio.NewWriterSize(out, bufferBytes), fateOf}
	_, _ = w.out.WriteString(csvHeader) // Flush reports a failed write
	return w
}

func (w csvWriter) Add(e ledger.Entry) error {
	if err := CheckBody(e); err != nil {
		return err
	}
	row, hash := RowOf(e), ""
	if !row.Purged {
		hash = canon.Digest(row.Record)
	}
	outcome, err := w.outcomeOf(row)
	if row.Outcome = outcome; err != nil {
		return err
	}
	return w.write(row, hash)
}

func (w csvWriter) outcomeOf(r Row) (string, error) {
	if r.SourceType != identity.ActorGate || r.Kind != string(ledger.KindAudit) {
		return "", nil
	}
	if decision := audit.Decision(r.Decision); decision.Permits() { // most are, and nothing later changes that
		return approval.FateOf(approval.Call{Decision: decision}, time.Time{}).Outcome, nil
	}
	fate, err := w.fateOf(r.Index)
	if fate == nil {
		return "", err
	}
	return strings.Join(fate.Words(), ", "), err
}

func (w csvWriter) Finish(purges []PurgeDay) error {
	for _, p := range purges {
		reason := fmt.Sprintf("Retention purged %d entries between indexes %d and %d. A filter cannot find them.", p.Count, p.From, p.To)
		if err := w.write(Row{Index: p.Index, Kind: purgeSummary, RecordedAt: p.Day, Reason: reason}, p.ContentHash); err != nil {
			return err
		}
	}
	return w.out.Flush()
}

func (w csvWriter) write(r Row, contentHash string) error {
	timestamp := ""
	if !r.OccurredAt.IsZero() {
		timestamp = canon.At(r.OccurredAt).String()
	}
	line := strconv.AppendInt(w.out.AvailableBuffer(), r.Index, 10)
	for _, ours := range []string{r.Kind, r.RecordedAt, timestamp} {
		line = append(append(append(line, `,"`...), ours...), '"')
	}
	for _, cell := range []string{
		r.SourceType, r.AgentID, r.SessionID, r.UserID, r.HookType, r.Tool, r.Decision, r.Reason,
		r.Reviewer, strings.Join(r.Rules, ", "), r.TaintBefore, r.TaintAfter, r.RequestID, r.CorrelationID, r.LineageID,
		strings.Join(r.RecordIDs, ", "), strconv.FormatBool(r.Purged), contentHash, string(r.Record),
		r.Channel, r.Outcome, strings.Join(r.Marks, ", "),
	} {
		line = append(append(append(line, `,"`...), strings.ReplaceAll(inert(cell), `"`, `""`)...), '"')
	}
	_, err := w.out.Write(append(line, "\r\n"...))
	return err
}

// inert returns text that a spreadsheet shows as it is: it neither runs it nor rounds it.
func inert(text string) string {
	text = Visible(shorten(text, cellBytes))
	if strings.Contains(text, ";") {
		// Where the list separator is a semicolon, Excel starts a cell after each one.
		parts := strings.Split(text, ";")
		for i, part := range parts[1:] {
			if startsFormula(strings.TrimLeft(part, `"`)) {
				parts[i+1] = "'" + part
			}
		}
		text = strings.Join(parts, ";")
	}
	if startsFormula(strings.TrimSpace(text)) || losesDigits(text) {
		text = "'" + text
	}
	return shorten(text, cellBytes+100)
}

func startsFormula(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return strings.ContainsRune("=+-@＝＋－＠", first)
}

// converted matches what a spreadsheet would take for a number, a date or a time, and show in another spelling.
var converted = regexp.MustCompile(`^((\d+([.,]\d*)*|[.,]\d+)([eE][+-]?\d+)?%?|\d{1,4}[-/:]\d{1,4}([-/:]\d{1,4})?)$`)

func losesDigits(text string) bool {
	switch text = strings.TrimSpace(text); {
	case text == "" || text[0] > '9':
		return false
	case strings.TrimLeft(text, "0123456789") == "":
		return len(text) > numberDigits || len(text) > 1 && text[0] == '0'
	}
	return converted.MatchString(text)
}
