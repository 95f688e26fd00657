package dashboard

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	// Cursor names the counts' place in the ledger.
	Cursor = "dashboard"
	// farApart is a gap between entries that is quicker to jump than to read across.
	farApart  = 1024
	tallyStep = 50_000
)

// Tally brings the dashboard's counts up to the ledger's end, unless another server is doing so.
func (s *Store) Tally(ctx context.Context) error {
	for full := true; full; {
		full = false
		_, _, err := s.writer.Follow(ctx, Cursor, tallyStep, func(tx pgx.Tx, from, to int64) (int64, error) {
			full = to-from == tallyStep
			counts, err := tallyOf(ctx, tx, from, to, nil)
			if err != nil {
				return from, err
			}
			return to, db.New(tx).AddTallies(ctx, tallyRows(counts, 1))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Forget corrects the counts. A purge never passes their cursor, so every entry was counted.
func Forget(ctx context.Context, tx *writer.SQLTx, indexes []int64) error {
	counts := tally.Tally{}
	for len(indexes) > 0 { // the parts of a request may lie far from the block
		n := 1
		for n < len(indexes) && indexes[n]-indexes[n-1] < farApart {
			n++
		}
		near, err := tallyOf(ctx, tx.Conn, indexes[0], indexes[n-1]+1, indexes[:n])
		if err != nil {
			return err
		}
		for key, sum := range near {
			counts[key] = counts[key].Plus(sum)
		}
		indexes = indexes[n:]
	}
	rows := tallyRows(counts, -1)
	if err := tx.Q.AddTallies(ctx, rows); err != nil {
		return err
	}
	return tx.Q.DropEmptyTallies(ctx, db.DropEmptyTalliesParams{
		Grains: rows.Grains, Measures: rows.Measures, Buckets: rows.Buckets, Subjects: rows.Subjects, Details: rows.Details,
	})
}

// tallyOf counts the entries from up to to: those in only, or all if it is nil.
func tallyOf(ctx context.Context, conn db.DBTX, from, to int64, only []int64) (tally.Tally, error) {
	rows := writer.RowsBetween(conn, from, to)
	if only != nil {
		rows = writer.RowsAt(conn, only)
	}
	counts, err := tallyRecords(ctx, rows)
	if err != nil {
		return nil, fmt.Errorf("count records: %w", err)
	}

	others, err := db.New(conn).TallyOthers(ctx, from, to, only)
	if err != nil {
		return nil, fmt.Errorf("count requests: %w", err)
	}
	for _, e := range others {
		var request approval.Request
		if e.Request != nil {
			if request, err = approvals.Decode(e.Request); err != nil {
				return nil, err
			}
		}
		switch kind := ledger.Kind(e.Kind); {
		case kind == ledger.KindUnpermitted:
			counts.AddUnpermitted(e.RecordedAt, e.AgentID)
		case kind == ledger.KindClaim && e.DecidedAt != nil:
			counts.AddClaim(*e.DecidedAt)
		case e.Request == nil: // another system's event, or a step that changes no count
		case kind == ledger.KindRequest:
			if request.Settled().Index == e.Idx {
				counts.AddRevocation(request)
			}
		default:
			counts.AddEnded(request)
		}
	}
	return counts, nil
}

var tallyScan = []string{"kind", "marks", "decision", "taint_before", "taint_after", "decided_by", "agent_id", "channel"}

// tallyRecords counts the audit records among rows, and the claims, which move taint too.
// It first gathers those that are alike, which most are.
func tallyRecords(ctx context.Context, rows writer.RowSource) (tally.Tally, error) {
	alike := map[string]*tally.Records{}
	var key []byte
	err := rows(ctx, tallyScan, func(row writer.Row) {
		kind, marks, texts := row.Named()[0], row.Named()[1], row.Named()[2:]
		if string(kind) != string(ledger.KindAudit) && string(kind) != string(ledger.KindClaim) {
			return
		}
		if string(texts[0]) != string(audit.Block) {
			clear(texts[3:]) // only blocks are counted by rule, agent and channel
		}
		bucket, finest := tally.BucketOf(row.At(), row.RecordedAt())
		key = binary.AppendVarint(append(key[:0], byte(finest)), bucket.Unix())
		for _, text := range texts {
			key = append(append(key, text...), 0) // no column holds NUL
		}
		key = append(key, marks...)
		if known := alike[string(key)]; known != nil {
			known.Count++
			return
		}
		alike[string(key)] = &tally.Records{
			At: bucket, Finest: finest, Count: 1, Decision: audit.Decision(texts[0]), TaintBefore: string(texts[1]), TaintAfter: string(texts[2]),
			Rule: string(texts[3]), Agent: string(texts[4]), Channel: string(texts[5]),
		}
		if marks != nil {
			alike[string(key)].Marks = database.ColumnOf(writer.AppendElements(nil, marks), func(mark *[]byte) string { return string(*mark) })
		}
	})
	counts := tally.Tally{}
	for _, records := range alike {
		counts.AddRecords(*records)
	}
	return counts, err
}

func tallyRows(counts tally.Tally, sign int64) (rows db.AddTalliesParams) {
	for key, sum := range counts {
		rows.Grains = append(rows.Grains, int16(key.Grain))
		rows.Measures = append(rows.Measures, string(key.Measure))
		rows.Buckets = append(rows.Buckets, key.Bucket)
		rows.Subjects = append(rows.Subjects, key.Subject)
		rows.Details = append(rows.Details, key.Detail)
		rows.Counts = append(rows.Counts, sign*sum.Count)
		rows.Millis = append(rows.Millis, sign*sum.Millis)
	}
	return rows
}
