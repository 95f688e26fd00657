package graph

import (
	"context"

	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// AddHandover keeps the hand-over that the imported record at index tells of.
func AddHandover(tx *writer.Tx, h lineage.Handover, index int64) {
	rows := newHandovers.In(tx)
	rows.Idxs = append(rows.Idxs, index)
	rows.FromAgents, rows.FromSessions = append(rows.FromAgents, h.From.AgentID), append(rows.FromSessions, h.From.SessionID)
	rows.ToAgents, rows.ToSessions = append(rows.ToAgents, h.To.AgentID), append(rows.ToSessions, h.To.SessionID)
}

var newHandovers = writer.Buffer[db.AddHandoversParams]{Save: func(ctx context.Context, tx *writer.Tx, rows db.AddHandoversParams) {
	_ = tx.Later.AddHandovers(ctx, rows)
}}
