package migrations

import (
	"context"
	"database/sql"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/pressly/goose/v3"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// inGo lists the migrations that make what the first release stored findable as if it were
// stored today. They are written in Go because PostgreSQL cannot parse all the JSON that a record may hold.
func inGo() []*goose.Migration {
	return []*goose.Migration{
		goose.NewGoMigration(231, &goose.GoFunc{RunTx: addMarkTerms}, nil),
		goose.NewGoMigration(251, &goose.GoFunc{RunTx: findHandovers}, nil),
		goose.NewGoMigration(254, &goose.GoFunc{RunTx: rederiveColumns}, nil),
	}
}

// foundBy is the search columns that the first release left empty for some entries.
type foundBy struct {
	Index     int64    `json:"idx"`
	Tool      string   `json:"tool,omitempty"`
	Channel   string   `json:"channel,omitempty"`
	DecidedBy string   `json:"decided_by,omitempty"`
	RecordIDs []string `json:"record_ids,omitempty"`

	TaintBefore string `json:"taint_before,omitempty"`
	TaintAfter  string `json:"taint_after,omitempty"`
}

func rederiveColumns(ctx context.Context, tx *sql.Tx) error {
	const (
		read = `SELECT idx, kind, body, coalesce(tool, ''), coalesce(channel, ''), coalesce(decided_by, ''), record_ids,
				coalesce(taint_before, ''), coalesce(taint_after, '')
			FROM entries WHERE idx > $1 AND body IS NOT NULL AND (source_type = 'ingest' OR kind IN ('unpermitted', 'claim')) ORDER BY idx LIMIT 10000`
		write = `UPDATE entries e SET (tool, channel, decided_by, record_ids, taint_before, taint_after) =
				(f.tool, f.channel, f.decided_by, f.record_ids, f.taint_before, f.taint_after)
			FROM json_populate_recordset(NULL::entries, $1::text::json) f WHERE e.idx = f.idx`
		// The index, the holds and the dashboard have gone by the old columns.
		followAgain = `TRUNCATE search_runs, search_blocks; UPDATE holds SET reached_idx = 0;
			DELETE FROM tallies; UPDATE cursors SET next_idx = 0 WHERE name = 'dashboard'`
	)
	if _, err := tx.ExecContext(ctx, `ALTER TABLE entries DISABLE TRIGGER purge_only, DISABLE TRIGGER purge_recorded`); err != nil {
		return err
	}
	types := pgtype.NewMap()
	changed, err := rewrite(ctx, tx, read, write, func(rows *sql.Rows) (int64, any, error) {
		var was foundBy
		var kind ledger.Kind
		var body []byte
		err := rows.Scan(&was.Index, &kind, &body, &was.Tool, &was.Channel, &was.DecidedBy, types.SQLScanner(&was.RecordIDs), &was.TaintBefore, &was.TaintAfter)
		record, source := ledger.Split(body)
		c := ledger.ColumnsOf(kind, source, record)
		if now := (foundBy{was.Index, c.Tool, c.Channel, c.DecidedBy, c.RecordIDs, c.TaintBefore, c.TaintAfter}); !reflect.DeepEqual(now, was) {
			return was.Index, now, err
		}
		return was.Index, nil, err
	})
	if err == nil && changed {
		_, err = tx.ExecContext(ctx, followAgain)
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, `ALTER TABLE entries ENABLE TRIGGER purge_only, ENABLE TRIGGER purge_recorded`)
	}
	return err
}

func addMarkTerms(ctx context.Context, tx *sql.Tx) error {
	const (
		read  = `SELECT idx, state FROM requests WHERE idx > $1 AND reviewers <> '{}' ORDER BY idx LIMIT 10000`
		write = `UPDATE requests r SET terms = ARRAY(SELECT DISTINCT t COLLATE "C" FROM unnest(r.terms || m.terms) t ORDER BY 1)
			FROM json_to_recordset($1::text::json) m (idx bigint, terms text[]) WHERE r.idx = m.idx`
	)
	_, err := rewrite(ctx, tx, read, write, func(rows *sql.Rows) (index int64, _ any, err error) {
		var state []byte
		var r approval.Request
		// A state that cannot be read is for the ledger check to name.
		if err := rows.Scan(&index, &state); err != nil || json.Unmarshal(state, &r) != nil || r.MarkTerms() == nil {
			return index, nil, err
		}
		return index, map[string]any{"idx": index, "terms": r.MarkTerms()}, nil
	})
	return err
}

// rewrite pages through the rows that read selects after an index, and gives write, as JSON, what revise makes of those that change.
func rewrite(ctx context.Context, tx *sql.Tx, read, write string, revise func(*sql.Rows) (int64, any, error)) (changed bool, err error) {
	for after := int64(-1); ; {
		last, revised, err := revisePage(ctx, tx, read, after, revise)
		if err != nil || last == after {
			return changed, err
		}
		if after = last; revised == nil {
			continue
		}
		encoded, err := json.Marshal(revised)
		if err == nil {
			_, err = tx.ExecContext(ctx, write, string(encoded))
		}
		if changed = true; err != nil {
			return changed, err
		}
	}
}

func revisePage(ctx context.Context, tx *sql.Tx, read string, after int64, revise func(*sql.Rows) (int64, any, error)) (last int64, revised []any, err error) {
	rows, err := tx.QueryContext(ctx, read, after)
	if err != nil {
		return after, nil, err
	}
	defer rows.Close()
	for last = after; rows.Next(); {
		var row any
		if last, row, err = revise(rows); err != nil {
			return last, nil, err
		}
		if row != nil {
			revised = append(revised, row)
		}
	}
	return last, revised, rows.Err()
}
