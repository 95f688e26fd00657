package integrity

import (
	"context"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/totals"
)

// counts is what the gate's entries say of limits and standing approvals.
type counts struct {
	since  time.Time             // a total whose window ended before this may be gone
	totals map[keyring.Tag]int64 // the last entry that added to each
	uses   map[string]int        // by request
}

func (c *counts) note(index int64, kind ledger.Kind, record []byte) {
	if kind == ledger.KindAudit {
		record = canon.Member(record, "metadata")
	}
	if id := canon.Text(canon.Member(record, "standing_approval")); id != "" {
		c.uses[id]++
	}
	for element := range canon.Elements(canon.Member(record, "counted")) {
		var counted totals.Counted
		if json.Unmarshal(element, &counted) != nil {
			continue
		}
		if c.totals[counted.Total] = index; counted.Until.Before(c.since) {
			delete(c.totals, counted.Total)
		}
	}
}

func (c *tableCheck) totals(ctx context.Context) error {
	last := c.scan.counts.totals
	for keys := range slices.Chunk(slices.Collect(maps.Keys(last)), 10_000) {
		rows, err := c.db.Q.TotalsByKey(ctx, keys)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if row.LastIdx < last[row.Key] {
				c.add("totals", hex.EncodeToString(row.Key[:]), ledger.PutBack)
			}
			delete(last, row.Key)
		}
	}
	for key := range last {
		c.add("totals", hex.EncodeToString(key[:]), ledger.Deleted)
	}
	return nil
}

func (c *tableCheck) hasForgottenUses(r approval.Request) bool {
	uses := c.scan.counts.uses[r.ID]
	return uses > 0 && (r.Standing == nil || r.Standing.Used < uses)
}
