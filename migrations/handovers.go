package migrations

import (
	"context"
	"database/sql"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
)

// findHandovers fills the table from the records that were imported before it existed.
func findHandovers(ctx context.Context, tx *sql.Tx) error {
	const (
		read = `SELECT idx, body FROM entries WHERE idx > $1 AND body IS NOT NULL AND kind = 'audit' AND source_type = 'ingest'
			AND hook_type IN ('AGENT_INVOCATION', 'POST_TOOL_RESPONSE') AND position('"callee_agent_id"' IN body) > 0 ORDER BY idx LIMIT 10000`
		write = `INSERT INTO handovers SELECT * FROM json_populate_recordset(NULL::handovers, $1::text::json)`
	)
	_, err := rewrite(ctx, tx, read, write, func(rows *sql.Rows) (index int64, _ any, err error) {
		var body []byte
		err = rows.Scan(&index, &body)
		record, source := ledger.Split(body)
		h, ok := lineage.HandoverIn(ledger.ColumnsOf(ledger.KindAudit, source, record), body)
		if !ok {
			return index, nil, err
		}
		return index, map[string]any{
			"idx": index, "from_agent": h.From.AgentID, "from_session": h.From.SessionID, "to_agent": h.To.AgentID, "to_session": h.To.SessionID,
		}, err
	})
	return err
}
